"""What runs on the head node: `python -m unrut.cluster.remote ACTION JOB [ARGUMENT]`.

`drive` is the run's own job. `deliver`, `post`, `interrupt` and `relay` are short jobs beside it.
"""

import base64
import json
import os
import pickle
import shutil
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from unrut.archive.folder import RunFolder
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.events import Command

MARK = "unrut-says "
_PART = 64_000_000
"""Bytes. The Jobs API takes no upload of more than 100 MiB."""
_SEALING = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_SECONDS_FOR_A_PART = 600
_SECONDS_BETWEEN_LOOKS = 0.2


def folder_of(job: str) -> RunFolder:
    return RunFolder(Path(os.environ.get("UNRUT_JOBS") or Path.home() / ".unrut" / "jobs", job))


def encode(message: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps(message).encode())).decode()


def decode(text: str) -> dict[str, object]:
    return dict(json.loads(zlib.decompress(base64.b64decode(text))))


def sealed_parts(parcel: bytes, public_key: str) -> Iterator[tuple[str, bytes]]:
    """Ray keeps a job's files for anyone on the cluster to read. The key to a parcel is only in its driver's memory."""
    key, starts = X25519PublicKey.from_public_bytes(bytes.fromhex(public_key)), range(0, len(parcel), _PART)
    for number, start in enumerate(starts, start=1):
        yield f"parcel-{number}-of-{len(starts)}", _SEALING.encrypt(parcel[start : start + _PART], key)


def _received(folder: Path, key: X25519PrivateKey) -> bytes:
    parts, total = list[bytes](), 1
    deadline = time.monotonic() + _SECONDS_FOR_A_PART
    while len(parts) < total:
        if part := next(folder.glob(f"parcel-{len(parts) + 1}-of-*"), None):
            parts.append(_SEALING.decrypt(part.read_bytes(), key))
            part.unlink()
            total, deadline = int(part.name.rpartition("-")[2]), time.monotonic() + _SECONDS_FOR_A_PART
        elif time.monotonic() > deadline:
            raise UnrutError("The task never arrived: `unrut submit` was stopped too early.")
        else:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    return b"".join(parts)


def drive(job: str) -> None:
    from unrut.models.credentials import take_keys
    from unrut.orchestrator.caller import Caller
    from unrut.orchestrator.launch import drive
    from unrut.views.progress import show_progress

    key, folder = X25519PrivateKey.generate(), folder_of(job)
    with folder.driving(new=True):
        _say(public_key=key.public_key().public_bytes_raw().hex(), python=sys.version_info[:2])
        # Whoever can put a parcel here can already run any command on this node.
        spec, journal = pickle.loads(_received(folder.path, key))
        past = None
        if journal:
            folder.journal.write_bytes(journal)
            with folder.read() as copy:
                past = copy.fold()
        take_keys(spec.worker.keys)
        caller = Caller()
        threading.Thread(target=_pass_interrupts_on, args=[folder.path, caller.stop], daemon=True).start()
        drive(spec, folder, past=past, address="auto", view=show_progress(job), caller=caller)


def _pass_interrupts_on(folder: Path, stop: Callable[..., None]) -> None:
    while True:
        if interrupts := list(folder.glob("interrupt-*")):
            stop(at_once=len(interrupts) > 1)
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def interrupt(job: str) -> None:
    """Like a Ctrl-C. Ray's own way to stop a job kills it after 3 s, and so would lose the replies in flight."""
    (folder_of(job).path / f"interrupt-{time.time_ns()}").touch()


def deliver(job: str, part: str) -> None:
    """The part of the parcel is in this job's working directory."""
    draft = folder_of(job).path / f"draft-{part}"
    shutil.copyfile(part, draft)
    draft.rename(draft.with_name(part))


def post(job: str, command: str) -> None:
    folder_of(job).post(Command.model_validate(decode(command)))


def relay(job: str, cursors: str) -> None:
    """Print the journal's rows after `cursors`, and then each new one, for as long as the run has a driver."""
    folder, after = folder_of(job), tuple(map(int, cursors.split(",")))
    while not folder.journal.exists() and folder.is_live():
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    if not folder.journal.exists():
        return
    with folder.read() as journal:
        has_caught_up = False
        while True:
            is_live = folder.is_live()
            rows = journal.rows_after(*after)
            if rows.events or rows.blobs:
                _say(rows=rows)
                after = rows.cursors
            elif not is_live:
                return
            elif not has_caught_up:
                has_caught_up = True
                _say(caught_up=True)
            else:
                time.sleep(_SECONDS_BETWEEN_LOOKS)


def _say(**message: object) -> None:
    print(MARK + encode(message), flush=True)


if __name__ == "__main__":
    try:
        actions = {action.__name__: action for action in (drive, deliver, post, interrupt, relay)}
        actions[sys.argv[1]](*sys.argv[2:])
    except UnrutError as error:
        _say(error=str(error), is_config=isinstance(error, ConfigError))
        sys.exit(f"unrut: {error}")
    except KeyboardInterrupt:
        sys.exit("unrut: interrupted before the run began.")

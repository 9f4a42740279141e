"""Confinement on macOS: a Seatbelt profile, which `sandbox-exec` puts around the whole sandbox.

A confined process cannot take on a second profile, so calls are not shut off from each other as they are on Linux.
"""

import json
import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from unrut.core.records import Isolation
from unrut.core.text import clip
from unrut.sandbox import inside
from unrut.sandbox.inside.confinement import key_files, sparing
from unrut.sandbox.limits import SandboxLimits

PROGRAM = Path("/usr/bin/sandbox-exec")

_SYSTEM = {
    "/": "bin sbin nix/store",
    "/usr": "bin sbin lib libexec share local",
    "/opt": "homebrew local",
    "/System": "Library Cryptexes Volumes/Preboot",
    "/Library": "Apple Developer Frameworks",
    "/Applications": "Xcode.app",
    "/private/etc": "hosts resolv.conf services protocols passwd group ssl apache2/mime.types",
    "/private/var": "select db/dyld db/timezone",
}
_ALWAYS = """\
(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow system-socket (socket-domain AF_UNIX))
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.maxfilesperproc")
  (sysctl-name "kern.sysv.semmns") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))"""
_NETWORK = """\
(allow network* system-socket)
(allow sysctl-read (sysctl-name-prefix "net."))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.networkd"))"""
_GAPS = (
    "Generated code can read and change the files of other evaluations, and leave a detached process running.",
    "It may be able to read the keys that your other processes hold.",
    "unrut's sandbox-exec profile has not been tested on macOS.",
)
_PATHS = "import json, sys; print(json.dumps([sys.prefix, sys.base_prefix, sys.executable, *filter(None, sys.path)]))"
# What the sandbox's own processes need: libraries, a folder to write in, sockets to pass files over, and signals.
_SELF_TEST = """\
import ctypes, os, signal, socket, sys, tempfile, time
os.uname()
with tempfile.TemporaryFile(dir=sys.argv[1]) as file:
    near, far = socket.socketpair()
    socket.send_fds(near, [b"."], [file.fileno()])
    socket.recv_fds(far, 1, 1)
child = os.fork()
if not child:
    time.sleep(5)
    os._exit(0)
os.kill(child, signal.SIGKILL)
"""


@dataclass(frozen=True)
class Profile:
    words: tuple[str, ...] = ()
    """What goes before the interpreter. There are none where `sandbox-exec` is missing, or refused."""
    refusal: str | None = None

    def amend(self, isolation: Isolation) -> Isolation:
        if self.words:
            return Isolation(mechanisms=(*isolation.mechanisms, PROGRAM.name), gaps=_GAPS)
        if self.refusal:
            return isolation.but(gaps=(*isolation.gaps, f"{PROGRAM.name} was tried and is not in use: {self.refusal}."))
        return isolation


def profile_for(root: Path, limits: SandboxLimits, environment: Mapping[str, str]) -> Profile:
    """Make a profile for this interpreter and these limits, and keep it if the interpreter works under it."""
    if not PROGRAM.exists():
        return Profile()

    def run(*words: str | Path) -> bytes:
        return subprocess.run(
            words,
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=limits.seconds_to_load,
        ).stdout

    try:
        python = [Path(path) for path in json.loads(run(limits.python, "-c", _PATHS).splitlines()[-1])]
        words = _command(root, limits, python)
        run(*words, limits.python, "-c", _SELF_TEST, root)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        said = (error.stderr or b"").decode(errors="replace").strip().rpartition("\n")[2]
        return Profile(refusal=clip(said.rstrip("."), 300) or "the interpreter did not run under it")
    return Profile(words)


def _command(root: Path, limits: SandboxLimits, python: list[Path]) -> tuple[str, ...]:
    """Paths go as parameters, so that none can be read as part of the profile."""
    definitions: list[str] = []

    def rule(action: str, paths: Iterable[Path], form: str = "{}") -> Iterable[str]:
        # Seatbelt sees a path with its links resolved.
        for path in dict.fromkeys(map(os.path.realpath, paths)):
            name = f"PATH_{len(definitions)}"
            definitions.append(f"-D{name}={path}")
            beneath = f'(subpath (param "{name}"))'
            yield f"({action} {form.format(beneath)})"

    system = [Path(folder, name) for folder, names in _SYSTEM.items() for name in names.split()]
    readable = [*system, *python, Path(inside.__file__).parent, *limits.grants.read]
    packages = filter(None, limits.variables.get("PYTHONPATH", "").split(os.pathsep))
    needed = [*system, Path("/dev"), *python[:3], *map(Path, packages), Path(inside.__file__).parent]
    needed += [path for path in python if path.name == "site-packages"]
    profile = [  # Of the rules that match, the last one holds.
        _ALWAYS,
        *([_NETWORK] if limits.grants.network else []),
        *rule("allow file-read* file-map-executable", readable),
        *rule("deny file-read*", [*sparing(needed, limits.hidden, readable), *key_files(python)]),
        *rule("allow file-read* file-map-executable file-write*", [root]),
        *rule("allow network-bind", [root], "(local unix-socket {})"),
        *rule("allow network-outbound", [root], "(remote unix-socket {})"),
    ]
    return (str(PROGRAM), "-p", "\n".join(profile), *definitions, "--")

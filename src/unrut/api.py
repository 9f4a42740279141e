"""The Python API, which the command line is built on."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from unrut.archive.export import Result, read_result, write_best
from unrut.archive.folder import RunFolder
from unrut.cluster.driving import drive
from unrut.cluster.mirror import mirrored
from unrut.cluster.submission import follow, submit
from unrut.core.config import Config
from unrut.core.config_file import load_config
from unrut.core.dotenv_file import load_keys
from unrut.core.errors import ConfigError
from unrut.core.state import RunState
from unrut.measuring.groups import measure_groups
from unrut.measuring.measurement import Measurement
from unrut.measuring.recognition import Kind
from unrut.measuring.sources import Source
from unrut.orchestrator.amendments import amended, relocated
from unrut.orchestrator.charter import Charter
from unrut.orchestrator.pacing import ending


def run(
    config: str | Path | Mapping[str, Any] | Config,
    *,
    evaluator: Callable[[str], object] | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    progress: bool = True,
) -> Result:
    """Run a cohort to the end of its budget. It works in a notebook too, and Ctrl-C ends the run in good order.

    Args:
        config: A YAML file, or the same settings as a dict or a `Config`.
        evaluator: A function in place of `evaluator.file`. It gets the artifact's path, and runs in the sandbox.
        out: The run's folder. By default a new one under `./runs`.
        overrides: Dotted keys and the values that replace theirs, as with `--set`.
        address: A Ray cluster. With `HOST:PORT` or `auto` the run is driven from here. With the Jobs API's
            `http://HOST:8265` it is driven on the cluster, and followed from here.
        progress: Whether to show progress on stderr.

    Returns:
        The result, also of a run that failed or was interrupted once it had begun: see its `state`.

    Raises:
        ConfigError: Something is wrong with the config or the evaluator. Nothing has been spent.
        UnrutError: The run could not begin, or its journal could not be written.
    """
    load_keys(Path(config).expanduser().parent if isinstance(config, str | Path) else Path())
    charter = Charter.read(load_config(config, overrides), evaluator)
    folder = RunFolder.fresh("run") if out is None else RunFolder(Path(out).expanduser().absolute())
    with folder.driving(new=True):
        _carry_out(charter, folder, None, address, progress)
    return _outcome(folder, progress)


def resume(
    run: str | Path,
    *,
    evaluator: Callable[[str], object] | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    progress: bool = True,
) -> Result:
    """Go on with a run after any stop. What it has spent carries over, and no recorded reply is bought again.

    A run that was scored by a function needs that `evaluator` again. To extend a finished run, raise its budget in
    `overrides`. The rest is as for `run`.
    """
    folder = RunFolder.existing(run)
    with mirrored(folder, insist=True):
        if folder.ticket.exists():
            raise ConfigError(f"The job of {folder.path} is still running. Use `unrut steer` or `unrut watch`.")
    with folder.driving(new=False):
        with folder.read() as journal:
            past = journal.fold()
        if past.started.evaluator_is_function and evaluator is None:
            raise ConfigError(
                "This run is scored by a Python function, which is never stored. "
                "Resume it from Python: unrut.resume(run, evaluator=function)."
            )
        config = amended(past, relocated(past.config, Path(past.started.folder), folder.path), overrides or {})
        load_keys(*filter(None, (config.evaluator.folder, config.evaluator.file and config.evaluator.file.parent)))
        is_complete = past.ended and past.ended.state == "finished" and ending(past) and config == past.config
        if not is_complete:
            _carry_out(Charter.read(config, evaluator, past), folder, past, address, progress)
        elif not folder.best.exists():  # A full disk may have kept it from being written.
            write_best(folder, past)
    return _outcome(folder, progress)


def load(run: str | Path) -> Result:
    """Open a run's folder, whether the run is live, crashed or finished."""
    with mirrored(folder := RunFolder.existing(run)):
        return read_result(folder)


def measure(
    items_or_path: Source,
    *,
    kind: Kind | None = None,
    prompt: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Measurement:
    """Find how many approaches some outputs take, with the instrument that a run uses.

    Args:
        items_or_path: A folder or a JSON Lines file, a list of texts, or a list of dicts like that file's lines.
        kind: `code` or `text`. By default it is told from the items, group by group.
        prompt: The task, for groups that do not state theirs. What it gave to everyone does not count as likeness.
        overrides: Values for `instrument.KEY` and `controller.concentration`, as with `--set`.

    Raises:
        ConfigError: Something is wrong with the items or the settings. The message says where.
        UnrutError: A hosted embedder failed.
    """
    return measure_groups(items_or_path, kind, prompt, overrides or {})


def _carry_out(charter: Charter, folder: RunFolder, past: RunState | None, address: str | None, progress: bool) -> None:
    if address and address.startswith(("http://", "https://")):
        submit(charter, folder, address)
    else:
        drive(charter, folder, past=past, address=address, progress=progress)


def _outcome(folder: RunFolder, progress: bool) -> Result:
    if folder.ticket.exists():
        follow(folder, progress=progress)
    return read_result(folder)

"""The Python API, which the command line is built on."""

import inspect
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from unrut.archive.export import write_best
from unrut.archive.folder import RunFolder
from unrut.archive.result import AttemptResult, Result, read_result, read_state
from unrut.cluster.mirror import mirrored
from unrut.cluster.submission import follow, submit
from unrut.core.config import Config
from unrut.core.config.loading import load_config, load_keys
from unrut.core.errors import ConfigError
from unrut.core.records import Usage
from unrut.core.state.run import RunState
from unrut.core.streams import expendable_stderr
from unrut.metrics.instrument import Instrument
from unrut.metrics.measure.doubts import Doubts
from unrut.metrics.measure.groups import measure_group, measurement_of
from unrut.metrics.measure.items import Source
from unrut.metrics.measure.measurement import Measurement
from unrut.metrics.measure.recognition import Kind
from unrut.metrics.measure.samples import read_samples
from unrut.metrics.measure.settings import settings_for
from unrut.orchestrator.caller import Caller, awaited, pointing_to
from unrut.orchestrator.closing import is_owed
from unrut.orchestrator.earlier_work import to_inherit
from unrut.orchestrator.launch import drive, record_unstarted
from unrut.orchestrator.own_loop.arguments import is_own_loop
from unrut.orchestrator.paid_referee import PaidReferee
from unrut.orchestrator.policy.pacing import ending
from unrut.orchestrator.runtime.sharing import Shared
from unrut.orchestrator.spec import RunSpec
from unrut.orchestrator.steering import amended, relocated, unknown_settings
from unrut.views.measurement import refereeing_progress, show_forecast
from unrut.views.progress import show_progress

_expendable_stderr = Shared(expendable_stderr).use
_READING = threading.Lock()
"""Runs are read one at a time, since packing a function changes cloudpickle's settings for the whole process."""


def run(
    config: str | Path | Mapping[str, Any] | Config,
    *,
    evaluator: Callable[..., object] | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    progress: bool = True,
    start_from: str | Path | None = None,
    on_attempt: Callable[[AttemptResult], object] | None = None,
) -> Result:
    """Run a cohort to the end of its budget. It works in a notebook too, and Ctrl-C ends the run in good order.

    Args:
        config: A YAML file, or the same settings as a dict or a `Config`.
        evaluator: A function in place of `evaluator.file`. It gets the artifact's path, and runs in the sandbox.
        out: The run's folder. By default a new one under `./runs`.
        overrides: Dotted keys and the values that replace theirs, as with `--set`.
        address: A Ray cluster. With `HOST:PORT` or `auto` the run is driven from here. With the Jobs API's
            `http://HOST:8265` it is driven on the cluster, and followed from here.
        progress: Whether to show progress: on stderr, or in a notebook's cell.
        start_from: An earlier run's folder. Its portfolio is scored anew, and half of the first lineages go on from it.
        on_attempt: Called in this thread with each finished attempt, in order. The run does not wait for it. If it
            raises, the run stops as on Ctrl-C, and then the error is raised here.

    Returns:
        The result, also of a run that failed or was interrupted once it had begun: see its `state`.

    Raises:
        ConfigError: Something is wrong with the config or the evaluator. Nothing has been spent.
        UnrutError: The run could not begin, or its journal could not be written.
    """
    return _run(config, evaluator, out, overrides, address, progress, start_from, _calling(on_attempt))


async def arun(
    config: str | Path | Mapping[str, Any] | Config,
    *,
    evaluator: Callable[..., object] | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    progress: bool = True,
    start_from: str | Path | None = None,
    on_attempt: Callable[[AttemptResult], object] | None = None,
) -> Result:
    """As `run`, without blocking the event loop. `on_attempt` is called on that loop, and may be a coroutine function.

    A cancel stops the run and is raised once the calls in flight have come in. A second cancel does not wait for them.
    Either way no process is left, and `resume` goes on with the run.
    """
    _refuse_uncallable(on_attempt)
    return await awaited(partial(_run, config, evaluator, out, overrides, address, progress, start_from), on_attempt)


@_expendable_stderr()
def resume(
    run: str | Path,
    *,
    evaluator: Callable[..., object] | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    progress: bool = True,
    rescore: bool = False,
    on_attempt: Callable[[AttemptResult], object] | None = None,
) -> Result:
    """Go on with a run after any stop. What it has spent carries over, and no recorded reply is bought again.

    A run that was scored by a function needs that `evaluator` again. To extend a finished run, raise its budget in
    `overrides`. With `rescore`, the evaluator may have changed, and first scores all artifacts anew. `on_attempt` gets
    only the attempts that finish from now on. The rest is as for `run`.
    """
    caller = _calling(on_attempt)
    folder = RunFolder.existing(run)
    with mirrored(folder, insist=True):
        if folder.ticket.exists():
            raise ConfigError(f"The job of {folder.path} is still running. Use `unrut steer` or `unrut watch`.")
    with folder.driving(new=False):
        with folder.read() as journal:
            past = journal.fold()
            journal.refuse_if_newer()
            unknown = unknown_settings(journal.last_launch()["config"], past.started.config)
        if is_own_loop(past.config):
            raise ConfigError(f"{folder.path} holds a Cohort. Go on with unrut.Cohort(..., out=...) in your own loop.")
        if past.started.evaluator_is_function and evaluator is None:
            raise ConfigError(
                "This run is scored by a Python function, which is never stored. "
                "Resume it from Python: unrut.resume(run, evaluator=function)."
            )
        config = relocated(past.config, Path(past.started.folder), folder.path)
        config = amended(past, config, overrides or {}, rescore=rescore)
        load_keys(*filter(None, (config.evaluator.folder, config.evaluator.file and config.evaluator.file.parent)))
        is_complete = past.ended and past.ended.state == "finished" and ending(past) and config == past.config
        if rescore or not is_complete or is_owed(past):
            with _READING:
                spec = RunSpec.read(config, evaluator, past, folder=folder, rescore=rescore)
            _carry_out(
                replace(spec, notes=[*folder.losses(past), *unknown, *spec.notes]),
                folder,
                past,
                address,
                progress,
                caller,
            )
        elif not folder.best.exists():  # A full disk may have kept it from being written.
            write_best(folder, past)
    if folder.ticket.exists():
        follow(folder, caller, progress=progress)
    return _outcome(folder, caller)


def load(run: str | Path) -> Result:
    """Open a run's folder, whether the run is live, crashed or finished."""
    with mirrored(folder := RunFolder.existing(run)):
        return read_result(folder)


@_expendable_stderr()
def measure(
    items_or_path: Source,
    *,
    kind: Kind | None = None,
    prompt: str | None = None,
    initial: str | None = None,
    referee: str | None = None,
    usd: float | None = None,
    dry_run: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Measurement:
    """Find how many approaches some outputs take, with the instrument that a run uses.

    Args:
        items_or_path: The folder of an OpenEvolve or ShinkaEvolve run, any other folder, a JSON Lines file, a list of
            texts, or a list of dicts like that file's lines.
        kind: `code` or `text`. By default it is told from the items, group by group.
        prompt: The task, for groups that do not state theirs. What it gave to everyone does not count as likeness.
        initial: The text of the task's starting program, likewise.
        referee: A model that places the items and names the categories. Its likely cost goes to stderr first. If it
            fails, or reaches the cap, or on Ctrl-C, its rulings so far are kept and the embedding places the rest.
        usd: The most that the referee may cost. By default one dollar.
        dry_run: Only show the referee's likely cost. The result has that as a note, and no groups.
        overrides: Values for `instrument.KEY`, `controller.concentration` and `roles.referee.KEY`, as with `--set`.

    Raises:
        ConfigError: Something is wrong with the items or the settings. The message says where.
        UnrutError: A hosted embedder failed.
    """
    config = settings_for(overrides or {}, referee)
    if referee is None and (usd is not None or dry_run):
        raise ConfigError("--usd and --dry-run are about the referee. Name its model with --referee MODEL.")
    samples, notes = read_samples(items_or_path, kind, prompt, initial)
    if referee or config.instrument.hosted:
        load_keys()
    instruments: Iterable[Instrument] = (Instrument(sample.task, config.instrument) for sample in samples)
    usage = Usage()
    if referee:
        instruments = list(instruments)
        paid = PaidReferee(config.model_for("referee"), usd)
        doubts = list(map(Doubts, samples, instruments))
        forecast = show_forecast(paid.model.name, paid.likely_cost(doubts), paid.cap)
        if dry_run:
            return Measurement(groups=[], accuracy=[], notes=[forecast])
        paid.settle(doubts, refereeing_progress())
        notes, usage = [*notes, *paid.notes], paid.usage
    groups = [measure_group(*it, config) for it in zip(samples, instruments, strict=True)]
    measurement = measurement_of(groups, samples, kind)
    return measurement.but(notes=[*measurement.notes, *notes], usage=usage)


def _calling(on_attempt: Callable[[AttemptResult], object] | None) -> Caller:
    _refuse_uncallable(on_attempt)
    if inspect.iscoroutinefunction(on_attempt):
        raise ConfigError("on_attempt is a coroutine function, which only unrut.arun can await. Give a plain function.")
    return Caller(on_attempt)


def _refuse_uncallable(on_attempt: object) -> None:
    if on_attempt is not None and not callable(on_attempt):
        raise ConfigError(f"on_attempt must be a function that takes an attempt, not a {type(on_attempt).__name__}.")


@_expendable_stderr()
def _run(
    config: str | Path | Mapping[str, Any] | Config,
    evaluator: Callable[..., object] | None,
    out: str | Path | None,
    overrides: Mapping[str, Any] | None,
    address: str | None,
    progress: bool,
    start_from: str | Path | None,
    caller: Caller,
) -> Result:
    with _READING:
        load_keys(Path(config).expanduser().parent if isinstance(config, str | Path) else Path())
        spec = RunSpec.read(load_config(config, overrides), evaluator)
    if start_from is not None:
        if spec.problems:
            raise ConfigError("A suite cannot start --from an earlier run.")
        with mirrored(source := RunFolder.existing(start_from)):
            spec = replace(spec, earlier=to_inherit(read_state(source)[0], spec.task))
    folder = RunFolder.for_output(out, "run")
    try:
        with folder.driving(new=True):
            _carry_out(spec, folder, None, address, progress, caller)
    except KeyboardInterrupt:
        if not caller.wants_to_stop:
            raise
    if folder.ticket.exists():
        follow(folder, caller, progress=progress)
    if caller.wants_to_stop and not folder.journal.exists():
        record_unstarted(spec, folder)
    return _outcome(folder, caller)


def _carry_out(
    spec: RunSpec, folder: RunFolder, past: RunState | None, address: str | None, progress: bool, caller: Caller
) -> None:
    if address and address.startswith(("http://", "https://")):
        submit(spec, folder, address, caller)
    else:
        view = show_progress(folder.path.name) if progress else None
        drive(spec, folder, past=past, address=address, view=view, caller=caller)


def _outcome(folder: RunFolder, caller: Caller) -> Result:
    result = read_result(folder)
    if caller.failure:
        raise pointing_to(result, caller.failure)
    return result

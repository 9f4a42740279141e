"""`unrut compare`: say what a study will cost, carry out the runs that it lacks, and report on all of them."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from unrut.archive.folder import RunFolder
from unrut.cli import output
from unrut.core.errors import ConfigError
from unrut.core.text import count
from unrut.dashboard.words import inert
from unrut.models.client import Client
from unrut.orchestrator.foreground import run_in_foreground
from unrut.starting.forecast import likely_cost
from unrut.study.comparison import compare
from unrut.study.design import Design, Trial
from unrut.study.outcome import Outcome
from unrut.study.progress import show_progress
from unrut.study.report import FILES, write_report
from unrut.study.running import Runner, is_complete, past_of
from unrut.study.tables import summary


def run_compare(
    design: Design, out: Path | None, *, address: str | None, parallel: int, dry_run: bool, as_json: bool
) -> int:
    if out and RunFolder(out := out.expanduser().absolute()).journal.exists():
        raise ConfigError(f"{out} holds a single run. Choose another --out.")
    trials = design.trials(out or Path())
    lacking = [trial for trial in trials if not (out and is_complete(past_of(trial)))]
    _announce(design, lacking, len(trials))
    if dry_run:
        return 0
    if not out:
        out = RunFolder.fresh("compare").path
        trials = lacking = design.trials(out)
    folder = shlex.quote(str(out))
    _say(f"To follow its runs: unrut watch {folder}", f"To resume it, give the same command with --out {folder}")

    with show_progress(len(trials) - len(lacking), len(trials)) as watch:
        runner = Runner(lacking, address, watch)
        if lacking:
            run_in_foreground(runner.run(parallel), runner.interrupt)
    has_result = _report(trials, out, as_json=as_json)
    if runner.failure:
        raise runner.failure
    return 130 if runner.is_stopped else 0 if has_result else 1


def _announce(design: Design, lacking: Sequence[Trial], planned: int) -> None:
    for task, config in {arm.task: arm.charter.config for arm in design.arms}.items():
        limits = " or ".join(f"{limit:,.10g} {unit}" for unit, limit in config.budget.limits.items())
        _say(f"{task}: each run gets {limits}.")
    _say(*design.warnings())
    if lacking:
        cost = likely_cost([trial.charter for trial in lacking], Client({}))
        _say(f"{len(lacking)} of {count(planned, 'run')} to do. {cost}")


def _report(trials: Sequence[Trial], out: Path, *, as_json: bool) -> bool:
    """On the runs that are complete. It says whether any has a valid result."""
    if not (outcomes := [Outcome.read(trial) for trial in trials if is_complete(past_of(trial))]):
        return False
    comparison = compare(outcomes, trials[-1].arm.strategy, len(trials))
    write_report(comparison, outcomes, out)
    if as_json:
        output.print_json(comparison)
    else:
        output.show(summary(comparison))
    _say(f"In {out}: {', '.join(FILES)}")
    return any(outcome.best is not None for outcome in outcomes)


def _say(*lines: str) -> None:
    for line in lines:
        print(inert(line), file=sys.stderr)

"""What a user is told before a run begins or goes on."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.core.problem import Problem
from unrut.core.records import Verdict
from unrut.core.state import RunState
from unrut.core.task import Task
from unrut.core.text import clip
from unrut.core.yaml_text import YAML_SUFFIXES
from unrut.evaluation.bundle import Bundle
from unrut.orchestrator.amendments import differences

_SUITE, _ENTRY, _HIDDEN = "suite of problems", "file", "file of hidden tests"


def warnings_for(config: Config) -> list[str]:
    warnings = []
    size, limits = config.cohort.size, config.budget.limits
    for unit in ("attempts", "calls"):
        if limits.get(unit, size) < size:
            warnings.append(
                f"budget.{unit} is {limits[unit]}, less than one attempt for each of the {size} lineages. "
                "Some will never run: raise it, or lower cohort.size."
            )
    if (model := config.model).ensemble and model.name not in {member.name for member in model.members}:
        warnings.append(f"{model.name} is never called, since model.ensemble takes the place of model.name.")
    if config.instrument.embedder and not config.instrument.cut:
        warnings.append(
            "The default cut was measured with the default embedder. To find the one for yours, give "
            "`unrut measure` some labelled outputs, and set instrument.cut."
        )
    if config.evaluator.kind == "judge":
        for name in sorted({judge.name for judge in config.judges} & {actor.name for actor in config.actors}):
            warnings.append(f"{name} judges its own work, and models favour their own. Give roles.judge another model.")
    return warnings


def refuse_a_broken_evaluator(config: Config, task: Task, baseline: Verdict) -> None:
    """An import in the body of `evaluate` is first tried on the starting program, and no candidate could mend it."""
    if not config.evaluator.file or len(task.initial or ()) != 1:  # One of several files may be what it imports.
        return
    last_frame = rf'File "[^"]*\b{re.escape(config.evaluator.file.name)}", line .*\n(    .*\n)*ModuleNotFoundError'
    if re.search(last_frame, baseline.feedback):
        advice = "Install it, or list it in evaluator.requirements."
        raise ConfigError(f"The evaluator lacks a package. {advice}\n{baseline.feedback}")


def digests_of(bundle: Bundle, problems: Mapping[str, Problem]) -> dict[str, str]:
    """Of all that decides a score."""
    suite = hashlib.sha256("".join(problem.model_dump_json() for problem in problems.values()).encode())
    digests = bundle.digests
    # By their part too, so that another file in its place counts as a change.
    parts = {_ENTRY: bundle.entry, _HIDDEN: bundle.cases and bundle.cases.hidden and bundle.cases.hidden.name}
    digests |= {part: digests[name] for part, name in parts.items() if isinstance(name, str)}
    return digests | ({_SUITE: suite.hexdigest()} if problems else {})


def changed_files(past: RunState, digests: Mapping[str, str]) -> list[str]:
    """Configs are left out, since a change to a setting is found by its key."""
    changed = (name for name, digest in past.started.evaluator_digests.items() if digests.get(name) != digest)
    return [name for name in changed if name in _command_files(past) or PurePosixPath(name).suffix not in YAML_SUFFIXES]


def _command_files(past: RunState) -> list[str]:
    return list(map(os.path.normpath, past.config.evaluator.command or ()))


def changes_since(past: RunState, config: Config, entry: str | None, digests: Mapping[str, str]) -> list[str]:
    """What is not as it was when the run stopped. A change to the evaluator's own code is refused."""
    changed = changed_files(past, digests)
    decisive = (entry, _ENTRY, _HIDDEN, _SUITE, *_command_files(past))
    for name in filter(changed.__contains__, decisive) if past.finished else ():
        raise ConfigError(
            f"The evaluator's {name} has changed since the run stopped, so new scores could not be compared with the "
            "recorded ones. Restore it, or start a new run with this one's best as task.initial."
        )
    notes = [
        f"On resuming, {key} changed from {_shown(old)} to {_shown(new)}."
        for key, (old, new) in differences(past.config, config).items()
    ]
    if changed:
        notes.append(
            f"These files beside the evaluator changed after attempt {past.finished}: {clip(', '.join(changed), 300)}. "
            "If it uses them, scores from before and after that cannot be compared."
        )
    return notes


def _shown(value: object) -> str:
    return clip(json.dumps(value, ensure_ascii=False), 120)

"""What is to be done, and how it is scored."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from unrut.core.config.fields import (
    Command,
    Count,
    Location,
    Locations,
    Positive,
    Prose,
    Section,
    Texts,
    Variable,
    listed,
)
from unrut.core.config.models import Overlay
from unrut.core.languages import canonical
from unrut.core.paths import is_inside

Direction = Literal["maximize", "minimize"]


def _inside(path: str) -> str:
    if not is_inside(path):
        raise ValueError("it is a path inside the workspace, such as solution.py")
    return PurePosixPath(path).as_posix()


def _pattern(pattern: str) -> str:
    sign, path = "!" * pattern.startswith("!"), pattern.removeprefix("!").replace("\\", "/")
    if not (path and path.isprintable() and is_inside(path)):
        raise ValueError("it is a pattern of paths inside the repository, such as src/**")
    return sign + PurePosixPath(path).as_posix()


def _false_is_off(value: Any) -> Any:
    """Other YAML readers turn `off` into false."""
    return "off" if value is False else value


class TaskConfig(Section):
    prompt: Prose
    """What the agents are asked to do. It is plain text, never a template. In a suite, each problem follows it."""
    suite: Location | None = None
    """A JSON Lines file of problems. Each gets a cohort of its own."""
    language: Annotated[Prose, AfterValidator(canonical)] = "python"
    """`text` for prose, or the name of the programming language."""
    initial: Locations = ()
    """The file or files that every lineage starts from. Their score is the baseline."""
    repo: Location | None = None
    """A git work tree, as it stands now, in place of `initial`. The evaluator gets a changed copy of all of it."""
    edit: Annotated[tuple[Annotated[Prose, AfterValidator(_pattern)], ...], BeforeValidator(listed)] = ()
    """What may change in `repo`: files, folders, or patterns such as `src/**/*.py`. A leading `!` takes some out."""
    artifact: Annotated[Prose, AfterValidator(_inside)] | None = None
    """The file or folder of a workspace that is evaluated. By default all of it."""
    direction: Direction = "maximize"
    """Whether a higher or a lower score is better."""
    tradeoffs: dict[Prose, Direction] = {}
    """Metrics that matter beside the score, as in `{latency_ms: minimize}`. The run keeps a front of them."""
    target: float | None = None
    """A score that counts as success and ends the run."""

    @model_validator(mode="after")
    def _repo_fits(self) -> Self:
        if self.edit and not self.repo:
            raise ValueError('"edit" belongs to "repo"')
        if self.repo and all(pattern.startswith("!") for pattern in self.edit):
            raise ValueError('"repo" needs "edit", which says what may change, as in edit: ["src/**"]')
        if self.repo and (other := next((it for it in ("initial", "artifact", "suite") if getattr(self, it)), None)):
            raise ValueError(f'"repo" and "{other}" do not go together')
        if self.repo and self.language in ("text", "actions"):
            raise ValueError('with "repo", each file is known by its suffix, so remove "language"')
        return self


class EvaluatorConfig(Section):
    kind: Literal["python", "command", "tests", "judge", "environment"] = "python"
    """How an artifact is scored."""
    file: Location | None = None
    """For `python`: the file that defines `evaluate(path)`. For `tests`: the public tests, which steer. For
    `environment`: the file that defines `make_env(problem)`."""
    command: Command | None = None
    """For `command`: the words to run. `{path}` stands for the artifact, which otherwise comes last."""
    hidden: Location | None = None
    """For `tests`: tests that decide the score and never reach a prompt."""
    self_written: bool = False
    """For `tests`: whether each lineage writes tests of its own, to steer by."""
    separate: bool | Literal["auto"] = "auto"
    """For `tests`: whether the solution runs in a process of its own, where it cannot tamper with them. `auto` keeps
    the two apart unless your tests use what needs one process, such as `pickle` or `tracemalloc`."""
    rubric: Prose | None = None
    """For `judge`: what makes an artifact good. With another kind, the judge adds a critique to the score."""
    panel: tuple[Overlay, ...] = ()
    """Several judges in place of one: names, or keys that lie over those of the `judge` role."""
    duplicates: Annotated[Literal["structure", "exact", "off"], BeforeValidator(_false_is_off)] = "structure"
    """When a lineage has repeated itself, so that the artifact is not evaluated: if it differs from an earlier one only
    in comments, layout and local names; only if it is the same text; or never."""
    repeats: Annotated[int, Field(ge=1, le=100)] | Literal["auto"] = "auto"
    """Evaluations of each artifact, whose mean is its score. `auto` finds out whether the score is noisy, and then
    repeats only what may be a gain. By default 1 for a suite, an environment or an evaluator that is granted a key, and
    if `controller.recheck` is off."""
    holdout: Location | None = None
    """A file whose `evaluate(path)` scores the portfolio at the end. It never steers, and reaches no prompt."""
    show: Texts = ()
    """Metrics that agents are told, beside the tradeoffs. They learn no others."""
    folder: Location | None = None
    """The folder whose files travel with the evaluator. By default that of `file`, or else of the config."""
    timeout: Positive = 60
    """Seconds that one evaluation may take."""
    memory: Count = 2048
    """Megabytes that one evaluation may hold, in all its processes. What is only reserved does not count."""
    parallel: Count | None = None
    """Evaluations and tool calls that run at once on a node. By default one for each core. 1 gives a timing the whole
    machine. Raise it if they mostly wait."""
    requirements: Texts = ()
    """Packages that it needs, as for pip, or wheels in its folder. Each node installs them once."""
    resources: dict[Prose, Positive] = {}
    """What Ray reserves for one evaluation, such as `{cpu: 4, gpu: 1}`. Other names are custom resources. `gpu` is
    also the grant of the GPU."""
    env: Annotated[tuple[Variable, ...], BeforeValidator(listed)] = ()
    """Grant: environment variables to pass in, by name."""
    network: bool = False
    """Grant: the network."""
    read: Locations = ()
    """Grant: more files and folders to read."""
    python: Location | None = None
    """Grant: another Python interpreter or virtual environment."""
    container: Command | None = None
    """A container command to run every sandbox in, the actor's too. It must mount `{folder}` at the same path."""

    @property
    def granted_keys(self) -> list[str]:
        """The variables by which it may be spending money."""
        return [name for name in self.env if re.search("KEY|TOKEN|SECRET", name, re.IGNORECASE)]

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("command") is not None:
            return {**data, "kind": data.get("kind") or "command", "folder": data.get("folder") or "."}
        return data

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if (self.kind == "command") != (self.command is not None):
            raise ValueError('"kind: command" and "command" go together')
        if self.kind in ("command", "judge") and self.file:
            raise ValueError(f'"kind: {self.kind}" takes no "file"')
        if self.kind != "tests" and (self.hidden or self.self_written):
            raise ValueError('"hidden" and "self_written" belong to "kind: tests"')
        if self.kind != "tests" and self.separate != "auto":
            raise ValueError('"separate" belongs to "kind: tests". Otherwise, write evaluate(path, candidate)')
        if self.kind == "environment" and not self.file:
            raise ValueError('"kind: environment" needs a "file" that defines make_env(problem)')
        if (self.kind == "judge" or self.panel) and not self.rubric:
            raise ValueError('a judge needs a "rubric"')
        if self.kind == "judge" and self.repeats not in (1, "auto"):
            raise ValueError('a judge already looks twice, and takes no "repeats": give it a "panel"')
        if self.holdout and self.holdout == self.file:
            raise ValueError('"holdout" is the evaluator itself: give it a file of its own, with other data')
        if self.container and self.requirements:
            raise ValueError('"requirements" are not installed in a "container": put them in its image')
        return self


class ValidationConfig(Section):
    syntax: bool = True
    """Whether code must parse before it is evaluated."""
    json_schema: Location | None = None
    """A file with a JSON Schema that the artifact must fit."""
    rule: Location | None = None
    """A Python file whose `validate(path)` returns what is wrong, or None. It runs in the sandbox."""
    repairs: Annotated[int, Field(ge=0, le=5)] = 1
    """Short turns in which the `repairer` model may mend an artifact that fails a check."""

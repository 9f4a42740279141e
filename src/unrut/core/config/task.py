"""What is to be done, and how it is scored."""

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


def _inside(path: str) -> str:
    pure = PurePosixPath(path)
    if pure.is_absolute() or ".." in pure.parts:
        raise ValueError("it is a path inside the workspace, such as solution.py")
    return pure.as_posix()


class TaskConfig(Section):
    prompt: Prose
    """What the agents are asked to do. It is plain text, never a template. In a suite, each problem follows it."""
    suite: Location | None = None
    """A JSON Lines file of problems. Each gets a cohort of its own."""
    language: Annotated[Prose, AfterValidator(canonical)] = "python"
    """`text` for prose, or the name of the programming language."""
    initial: Locations = ()
    """The file or files that every lineage starts from. Their score is the baseline."""
    artifact: Annotated[Prose, AfterValidator(_inside)] | None = None
    """The file or folder of a workspace that is evaluated. By default all of it."""
    direction: Literal["maximize", "minimize"] = "maximize"
    """Whether a higher or a lower score is better."""
    target: float | None = None
    """A score that counts as success and ends the run."""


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
    rubric: Prose | None = None
    """For `judge`: what makes an artifact good. With another kind, the judge adds a critique to the score."""
    panel: tuple[Overlay, ...] = ()
    """Several judges in place of one: names, or keys that lie over those of the `judge` role."""
    folder: Location | None = None
    """The folder whose files travel with the evaluator. By default that of `file`, or else of the config."""
    timeout: Positive = 60
    """Seconds that one evaluation may take."""
    memory: Count = 2048
    """Megabytes that one evaluation may take."""
    requirements: Texts = ()
    """Packages that it needs, as for pip, or wheels in its folder. Each node installs them once."""
    resources: dict[Prose, Positive] = {}
    """What Ray reserves for one evaluation, such as `{cpu: 4, gpu: 1}`. Other names are custom resources."""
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
        if self.kind == "environment" and not self.file:
            raise ValueError('"kind: environment" needs a "file" that defines make_env(problem)')
        if (self.kind == "judge" or self.panel) and not self.rubric:
            raise ValueError('a judge needs a "rubric"')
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

"""What a ReAct agent can do."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from unrut.core.records import Artifact, Observation, ToolSpec


@dataclass(frozen=True)
class Situation:
    """What a tool may know of the attempt that uses it. Tools keep nothing, so that an attempt can move or resume."""

    workspace: Artifact
    archive: Artifact
    """Other lineages' work that this one may see, by its read-only paths in the workspace."""
    documents: Artifact
    """The problem's own documents, by title."""
    history: tuple[tuple[str, dict[str, Any]], ...]
    """The tools that it has used so far, each with its arguments."""


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    use: Callable[[dict[str, Any], Situation], Awaitable[Observation]]
    """Gets arguments that fit the spec. Whatever goes wrong with them is an observation, not an exception."""

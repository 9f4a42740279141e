"""The agent that makes an attempt."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from unrut.core.config.fields import Command, Count, Location, Locations, Positive, Section, Variable, listed

Variables = Annotated[tuple[Variable, ...], BeforeValidator(listed)]
BuiltInTool = Literal["python", "shell", "files", "evaluate"]


class McpServer(Section):
    command: Command
    """The words that start it, speaking over stdio. It is your own program, so it runs outside the sandbox."""
    env: Variables = ()
    """Environment variables to pass to it, by name."""
    folder: Location = Path()
    """Where it starts, by default beside the config."""


class ActorConfig(Section):
    kind: Literal["reply", "react", "command"] = "reply"
    """One reply; thought, action and observation in turn; or a command-line agent. An environment is always played
    step by step."""
    edits: Literal["auto", "whole", "replace"] = "auto"
    """For `reply`: whole files, search-and-replace edits, or by `auto` edits once a program is long."""
    steps: Count = 20
    """For `react` and environments: the most steps in one attempt."""
    protocol: Literal["auto", "native", "text"] = "auto"
    """For `react`: native tool calls, plain text, or by `auto` native where LiteLLM lists the model as having them."""
    tools: Annotated[tuple[BuiltInTool, ...], BeforeValidator(listed)] | None = None
    """For `react`: any of `python`, `shell`, `files` and `evaluate`. By default all for code, and none for text."""
    evaluations: Annotated[int, Field(ge=1)] = 3
    """For `react`: how often one attempt may use the `evaluate` tool."""
    documents: Locations = ()
    """For `react`: text files and folders for the `search` and `lookup` tools."""
    functions: Location | None = None
    """For `react`: a Python file whose public functions become tools. They run in the sandbox."""
    mcp: dict[Variable, McpServer] = {}
    """For `react`: MCP servers by name, whose tools the agent gets."""
    command: Command | None = None
    """For `command`: the agent's words. It runs in its workspace, and finds its brief in the file `$UNRUT_BRIEF`."""
    timeout: Positive | None = None
    """Seconds for one use of a tool, by default 60; or for a `command` agent's whole attempt, by default 1,800."""
    workspace_mb: Positive = 16
    """Megabytes that a workspace may hold."""
    env: Variables | None = None
    """Grant, as for the evaluator. Each of these four is the evaluator's unless you set it here."""
    network: bool | None = None
    """Grant: the network."""
    read: Locations | None = None
    """Grant: more files and folders to read."""
    python: Location | None = None
    """Grant: another Python interpreter or virtual environment."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if (self.kind == "command") != (self.command is not None):
            raise ValueError('"kind: command" and "command" go together')
        if self.kind != "react" and (self.tools or self.documents or self.functions or self.mcp):
            raise ValueError('tools, documents, functions and mcp belong to "kind: react"')
        return self

    @property
    def seconds(self) -> float:
        return self.timeout or (1800 if self.kind == "command" else 60)

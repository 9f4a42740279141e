"""The plain-text protocol for tools, for models that have no calls of their own.

Thought: why
Action: search
Input: {"query": "what"}
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from unrut.core.records import ToolCall, ToolSpec

_LABEL = r"^[ \t>#*_-]*{}(?: ?\d+)?[*_]*:[*_]*[ \t]*"
_FLAGS = re.IGNORECASE | re.MULTILINE
_ACTION = re.compile(_LABEL.format("Action"), _FLAGS)
_INPUT = re.compile(_LABEL.format("(?:Action )?Input"), _FLAGS)
_FINAL = re.compile(_LABEL.format("(?:Final )?Answer"), _FLAGS)
# Models go on to imagine what the action brings, and then act on that.
_IMAGINED = re.compile(_LABEL.format("Observation"), _FLAGS)
_NAME = re.compile(r"\s*`?([\w.-]+)`?[ \t:]*")
_FENCE = re.compile(r"(`{3,}|~{3,})[^\n]*\n(.*?)\n?\1", re.DOTALL)


class Turn(NamedTuple):
    said: str
    calls: tuple[ToolCall, ...] = ()
    answer: str | None = None
    """The final answer, if this is one."""


def read_turn(text: str, specs: Sequence[ToolSpec]) -> Turn:
    action, final = _ACTION.search(text), _FINAL.search(text)
    if not action or (final and final.start() < action.start()):
        return Turn(text, answer=text[final.end() :].strip() if final else text)
    said = _up_to_the_next(text, action.end())
    if not (name := _NAME.match(said, action.end())):
        return Turn(said, (ToolCall(id="", name="", arguments="{}"),))
    given = _unwrapped(_INPUT.split(said[name.end() :], maxsplit=1)[-1])
    if name[1].lower() == "finish":
        return Turn(said, answer=given)
    spec = next((it for it in specs if it.name.lower() == name[1].lower()), None)
    return Turn(said, (ToolCall(id="", name=spec.name if spec else name[1], arguments=_arguments(given, spec)),))


def read_move(text: str, spec: ToolSpec) -> Turn:
    """In an environment the rest of the line is the action, and a reply of one line needs no label."""
    action = _ACTION.search(text)
    if not action and (not text or "\n" in text or text.lower().startswith("thought")):
        return Turn(text, answer=text)
    said = _up_to_the_next(text, action.end()) if action else text
    move = said[action.end() if action else 0 :].strip().partition("\n")[0].strip("`*> \t")
    (parameter,) = spec.parameters["required"]
    return Turn(said, (ToolCall(id="", name=spec.name, arguments=json.dumps({parameter: move})),))


def _up_to_the_next(text: str, start: int) -> str:
    ends = [match.start() for pattern in (_IMAGINED, _ACTION, _FINAL) if (match := pattern.search(text, start))]
    fenced = _FENCE.search(text, start)
    if fenced and fenced.start() < min(ends, default=len(text)):
        return text[: fenced.end()]
    return text[: min(ends, default=len(text))].rstrip()


def _unwrapped(given: str) -> str:
    given = given.strip()
    if fenced := _FENCE.match(given):
        return fenced[2]
    return given[1:-1].strip() if given[:1] + given[-1:] in ("[]", "()") else given


def _arguments(given: str, spec: ToolSpec | None) -> str:
    """A tool that needs one text takes it bare, as in `search[Paris]`."""
    required = spec.parameters.get("required", []) if spec else []
    with suppress(ValueError, RecursionError):
        value, end = json.JSONDecoder(strict=False).raw_decode(given)
        if isinstance(value, dict):
            return json.dumps(value)
        given = value if isinstance(value, str) and end == len(given) else given
    if spec and len(required) == 1 and spec.parameters["properties"][required[0]].get("type", "string") == "string":
        return json.dumps({required[0]: given})
    return given or "{}"

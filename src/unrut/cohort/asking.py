"""Asking a model: with a role's prompt, or for a reply in a set form."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError

from unrut.cohort.brief import Brief
from unrut.cohort.context import AttemptContext
from unrut.core.config import ModelConfig, Role
from unrut.core.records import Artifact, Message, Reply
from unrut.core.text import clip, well_formed_json
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.parsing.replies import visible_text
from unrut.models.request import Schema

T = TypeVar("T")

_DECODER = json.JSONDecoder(strict=False)  # Models put real line breaks into strings.
_OPENING = re.compile(r'\{\s*"')
_MOST_BROKEN = 200
"""Each try at an object that is not whole may read all of the text."""
_ECHO_LIMIT = 4_000


async def consult(role: Role, brief: Brief, context: AttemptContext) -> Reply:
    """Ask with the role's prompt, and again in a shorter form if it is too long."""
    model = brief.model if role == "actor" else None
    forms = brief.ever_shorter()
    while True:
        try:
            return await context.ask(role, context.prompts.messages(role, brief), model)
        except ContextOverflow:
            if not (shorter := next(forms, None)):
                raise
            brief = shorter
            context.note("A prompt was too long for its model or for the budget, so it was sent in a shorter form.")


async def with_source(brief: Brief, artifact: Artifact | None, context: AttemptContext) -> Brief:
    """If the task is on a repository: with its files as `artifact` leaves them."""
    picker = context.resources.source
    return brief.but(source=await asyncio.to_thread(picker.pick, brief, artifact)) if picker else brief


class Malformed(Exception):
    """A reply is not what was asked for. The message is written for the model, and names the field."""


async def ask_for(
    read: Callable[[str], T],
    role: Role,
    messages: list[Message],
    context: AttemptContext,
    model: ModelConfig | None = None,
    schema: Schema | None = None,
) -> T:
    """What `read` makes of the reply. It may raise `Malformed` or a `ValidationError`; this raises only `Malformed`."""
    text, problem = "", ""
    for _ in range(2):
        again = [
            Message(role="assistant", content=clip(text, _ECHO_LIMIT) or "(empty)"),
            Message(role="user", content=f"{problem} Reply again, in just the form that was asked for."),
        ]
        try:
            reply = await context.ask(role, messages + again if problem else messages, model, schema=schema, tries=1)
        except (ContextOverflow, Refused) as error:
            raise Malformed(str(error)) from None
        text = visible_text(reply)
        try:
            return read(text)
        except Malformed as error:
            problem = str(error)
        except ValidationError as error:
            problem = explain(error)
        if reply.truncated:
            problem = "The reply was cut off at the token limit. Be briefer."
    raise Malformed(problem)


def json_object(text: str) -> dict[str, Any]:
    """The last whole JSON object in a reply, whatever prose or fence is around it."""
    found, at, broken = None, 0, 0
    while opening := _OPENING.search(text, at):
        try:
            found, at = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            at, broken = opening.end(), broken + 1
        if broken > _MOST_BROKEN:
            raise Malformed("The reply held JSON that is broken in many places, or is nested too deeply.")
    with suppress(RecursionError):
        if isinstance(found := well_formed_json(found), dict):
            return found
    raise Malformed("The reply held no valid JSON object." if text else "The reply was empty.")


def explain(error: ValidationError) -> str:
    problems = (
        f'The field "{".".join(map(str, it["loc"]))}" '
        + ("is missing." if it["type"] == "missing" else f"is wrong: {it['msg']}.")
        for it in error.errors()[:4]
    )
    return " ".join(problems)

"""The referee: a model that puts artifacts into categories, and names the new ones."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ValidationError

from unrut.cohort.asking import Malformed, explain, json_object
from unrut.cohort.brief import Brief, Exhibit
from unrut.cohort.context import AttemptContext
from unrut.cohort.templates import Prompts
from unrut.core.config import Price
from unrut.core.records import Message, Position, Reply, Ruling
from unrut.core.state.taxonomy import Question
from unrut.core.task import Task
from unrut.core.text import clip, printable_line
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.parsing.replies import visible_text
from unrut.models.prices import price_of
from unrut.models.request import object_of

RULING = object_of(
    answers={"type": "array", "items": object_of(answer="integer", mechanism="string", category="string")},
    same={"type": "array", "items": {"type": "array", "items": {"type": "string"}}},
)

_LONGEST_TASK = 2_000
_LONGEST_NAME = 60
_LONGEST_DESCRIPTION = 240
_MOST_PAIRS = 3
_VERDICT_ON_A_PAIR = re.compile(r"(?:^|[:.\n])\W*(same|different)\W*$", re.IGNORECASE)


def _line(text: str, limit: int) -> str:
    return printable_line(text[: 2 * limit])[:limit].rstrip()


def _name(text: str) -> str:
    if not (name := _line(text, _LONGEST_NAME).rstrip(".")):
        raise ValueError("it is empty")
    return name


class _Placement(BaseModel):
    answer: int
    mechanism: str = ""
    category: Annotated[str, AfterValidator(_name)]


class _Reply(BaseModel):
    answers: list[_Placement]
    same: list[list[str]] | None = None


async def rule(question: Question, task: Task, context: AttemptContext) -> Ruling | str:
    """The ruling, or why there is none. It is not asked for twice, since the referee's share of the spend is small."""
    try:
        if context.prompts.asks_about_pairs:
            return await _rule_by_pairs(question, task, context)
        sent, schema = messages(question, task, context.prompts), context.prompts.unless_own("referee", RULING)
        return read_ruling(await context.ask("referee", sent, schema=schema, tries=1), question)
    except (Malformed, ContextOverflow, Refused) as error:
        return str(error)


async def price(context: AttemptContext) -> Price | None:
    """The most that the referee charges. A worker looks it up, so that the driver need not load LiteLLM."""
    prices = [price_of(member) for member in context.config.model_for("referee").members]
    return None if None in prices else max(filter(None, prices), key=lambda it: it.input)


def messages(question: Question, task: Task, prompts: Prompts) -> list[Message]:
    shown = tuple(Exhibit(artifact={task.main_file: it}, status="ok", score=None, feedback="") for it in question.texts)
    more = {"categories": question.families, "brief_task": clip(task.prompt, _LONGEST_TASK)}
    return prompts.messages("referee", _brief(task, shown), **more)


def read_ruling(reply: Reply, question: Question) -> Ruling:
    """Raises `Malformed`."""
    if reply.truncated:
        raise Malformed("The reply was cut off at the token limit.")
    try:
        read = _Reply.model_validate(json_object(visible_text(reply)))
    except ValidationError as error:
        raise Malformed(explain(error)) from None
    placements = sorted(read.answers, key=lambda it: it.answer)
    if [it.answer for it in placements] != list(range(1, len(question.attempts) + 1)):
        raise Malformed("The reply did not place each answer once.")
    placed = ((it.category, _line(it.mechanism, _LONGEST_DESCRIPTION)) for it in placements)
    return Ruling(
        placed=dict(zip((attempt.id for attempt in question.attempts), placed, strict=True)),
        same=tuple((names[0], name) for names in read.same or () for name in names[1:])[: len(question.families)],
    )


async def _rule_by_pairs(question: Question, task: Task, context: AttemptContext) -> Ruling:
    """A user's own prompt may ask whether two artifacts are the SAME or DIFFERENT. It places the first attempt."""
    attempt, name = question.attempts[0], question.names[0]
    for family in question.families[:_MOST_PAIRS]:
        if family.example and family.example.id != attempt.id:
            pair = _brief(task, (Exhibit.of_attempt(family.example), Exhibit.of_attempt(attempt)))
            reply = await context.ask("referee", context.prompts.messages("referee", pair), tries=1)
            if reply.truncated or not (verdict := _VERDICT_ON_A_PAIR.search(visible_text(reply)[-200:])):
                raise Malformed("The reply did not end with SAME or DIFFERENT.")
            if verdict[1].lower() == "same":
                return Ruling(placed={attempt.id: (family.name, "")})
    own = next((it.name for it in question.families if it.example and it.example.id == attempt.id), None)
    is_taken = any(name.casefold() == family.name.casefold() for family in question.families)
    return Ruling(placed={attempt.id: (own or (f"{name} ({attempt.id})" if is_taken else name), "")})


def _brief(task: Task, shown: tuple[Exhibit, ...]) -> Brief:
    return Brief(position=Position(epoch=0, lineage="referee", attempt=0), task=task, shown=shown)

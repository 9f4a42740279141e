"""The three questions. Reflection fires on failure; without these, a lineage that improves drifts on by inertia."""

import re
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, StringConstraints, ValidationError

from unrut.cohort.asking import Malformed, ask_for, explain, json_object
from unrut.cohort.brief import Brief, Exhibit, Findings
from unrut.cohort.context import AttemptContext
from unrut.cohort.ledger import Denied
from unrut.core.records import Answers, Artifact, Probe, Reply, Usage, Verdict
from unrut.core.text import clip
from unrut.models.parsing import markup
from unrut.models.parsing.prefaces import labelled
from unrut.models.parsing.replies import read_artifact
from unrut.models.request import object_of

_ANSWER_LIMIT = 800
_CHOICE = "continue|pivot|simplify|ablate"
_DECISION = re.compile(rf"(?P<negation>(?:\bnot|n['\u2019]t|\bnever|\bno need to) \W{{0,3}})?(?P<choice>{_CHOICE})")
_TWO_CHOICES = re.compile(rf"(?:{_CHOICE})\W{{1,5}}(?:or\W{{1,5}})?(?:{_CHOICE})")
_ANSWERS = object_of(
    **dict.fromkeys(("for", "against", "check"), "string"),
    decision={"type": "string", "enum": _CHOICE.split("|")},
    hypothesis="string",
    probe={"anyOf": [object_of(artifact="string", prediction="string"), {"type": "null"}]},
)


def _joined(value: Any) -> Any:
    return " ".join(value) if isinstance(value, list) and all(isinstance(it, str) for it in value) else value


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _none_if_empty(value: Any) -> Any:
    return value or None


_Sentence = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(_joined),
    AfterValidator(partial(clip, limit=_ANSWER_LIMIT)),
]


class _Probe(BaseModel):
    artifact: str
    prediction: _Sentence = Field(validation_alias=AliasChoices("prediction", "predicts", "outcome", "expected"))


class _Reply(BaseModel):
    supporting: _Sentence = Field(alias="for")
    opposing: _Sentence = Field(alias="against")
    check: _Sentence
    decision: Annotated[Literal["continue", "pivot", "simplify", "ablate"], BeforeValidator(_lowered)]
    hypothesis: Annotated[_Sentence | None, BeforeValidator(_none_if_empty)] = None
    probe: Annotated[_Probe | None, BeforeValidator(_none_if_empty)] = None


async def question(brief: Brief, gain: Exhibit, context: AttemptContext) -> Findings:
    """The lineage's answers, from a call of their own, or why there are none."""
    messages = context.prompts.messages("questioner", brief.but(attempt=gain))
    read, schema = partial(_read, brief, gain), context.prompts.unless_own("questioner", _ANSWERS)
    try:
        return Findings(answers=await ask_for(read, "questioner", messages, context, schema=schema))
    except Denied:
        return Findings()
    except Malformed as error:
        context.note(
            f"{context.config.model_for('questioner').name} left the three questions unanswered, and the lineage went "
            "on without. Give roles.questioner a stronger model, or set controller.questions to false."
        )
        return Findings(unanswered=str(error))


def answers_in(reply: Reply) -> Findings:
    """The answers that an actor gave in passing, or why there are none."""
    lines = labelled(markup.parse(reply.text).prose)
    if decision := _decision_in(lines.get("decision", "").lower()):
        lines["decision"] = decision
    try:
        return Findings(answers=Answers(**_Reply.model_validate(lines).model_dump()))
    except ValidationError as error:
        return Findings(unanswered=explain(error))


def _decision_in(line: str) -> str | None:
    """The first choice that a line does not turn down. One that only lists choices has made none."""
    if _TWO_CHOICES.search(line):
        return None
    return next((it["choice"] for it in _DECISION.finditer(line) if not it["negation"]), None)


def has_an_answer(reply: Reply) -> bool:
    return bool(labelled(markup.parse(reply.text).prose).keys() - {"idea"})


def note_giving_up(context: AttemptContext) -> None:
    context.note(
        "The actor's replies kept leaving the three questions unanswered, so they are no longer asked. Name a model "
        "in roles.questioner to ask them in a call of their own, or set controller.questions to false."
    )


def _read(brief: Brief, gain: Exhibit, text: str) -> Answers:
    reply = _Reply.model_validate(json_object(text))
    probe = None
    if reply.probe and not brief.task.repo:
        probe = Probe(artifact=_variant(brief, gain, reply.probe.artifact), prediction=reply.probe.prediction)
    return Answers(**reply.model_dump(exclude={"probe"}), probe=probe)


def _variant(brief: Brief, gain: Exhibit, text: str) -> Artifact:
    """A probe's artifact is read like any reply, so that it keeps to the same files and editable blocks."""
    variant = read_artifact(Reply(model="", text=text, usage=Usage()), brief.task, gain.artifact)
    if isinstance(variant, Verdict):
        raise Malformed(f'The field "probe.artifact" is wrong: {variant.feedback}')
    return variant

"""The three questions. Reflection fires on failure; without these, a lineage that improves drifts on by inertia."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, StringConstraints

from unrut.cohort.brief import Brief, Exhibit
from unrut.cohort.memory import with_attempt
from unrut.cohort.structured import Malformed, ask_for, json_object
from unrut.cohort.toolkit import Denied, Toolkit
from unrut.core.records import Answers, Artifact, Attempt, Probe, Reply, Usage, Verdict
from unrut.core.text import clip
from unrut.models.replies import read_artifact

_ANSWER_LIMIT = 800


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


async def question(brief: Brief, success: Attempt, tools: Toolkit) -> Attempt:
    """The attempt with its lineage's answers, or with why there are none. It stands either way."""
    if not brief.memory:
        return success
    review = brief.but(attempt=Exhibit.of_attempt(success), memory=with_attempt(brief.memory, success))
    messages = tools.prompts.messages("questioner", review)
    try:
        return success.but(answers=await ask_for(partial(_read, brief, success), "questioner", messages, tools))
    except Denied:
        return success
    except Malformed as error:
        tools.note(
            f"{tools.config.model_for('questioner').name} left the three questions unanswered, and the lineage went on "
            "without. Give roles.questioner a stronger model, or set controller.questions to false."
        )
        return success.but(unanswered=str(error))


def _read(brief: Brief, success: Attempt, text: str) -> Answers:
    reply = _Reply.model_validate(json_object(text))
    probe = None
    if reply.probe:
        probe = Probe(artifact=_variant(brief, success, reply.probe.artifact), prediction=reply.probe.prediction)
    return Answers(**reply.model_dump(exclude={"probe"}), probe=probe)


def _variant(brief: Brief, success: Attempt, text: str) -> Artifact:
    """A probe's artifact is read like any reply, so that it keeps to the same files and editable blocks."""
    variant = read_artifact(Reply(model="", text=text, usage=Usage()), brief.task, success.artifact)
    if isinstance(variant, Verdict):
        raise Malformed(f'The field "probe.artifact" is wrong: {variant.feedback}')
    return variant

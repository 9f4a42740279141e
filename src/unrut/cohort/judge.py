"""A model as the evaluator, or as a critic beside one.

A judge's mistake does not average out in a Reflexion loop: it is written into memory and inherited. So an opinion
counts only once a second look agrees with it, and a gain only once a comparison in both orders does.
"""

import re
from contextlib import suppress
from itertools import cycle, islice
from statistics import fmean
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from unrut.cohort.asking import Malformed, ask_for, json_object
from unrut.cohort.brief import Brief, Exhibit
from unrut.cohort.context import AttemptContext
from unrut.cohort.ledger import Denied
from unrut.core.config import ModelConfig
from unrut.core.records import Artifact, Verdict
from unrut.core.text import clip
from unrut.models.request import object_of

_AGREEMENT = 2
"""Points out of ten by which two looks may differ and still confirm each other."""
_FEEDBACK_LIMIT = 2_000
_BARE_SCORE = re.compile(r"\bscore\W{1,5}(\d+(?:\.\d+)?)(?:\s*(?:/|out of)\s*10)?\W*$", re.IGNORECASE)
_OPINION = object_of(feedback="string", score="number")
_PREFERENCE = object_of(reason="string", better={"type": "string", "enum": ["1", "2", "tie"]})
_UNCONFIRMED = Verdict(status="unconfirmed", feedback="A second look did not confirm the judge's verdict.", judged=True)


class _Opinion(BaseModel):
    feedback: str = Field(validation_alias=AliasChoices("feedback", "critique", "reason", "reasoning"))
    score: float = Field(ge=0, le=10)


class _Preference(BaseModel):
    better: Annotated[Literal["1", "2", "tie"], BeforeValidator(lambda value: str(value).strip().lower())]


async def judge(brief: Brief, artifact: Artifact, context: AttemptContext) -> Verdict:
    try:
        opinion = await _confirmed_opinion(brief, artifact, context)
    except Malformed as error:
        return _UNCONFIRMED.but(feedback=f"The judge gave no usable verdict. {error}")
    if opinion is None:
        return _UNCONFIRMED
    best = brief.best
    is_gain = best and best.score is not None and opinion.score > best.score
    if best and is_gain and not await _holds_up(brief.but(shown=(_bare(artifact), best)), context):
        return _UNCONFIRMED
    return Verdict(status="ok", score=opinion.score, feedback=opinion.feedback, judged=True)


async def criticise(brief: Brief, artifact: Artifact, verdict: Verdict, context: AttemptContext) -> Verdict:
    """An objective verdict with a critic's opinion in its feedback. The score is not touched."""
    with suppress(Denied, Malformed):
        if opinion := await _confirmed_opinion(brief, artifact, context):
            critique = f"A critic's opinion, which may be wrong ({opinion.score:g} of 10): {opinion.feedback}"
            metrics = verdict.metrics | {"critic": opinion.score}
            return verdict.but(feedback=f"{verdict.feedback}\n\n{critique}".strip(), metrics=metrics)
    return verdict


async def _confirmed_opinion(brief: Brief, artifact: Artifact, context: AttemptContext) -> _Opinion | None:
    """What most looks agree on. There are at least two, one by each of a panel, and one more to break a tie."""
    judges = context.config.judges
    looks = max(2, len(judges))
    subject = brief.but(attempt=_bare(artifact))
    messages = context.prompts.messages("judge", subject, rubric=context.config.evaluator.rubric)
    schema = context.prompts.unless_own("judge", _OPINION)
    opinions: list[_Opinion] = []
    failure = None
    for number, model in enumerate(islice(cycle(judges), looks + 1), start=1):
        try:
            opinions.append(await ask_for(_read_opinion, "judge", messages, context, model, schema))
        except Malformed as error:
            context.note(f"{model.name} does not always answer as a judge must. Give roles.judge a stronger model.")
            failure = error
        if number >= looks and (agreed := _consensus(opinions)):
            return agreed
        if number >= looks and not opinions:
            break
    if failure and not opinions:
        raise failure
    return None


def _consensus(opinions: list[_Opinion]) -> _Opinion | None:
    """The mean of the largest group that agrees, in the words of its most typical member. Outliers are dropped."""
    groups = ([it for it in opinions if 0 <= it.score - lowest.score <= _AGREEMENT] for lowest in opinions)
    group = max(groups, key=len, default=[])
    if len(group) < 2 or 2 * len(group) <= len(opinions):
        return None
    score = fmean(opinion.score for opinion in group)
    typical = min(group, key=lambda opinion: abs(opinion.score - score))
    return _Opinion(score=score, feedback=clip(typical.feedback, _FEEDBACK_LIMIT))


async def _holds_up(pair: Brief, context: AttemptContext) -> bool:
    """Whether the first of `pair.shown` wins. Each judge sees both orders, so that a liking for one cancels out."""
    votes, swapped = [], pair.but(shown=pair.shown[::-1])
    for model in context.config.judges:
        try:
            votes.append(await _first_is_better(pair, model, context) - await _first_is_better(swapped, model, context))
        except Malformed:
            context.note(f"{model.name} does not always answer a comparison, so some gains rest on its scores alone.")
    return not votes or sum(votes) > 0


async def _first_is_better(pair: Brief, model: ModelConfig, context: AttemptContext) -> int:
    messages = context.prompts.messages("comparison", pair, rubric=context.config.evaluator.rubric)
    schema = context.prompts.unless_own("comparison", _PREFERENCE)
    return {"1": 1, "tie": 0, "2": -1}[await ask_for(_read_preference, "judge", messages, context, model, schema)]


def _bare(artifact: Artifact) -> Exhibit:
    return Exhibit(artifact=artifact, status="ok", score=None, feedback="")


def _read_opinion(text: str) -> _Opinion:
    if bare := "{" not in text and _BARE_SCORE.search(text):
        return _Opinion.model_validate({"feedback": text[: bare.start()].strip(), "score": bare[1]})
    return _Opinion.model_validate(json_object(text))


def _read_preference(text: str) -> str:
    return _Preference.model_validate(json_object(text)).better

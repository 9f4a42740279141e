"""Trying a task before it is run: everything is loaded, the start is scored, and each model gets one small call."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Literal

from unrut.cohort.equipment import Equipment, open_equipment
from unrut.cohort.intents import deal
from unrut.core.config import Config, ModelConfig
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.records import Message, Verdict
from unrut.core.text import clip, count
from unrut.evaluation.cases import Cases
from unrut.metrics.encoders import encoder_for, near_duplicates
from unrut.models.errors import ContextOverflow, Refused, Unavailable
from unrut.models.local import LocalModel
from unrut.orchestrator.charter import Charter
from unrut.orchestrator.preflight import refuse_a_broken_evaluator
from unrut.orchestrator.runtime import local_models
from unrut.starting.forecast import likely_cost

_SMALL_CALL = 16


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    subject: str
    text: str


async def check(charter: Charter) -> AsyncIterator[Finding]:
    """A config or an evaluator that cannot be loaded raises ConfigError, before any call."""
    config = charter.config
    local = {name: LocalModel(name) for name in local_models(config)}
    generators = {name: model.generate for name, model in local.items()}
    try:
        async with open_equipment(charter.pack, generators, hidden=[], parallel=1) as equipment:
            isolation = equipment.isolation
            yield Finding(
                "warning" if isolation.gaps else "ok",
                "Sandbox",
                " ".join([", ".join(isolation.mechanisms) + ".", *isolation.gaps]),
            )
            yield _of_the_start(await _score_the_start(charter, equipment))
            for model in {(it.name, it.api_base): it for it in config.models}.values():
                yield await _try(model, equipment, local)
            yield Finding("ok", "Cost", likely_cost([charter], equipment.client))
    finally:
        await asyncio.gather(*(model.close() for model in local.values()))
    for finding in (*_of_the_intents(config), *_of_the_method(charter)):
        yield finding


async def _score_the_start(charter: Charter, equipment: Equipment) -> Verdict | None:
    if not (charter.task.initial and equipment.evaluator):
        return None
    cases = Cases.of(next(iter(charter.problems.values()), None))
    verdict = await equipment.evaluator.evaluate(charter.task.initial, cases)
    refuse_a_broken_evaluator(charter.config, charter.task, verdict)
    return verdict


def _of_the_start(verdict: Verdict | None) -> Finding:
    if verdict is None:
        return Finding("ok", "Evaluator", "It loads. There is no starting program for it to score.")
    if verdict.score is None:
        why = clip(verdict.feedback, 1_500)
        return Finding("warning", "Evaluator", f"The starting program fails, by its fault or the evaluator's: {why}")
    return Finding("ok", "Evaluator", f"The starting program scores {verdict.score:.10g}.")


async def _try(model: ModelConfig, equipment: Equipment, local: dict[str, LocalModel]) -> Finding:
    try:
        if model.local:
            await local[model.local].load()
        greeting = [Message(role="user", content="Reply with the word: ready")]
        await equipment.client.complete(model, greeting, max_tokens=_SMALL_CALL, seed=None)
    except (UnrutError, Unavailable, ContextOverflow, Refused) as error:
        return Finding("error", "Model", str(error))
    return Finding("ok", "Model", f"{model.name} answers.")


def _of_the_intents(config: Config) -> Iterator[Finding]:
    intents, size = config.cohort.written, config.cohort.size
    if not intents:
        how = "The planner writes them when the run begins." if config.cohort.intents == "auto" else "There are none."
        yield Finding("ok", "Intents", how)
        return
    slots = Counter(deal(intents, size, held=Counter(), dealt=Counter(), last_deal=()))
    yield Finding(
        "ok", "Intents", f"Of {count(size, 'slot')}: " + ", ".join(f"{name} {slots[name]}" for name in intents) + "."
    )
    try:
        briefs = {name: intent.brief for name, intent in intents.items()}
        repeats = near_duplicates(briefs, [], encoder_for(config.instrument)) if len(briefs) > 1 else []
    except ConfigError as error:
        yield Finding("warning", "Intents", f"They could not be compared. {error}")
    else:
        yield from (Finding("warning", "Intents", f'"{name}" only rewords an earlier one.') for name in repeats)


def _of_the_method(charter: Charter) -> Iterator[Finding]:
    config, notes = charter.config, list(charter.notes)
    if config.evaluator.kind == "tests" and not config.task.suite:
        notes.append(
            "This task has one right answer and a cheap check. The first success ends the run, and restarts only "
            "waste time: plain retries may do as well."
        )
    if config.evaluator.kind == "judge":
        notes.append("Nothing objective stands behind the judge, so the search will find whatever pleases it.")
    yield from (Finding("warning", "Method", note) for note in notes)

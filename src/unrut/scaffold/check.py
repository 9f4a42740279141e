"""Before a run: trying a task's evaluator and models once, and forecasting its cost."""

import asyncio
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from unrut.cohort.brief import Brief, Exhibit
from unrut.cohort.measuring import unreported
from unrut.cohort.resources import WorkerResources, open_resources
from unrut.cohort.source import MOST_BYTES_SHOWN
from unrut.core.config import Config, ModelConfig
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.noise import differ
from unrut.core.records import Position, Usage, Verdict
from unrut.core.scores import score_text
from unrut.core.text import clip, count
from unrut.evaluation.protocol import Cases
from unrut.metrics.encoders import near_duplicates
from unrut.models.errors import ContextOverflow, Refused, Unavailable
from unrut.models.local.model import LocalModel
from unrut.models.prices import BYTES_PER_TOKEN, cost, price_of
from unrut.models.providers import Endpoint
from unrut.models.request import GREETING
from unrut.orchestrator.policy.budget import calls_to_score
from unrut.orchestrator.policy.dealing import deal
from unrut.orchestrator.spec import RunSpec, refuse_a_broken_evaluator
from unrut.views import words

_SMALL_CALL = 16
_USUAL_REPLY = 1_500
_ATTEMPTS_WITHOUT_A_BOUND = 100
_REVIEWS_PER_ATTEMPT = {"fixed": 1, "adaptive": 0.25}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    subject: str
    text: str


async def check(spec: RunSpec) -> AsyncIterator[Finding]:
    """Load everything, score the start, and greet each model with each of its settings.

    A config or an evaluator that cannot be loaded raises ConfigError, before any call.
    """
    config = spec.config
    local = {name: LocalModel(name) for name in config.local_models}
    generators = {name: model.generate for name, model in local.items()}
    try:
        async with open_resources(spec.worker, generators, hidden=[], parallel=1) as resources:
            isolation = resources.isolation
            yield Finding(
                "warning" if isolation.gaps else "ok",
                "Sandbox",
                " ".join([", ".join(isolation.mechanisms) + ".", *isolation.gaps]),
            )
            async for finding in _of_the_evaluator(spec, resources):
                yield finding
            findings = [await _try(model, config, resources, local) for model in dict.fromkeys(config.models)]
            for finding in dict.fromkeys(findings):
                yield finding
            yield Finding("ok", "Cost", likely_cost([spec]))
    finally:
        await asyncio.gather(*(model.close() for model in local.values()))
    for finding in (*_of_the_intents(spec), *_of_the_method(spec)):
        yield finding


async def _of_the_evaluator(spec: RunSpec, resources: WorkerResources) -> AsyncIterator[Finding]:
    evaluator = spec.config.evaluator
    yield _of_the_start(verdict := await _score_the_start(spec, resources))
    if verdict:
        for note in (*verdict.complaints, *unreported(verdict, spec.task, evaluator.show)):
            yield Finding("warning", "Evaluator", note)
    if verdict and verdict.usage:
        yield Finding("ok", "Evaluator", f"That took {words.usage(verdict.usage)}, which the cost below leaves out.")
    elif verdict and verdict.score is not None:
        again = await _score_the_start(spec, resources) or verdict
        if differ(verdict.score, again.score):
            how = "Set evaluator.repeats to auto." if evaluator.repeats == 1 else "Gains will be measured again."
            text = f"The score is noisy: a second evaluation gave {score_text(again.score)}. {how}"
            yield Finding("warning" if evaluator.repeats == 1 else "ok", "Evaluator", text)
    if holdout := spec.worker.holdout:
        secrets = [it for it in holdout.secrets if it.parent not in holdout.secrets]
        names = ", ".join(it.name + "/" * it.is_dir() for it in secrets)
        yield Finding("ok", "Holdout", f"It loads. Until the end, nothing can read {clip(names, 300)}.")


async def _score_the_start(spec: RunSpec, resources: WorkerResources) -> Verdict | None:
    if not (spec.task.initial and resources.evaluator):
        return None
    cases = Cases.of(next(iter(spec.problems.values()), None))
    verdict = await resources.evaluator.evaluate(spec.task.initial, cases)
    refuse_a_broken_evaluator(spec.config, spec.task, verdict)
    return verdict


def _of_the_start(verdict: Verdict | None) -> Finding:
    if verdict is None:
        return Finding("ok", "Evaluator", "It loads. There is no starting program for it to score.")
    if verdict.score is None:
        why = clip(verdict.feedback, 1_500)
        return Finding("warning", "Evaluator", f"The starting program fails, by its fault or the evaluator's: {why}")
    return Finding("ok", "Evaluator", f"The starting program scores {verdict.score:.10g}.")


async def _try(model: ModelConfig, config: Config, resources: WorkerResources, local: dict[str, LocalModel]) -> Finding:
    """With the output limit and the kind of tools that the run will send, since a provider may reject either."""
    client, budget = resources.client, config.budget
    limit = client.output_limit(model) if model.max_tokens or budget.usd or budget.tokens else None
    is_an_actor = any(model in member.with_fallbacks for actor in config.actors for member in actor.members)
    has_tools = config.actor.protocol == "native" or (config.actor.protocol != "text" and client.has_tools(model))
    specs = [tool.spec for tool in resources.tools] if is_an_actor and has_tools else []
    try:
        if model.local:
            await local[model.local].load()
            limit, specs = _SMALL_CALL, []
        await client.complete(model, GREETING, max_tokens=limit, seed=config.seed, specs=specs)
    except (UnrutError, Unavailable, ContextOverflow, Refused) as error:
        return Finding("error", "Model", str(error))
    if retirement := None if model.local else Endpoint.of(model).retirement:
        return Finding("warning", "Model", f"{model.name} answers, but {retirement}")
    return Finding("ok", "Model", f"{model.name} answers.")


def _of_the_intents(spec: RunSpec) -> Iterator[Finding]:
    config = spec.config
    intents, size = config.cohort.written, config.cohort.size
    if not intents:
        how = "The planner writes them when the run begins." if config.cohort.intents == "auto" else "There are none."
        yield Finding("ok", "Intents", how)
        return
    slots = Counter(deal(intents, size, held=Counter(), dealt=Counter(), last_deal=()))
    shares = ", ".join(f"{name} {slots[name]}" for name in intents)
    later = " That is the opening deal, and later attempts follow the results." * (config.controller.policy != "fixed")
    yield Finding("ok", "Intents", f"Of {count(size, 'slot')}: {shares}.{later}")
    try:
        briefs = {name: intent.brief for name, intent in intents.items()}
        repeats = near_duplicates(briefs, [], spec.task, config.instrument) if len(briefs) > 1 else []
    except ConfigError as error:
        yield Finding("warning", "Intents", f"They could not be compared. {error}")
    else:
        yield from (Finding("warning", "Intents", f'"{name}" only rewords an earlier one.') for name in repeats)


def _of_the_method(spec: RunSpec) -> Iterator[Finding]:
    config, notes = spec.config, list(spec.notes)
    if config.evaluator.kind == "tests" and not config.is_suite:
        notes.append(
            "This task has one right answer and a cheap check. The first success ends the run, and restarts only "
            "waste time: plain retries may do as well."
        )
    if config.evaluator.kind == "judge":
        notes.append("Nothing objective stands behind the judge, so the search will find whatever pleases it.")
    yield from (Finding("warning", "Method", note) for note in notes)


def likely_cost(specs: Sequence[RunSpec]) -> str:
    """Of these runs together, as a sentence. It makes no call."""
    if any(spec.config.actor.kind == "command" for spec in specs):
        return "Unknown: a command agent pays for its own calls."
    forecasts = [forecast(spec) for spec in specs]
    attempts, usage = sum(made for made, _ in forecasts), sum((spent for _, spent in forecasts), Usage())
    is_open_ended = any(spec.config.budget.limits.keys() == {"minutes"} for spec in specs)
    dollars = "an unknown price" if usage.usd is None else words.dollars(usage.usd)
    return (
        f"Roughly {count(usage.calls, 'call')}, {round(usage.tokens, -3):,} tokens and {dollars} "
        f"for {count(attempts, 'attempt')}, if a reply takes {usage.output_tokens // usage.calls:,} tokens."
    ) + " Only time limits the attempts, so there may be many more." * is_open_ended


def forecast(spec: RunSpec) -> tuple[int, Usage]:
    """A run's attempts and their cost, from the first prompt's size and a guess at a reply's."""
    config, task = spec.config, spec.task
    start = Exhibit(artifact=task.initial, status="ok", score=0, feedback="") if task.initial else None
    brief = Brief(position=Position(epoch=0, lineage="L1", attempt=1), task=task, best=start)
    actor = config.model_for("actor")
    reply = min(actor.max_tokens or _USUAL_REPLY, _USUAL_REPLY)
    first = sum(len(it.content.encode()) for it in spec.worker.prompts.messages("actor", brief)) // BYTES_PER_TOKEN
    first += min(task.repo.editable_bytes, MOST_BYTES_SHOWN) // BYTES_PER_TOKEN if task.repo else 0
    prompt = first + reply * (config.cohort.attempts > 1)  # A later one also holds the last failure.
    is_reviewed = bool(config.cohort.memory or config.controller.questions)
    calls = calls_to_score(config) + is_reviewed * _REVIEWS_PER_ATTEMPT[config.controller.policy]
    price = price_of(actor)
    usd = calls * (cost(price, prompt, reply) or 0)
    each = {"attempts": 1, "calls": calls, "tokens": calls * (prompt + reply), "usd": usd}
    fits = (limit / each[unit] for unit, limit in config.budget.limits.items() if each.get(unit))
    attempts = max(1, int(min(fits, default=_ATTEMPTS_WITHOUT_A_BOUND)))
    total = min(round(attempts * calls), config.budget.calls or sys.maxsize)
    usage = Usage(
        calls=total, input_tokens=total * prompt, output_tokens=total * reply, usd=attempts * usd if price else None
    )
    return attempts, usage

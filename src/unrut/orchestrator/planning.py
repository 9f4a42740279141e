"""Getting an epoch its intents from the planner."""

import asyncio
from functools import partial

from unrut.cohort.brief import Brief
from unrut.cohort.planner import propose
from unrut.core.config import Intent
from unrut.core.errors import ConfigError
from unrut.core.events import Noted, Planned
from unrut.core.records import Position
from unrut.core.search import Search
from unrut.core.text import count
from unrut.metrics.encoders import encoder_for, near_duplicates
from unrut.orchestrator.dispatch import Dispatcher

_MOST_ARCHIVED = 60


async def plan(search: Search, dispatcher: Dispatcher) -> None:
    """The planner hears which families were tried, and never sees an artifact. The lineages get only its briefs."""
    recorder, epoch = dispatcher.recorder, search.epoch.number
    position = Position(problem=search.problem, epoch=epoch, lineage="planner", attempt=epoch)
    tried = list(dict.fromkeys(it.intent.brief for it in search.lineages.values() if it.intent))[-_MOST_ARCHIVED:]
    archived = [*tried, *sorted(search.ruts)]
    proposed = await dispatcher.perform(
        position, partial(propose, Brief(position=position, task=search.task), archived)
    )

    if isinstance(proposed, str):
        before = search.plans.get(epoch - 1, {})
        fallback = "the last epoch's intents" if before else "no intents"
        reason = (
            f"{recorder.state.config.model_for('planner').name} gave no plan, so epoch {epoch} runs on {fallback}. "
            f"{proposed} Write cohort.intents, or give roles.planner a stronger model."
        )
        recorder.record(Planned(position=position, intents=before, reason=reason), Noted(message=reason))
        return

    repeats = await _repeats(proposed, tried, dispatcher)
    fresh = {name: brief for name, brief in proposed.items() if name not in repeats} or proposed
    merged = len(proposed) - len(fresh)
    reason = f"Planned {count(len(fresh), 'intent')}: {', '.join(fresh)}."
    reason += f" Left out as {'a near-duplicate' if merged == 1 else 'near-duplicates'}: {', '.join(repeats)}." * bool(
        merged
    )
    intents = {_unused(name, brief, search): Intent(brief=brief) for name, brief in fresh.items()}
    recorder.record(Planned(position=position, intents=intents, reason=reason))


async def _repeats(proposed: dict[str, str], tried: list[str], dispatcher: Dispatcher) -> list[str]:
    settings, purse = dispatcher.recorder.state.config.instrument, dispatcher.purse()
    try:
        return await asyncio.to_thread(lambda: near_duplicates(proposed, tried, encoder_for(settings, purse)))
    except ConfigError as error:
        dispatcher.recorder.record(Noted(message=f"Planned intents are not checked for near-duplicates. {error}"))
        return []


def _unused(name: str, brief: str, search: Search) -> str:
    """A name stands for one brief throughout a run, so that results by intent can be added up."""
    taken = any(name in earlier and earlier[name].brief != brief for earlier in search.plans.values())
    return f"{name}-{search.epoch.number}" if taken else name

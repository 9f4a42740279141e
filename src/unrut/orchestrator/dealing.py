"""The controller's deals: which intents there are, and which of them get the vacant slots."""

from collections import Counter
from collections.abc import Collection
from itertools import zip_longest

from unrut.cohort.intents import adapted, deal, least_used
from unrut.core.config import Intent
from unrut.core.events import Dealt, Decided, Event, Slot
from unrut.core.search import Search
from unrut.core.state import RunState
from unrut.core.text import count
from unrut.orchestrator.collapse import leaders, standings


def needs_plan(state: RunState, search: Search) -> bool:
    return state.config.cohort.intents == "auto" and search.epoch.number not in search.plans and not search.polish


def intents_of(state: RunState, search: Search) -> dict[str, Intent]:
    """As they were written or planned."""
    cohort = state.config.cohort
    return search.plans.get(search.epoch.number, {}) if cohort.intents == "auto" else cohort.written


def fill(state: RunState, search: Search) -> list[Event]:
    size = state.config.cohort.size
    if len(search.live) >= size or needs_plan(state, search):
        return []
    intents = _weighted(state, search)
    names = deal(intents, size, held=_held(search), dealt=search.dealt, last_deal=search.last_deal) if intents else []
    return [_dealt(state, search, size - len(search.live), names, intents)]


def replace(state: RunState, search: Search, ended: Collection[str]) -> Dealt:
    """New lineages for those that a reassignment ends, on the least used intents."""
    intents, held = _weighted(state, search), _held(search, without=ended)
    names = least_used(intents, held.total() + len(ended), held=held, dealt=search.dealt) if intents else []
    return _dealt(state, search, len(ended), names, intents)


def rebalance(state: RunState, search: Search) -> list[Event]:
    """After the user has changed the cohort, free the slots that the new deal does not hold. Leaders stay."""
    intents, size = intents_of(state, search), state.config.cohort.size
    if search.polish:
        return []
    # Counted as dealt less than never, an intent that holds a slot wins a tie, and nothing moves for no reason.
    incumbents = Counter({name: -slots for name, slots in _held(search).items()})
    room = Counter(deal(intents, size, held=Counter(), dealt=incumbents, last_deal=()) if intents else [""] * size)
    protected, kept, ended = leaders(search, state.config), 0, []
    for lineage in {it.id: it for it in (*standings(search), *search.live.values())}.values():
        name = lineage.intent_name or ""
        fits = room[name] > 0 and _direction(lineage.intent) == _direction(intents.get(name))
        if kept < size and (fits or lineage.id in protected):
            room[name], kept = room[name] - 1, kept + 1
        else:
            ended.append(lineage.id)
    if not ended:
        return []
    reason = f"The user changed the intents or the size. Archived {count(len(ended), 'lineage')} for the new deal."
    return [Decided(problem=search.problem, decision=search.decision("reassign", reason, ended))]


def _direction(intent: Intent | None) -> dict[str, object]:
    return intent.model_dump(exclude={"weight", "min_share", "max_share"}) if intent else {}


def _held(search: Search, without: Collection[str] = ()) -> Counter[str]:
    return Counter(lineage.intent_name or "" for name, lineage in search.live.items() if name not in without)


def _weighted(state: RunState, search: Search) -> dict[str, Intent]:
    intents = intents_of(state, search)
    if not state.config.cohort.adapt:
        return intents
    merits: dict[str, float] = {}
    for lineage in search.lineages.values():
        if lineage.intent and lineage.intent_name in intents and lineage.attempts:
            merit = search.task.merit(lineage.record.score if lineage.record else None)
            merits[lineage.intent_name] = max(merit, merits.get(lineage.intent_name, merit))
    return adapted(intents, merits)


def _dealt(state: RunState, search: Search, slots: int, names: list[str], intents: dict[str, Intent]) -> Dealt:
    filled = (
        Slot(lineage=lineage, intent_name=name, intent=intents.get(name))
        for lineage, name in zip_longest(state.new_lineages(slots), names)
    )
    weights = {name: intent.weight for name, intent in intents.items()} if state.config.cohort.adapt else {}
    return Dealt(problem=search.problem, slots=tuple(filled), adapted=weights)

"""The adaptive policy: whenever a slot is free, it goes to the move that promises most for what it costs."""

import heapq
from collections import Counter
from itertools import islice
from random import Random

from unrut.core.config import Config
from unrut.core.events import AttemptBegun, Decided, Event, Retired
from unrut.core.records import Attempt
from unrut.core.state.lineage import Lineage
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.core.state.tallies import Maker
from unrut.core.text import count
from unrut.orchestrator.policy.budget import attempts_left, can_begin
from unrut.orchestrator.policy.collapse import leaders, standings
from unrut.orchestrator.policy.dealing import (
    below_their_share,
    deal_new_intents,
    dealt_from,
    dealt_to,
    eligible,
    fill,
    intents_of,
    needs_plan,
    rebalance,
)
from unrut.orchestrator.policy.moves import Option, options_of, usual_option
from unrut.orchestrator.policy.pacing import trials_left
from unrut.orchestrator.policy.polish import polish, polish_awaits_reading
from unrut.orchestrator.policy.prospects import Prospects
from unrut.orchestrator.policy.remedies import leave_the_polish, remedy, retire, reveal

_MOST_KEPT = 16
"""Idle lineages."""
_MOST_WEIGHED = 64
"""Lineages whose moves are weighed for one slot. To weigh all would make a large cohort's driver its limit."""
_FEWEST_READ = 4
_FRONT_SHARE = 0.3
"""Of the slots, for members of the front that the score alone would not choose."""


class Adaptive:
    def decide(self, state: RunState, search: Search) -> list[Event]:
        if can_begin(state):
            for rule in (polish,) if search.polish else (polish, remedy, retire, _thin_out, _open, reveal):
                if events := rule(state, search):
                    return events
        return []

    def next_move(self, state: RunState, search: Search) -> list[Event]:
        if not _has_room(state, search):
            return []
        config = state.config
        dice = Random(f"{config.seed}/{search.problem}/{len(search.provenance)}/{len(search.lineages)}")
        prospects = Prospects(state, search, dice)
        lineages, names = _within_their_shares(state, search)
        if dealt := next((it for it in lineages if not it.begun), None):
            return [_begun(search, usual_option(search, dealt, config), config, prospects)]
        options, weights = _open_moves(state, search, lineages, names, dice)
        if (members := _front_members(search, options, names)) and dice.random() < _FRONT_SHARE:
            member = dice.choice(members)
            if own := [it for it in options if it.lineage.best is member]:
                return [_begun(search, dice.choice(own), config, prospects)]
            return [dealt_from(state, search, [member])]
        if option := prospects.move(options, may_sample=bool(weights)):
            return [_begun(search, option, config, prospects)]
        if not weights:
            return []
        return _replan(state, search) or [dealt_to(state, search, prospects.intent(weights))]

    def adjust(self, state: RunState, search: Search, before: Config) -> list[Event]:
        if events := leave_the_polish(state, search, before):
            return events
        ended = rebalance(state, search, before, has_slots=False)
        return [*ended, *deal_new_intents(state, search, before)] if search.epoch.attempts else ended

    def cohort(self, search: Search, config: Config) -> list[Lineage]:
        """The lineages that worked last."""
        return list(islice(reversed(search.epoch.active.values()), max(config.cohort.size, _FEWEST_READ)))


def _begun(search: Search, option: Option, config: Config, prospects: Prospects) -> AttemptBegun:
    name = option.lineage.intent_name
    intent = config.cohort.written.get(name or "")
    model, member = config.model_for("actor", intent), None
    if model.ensemble:
        weights = {Maker.of(name, intent, index): weight for index, weight in enumerate(model.members.values())}
        member = prospects.maker(weights, option.move).member
    return option.begun(search, is_reviewed_later=True, member=member)


def _front_members(search: Search, options: list[Option], intents: list[str]) -> list[Attempt]:
    """Those of this epoch that can be built on, apart from its best. Archived work stays hidden."""

    def is_open(member: Attempt) -> bool:
        lineage = search.lineages[member.position.lineage]
        return (lineage.id in search.live or lineage.is_outranked) and (member.intent or "") in ("", *intents)

    return list(filter(is_open, search.ranked(search.epoch.front.members)[1:])) if options and not search.polish else []


def _replan(state: RunState, search: Search) -> list[Event]:
    """Ask for more intents once each has had its samples, and a whole round of them has added nothing to the best."""
    epoch, number = search.epoch, len(intents_of(state, search))
    samples = epoch.samples.tally.attempts
    if state.config.cohort.intents != "auto" or not number or epoch.awaits_plan or epoch.is_planned_out:
        return []
    in_vain = samples - max((sample.number for sample in epoch.samples.best), default=0)
    if samples < 2 * number * (1 + epoch.replans) or in_vain < number or attempts_left(state) < 2 * number:
        return []
    reason = f"None of the last {count(in_vain, 'fresh sample')} is among the best, so the planner adds intents."
    return [Decided(problem=search.problem, decision=search.decision("replan", reason))]


def _has_room(state: RunState, search: Search) -> bool:
    """Spending may not outrun the readings, on which the controller acts."""
    size = state.config.cohort.size
    is_read = search.unread < state.config.controller.patience * size and not polish_awaits_reading(state, search)
    return len(search.running) < size and is_read and can_begin(state) and trials_left(state, search) > 0


def _open(state: RunState, search: Search) -> list[Event]:
    """An epoch opens with the deal by weight."""
    has_only_heirs = bool(search.inherited) and not search.provenance
    return [] if (search.live and not has_only_heirs) or search.epoch.attempts else fill(state, search)


def _thin_out(state: RunState, search: Search) -> list[Event]:
    """Drop the lineages that have nothing of their own, and the weakest of too many. Each category keeps its best."""
    idle = [lineage for lineage in search.live.values() if lineage.attempts and not lineage.busy]
    empty = [it for it in idle if not it.latest]
    copies = [it for it in idle if it.latest and len(it.attempts) == 1 and it.latest.id in search.copies]
    # If nothing else is left one copy stays, or an agent that always copies its start would never be told so.
    has_others = sum(bool(it.attempts) for it in search.live.values()) > len(empty) + len(copies)
    dropped = [*empty, *(copies if has_others else copies[1:])]
    if not dropped and len(idle) > _MOST_KEPT:
        ranked = {it.id: it for it in (*standings(search), *idle)}
        firsts: dict[str, Lineage] = {}
        for lineage in (it for it in ranked.values() if it.record):
            firsts.setdefault(search.approach_of(lineage), lineage)
        in_order = {it.id: it for it in (*firsts.values(), *ranked.values()) if not it.busy}
        dropped = list(in_order.values())[_MOST_KEPT:]
    return [Retired(problem=search.problem, lineages=tuple(it.id for it in dropped), outranked=True)] if dropped else []


def _within_their_shares(state: RunState, search: Search) -> tuple[list[Lineage], list[str]]:
    """The lineages and the intents that may have the free slot. A run with no intents has the one intent ""."""
    intents, size = intents_of(state, search), state.config.cohort.size
    if search.polish or not intents:
        return list(search.live.values()), [""]
    held = Counter(it.lineage.intent_name or "" for it in search.running.values() if it.lineage.id in search.live)
    names, is_owed = eligible(intents, size, held), bool(below_their_share(intents, size, held))
    # A leader outlives an intent that the user removes.
    return [
        it for it in search.live.values() if it.intent_name in names or not (is_owed or it.intent_name in intents)
    ], names


def _open_moves(
    state: RunState, search: Search, lineages: list[Lineage], names: list[str], dice: Random
) -> tuple[list[Option], dict[str, float]]:
    """What these lineages can do next, and the weights of those of these intents that can be sampled."""
    config, intents = state.config, intents_of(state, search)
    if search.polish:
        return [it for lineage in lineages for it in options_of(state, search, lineage)], {}
    if needs_plan(state, search) and not search.epoch.awaits_plan:
        return [], {}
    limit = config.cohort.attempts
    is_spent = any(lineage.begun >= limit for lineage in search.live.values())
    protected = leaders(search, config) if is_spent and not config.is_suite else set()
    able = [it for it in lineages if it.attempts and (it.begun < limit or it.id in protected)]
    options = [option for lineage in _shortlist(search, able, dice) for option in options_of(state, search, lineage)]
    # What an intent that sees the others makes is no fresh sample, so one lineage of it is enough.
    working = {lineage.intent_name or "" for lineage in able}
    sees = {name: intents[name].sees if name else config.cohort.sees for name in names}
    return options, {
        name: intents[name].weight if name else 1 for name in names if sees[name] == "nothing" or name not in working
    }


def _shortlist(search: Search, lineages: list[Lineage], dice: Random) -> list[Lineage]:
    """Of too many: the best, the idle ones, and others by lot, since one that is behind may be catching up."""
    if len(lineages) <= _MOST_WEIGHED:
        return lineages
    merit = search.task.merit
    best = heapq.nlargest(_MOST_WEIGHED // 2, lineages, key=lambda it: merit(it.best.score if it.best else None))
    idle = islice((it for it in lineages if not it.busy), _MOST_KEPT)
    return list({it.id: it for it in (*best, *idle, *dice.sample(lineages, _MOST_WEIGHED // 4))}.values())

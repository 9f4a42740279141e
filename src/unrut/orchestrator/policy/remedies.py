"""The controller's remedies for a collapse: reassign, restart and reveal. It takes the cheapest that fits."""

from collections.abc import Sequence

from unrut.core.config import Config, Every
from unrut.core.events import Decided, Event, Noted, Retired
from unrut.core.records import Reading
from unrut.core.state.lineage import Lineage
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.core.text import count
from unrut.orchestrator.policy.briefing import archive_best
from unrut.orchestrator.policy.budget import attempts_left
from unrut.orchestrator.policy.collapse import (
    concentrated,
    is_confirmed,
    is_surely_stuck,
    leaders,
    lone_rut,
    stalled,
    standings,
)
from unrut.orchestrator.policy.dealing import replace
from unrut.orchestrator.policy.pacing import trials_left

_RESTART_SHARE = 4 / 5
_DOUBT = (
    "Epoch {epoch} looks collapsed, but that rests on unsure pairs, so it is not restarted. "
    "With instrument.settle: true, a referee model decides all of those."
)


def restart(
    search: Search, why: str, *, ruts: Sequence[str] = (), evidence: dict[str, float] | None = None
) -> list[Event]:
    reason = f"{why} The epoch is archived, and new lineages start from the task alone."
    decision = search.decision("restart", reason, list(search.live), evidence)
    return [Decided(problem=search.problem, decision=decision, ruts=tuple(ruts))]


def leave_the_polish(state: RunState, search: Search, before: Config) -> list[Event]:
    """If the user has given the run enough for another epoch."""
    config = state.config
    may_restart = config.controller.restart != "never" and funds(state, search, config.cohort.size)
    if search.polish and config != before and may_restart:
        return restart(search, "There is budget to search again, so the polish is over.")
    return []


def remedy(state: RunState, search: Search) -> list[Event]:
    config = state.config
    when = config.controller.restart
    if isinstance(when, Every):
        return _restart_on_schedule(state, search, when.every)
    if when == "never":
        return []
    reading = concentrated(search, config)
    if reading and is_confirmed(reading, config):
        return _remedy_collapse(state, search, reading) if stalled(search, config) else []
    doubt = _DOUBT.format(epoch=search.epoch.number) if reading and stalled(search, config) else None
    return _remedy_lone_collapse(state, search) or (_note(state, doubt) if doubt else [])


def _restart_on_schedule(state: RunState, search: Search, every: int) -> list[Event]:
    size = state.config.cohort.size
    if search.epoch.attempts < every * size or not funds(state, search, size, each=every):
        return []
    return restart(search, f"The epoch has had its {count(every, 'attempt')} per lineage.")


def _remedy_collapse(state: RunState, search: Search, reading: Reading) -> list[Event]:
    config = state.config
    rut = reading.leading
    evidence = {
        "concentration": reading.concentration or 0,
        "threshold": config.controller.concentration,
        "planned": reading.planned,
        "top_share": reading.top_share,
        "attempts_without_gain": search.epoch.stale,
    }
    why = (
        f'{reading.counts[rut]:,} of {reading.n:,} lineages are in "{rut}" '
        f"(concentration {reading.concentration:.2f}), with no gain in {count(search.epoch.stale, 'attempt')}"
    )
    if config.controller.reassign and reading.top_share < _RESTART_SHARE and not search.epoch.reassigned:
        lone = _collapsed_alone(state, search)
        if ended := list(dict.fromkeys([*_followers(state, search, rut), *lone])):
            events = _reassign(state, search, ended, f"{why}.", [rut, *lone.values()], evidence)
            return events or _unfunded(state, search)
    if not funds(state, search, config.cohort.size):
        return _unfunded(state, search)
    again = ", even after a reassignment" if search.epoch.reassigned else ""
    return restart(search, f"{why}{again}.", ruts=[rut], evidence=evidence)


def _remedy_lone_collapse(state: RunState, search: Search) -> list[Event]:
    config = state.config
    if not (lone := _collapsed_alone(state, search)):
        return []
    stuck = ", ".join(f'{name} in "{rut}"' for name, rut in lone.items())
    why = f"No gain and no change of approach in {config.controller.lineage_patience} attempts: {stuck}."
    ruts = list(lone.values())
    if config.has_one_lineage:
        if not all(is_surely_stuck(search, search.live[name], config) for name in lone):
            return _note(state, _DOUBT.format(epoch=search.epoch.number))
        return restart(search, why, ruts=ruts) if funds(state, search, 1) else _unfunded(state, search)
    return _reassign(state, search, list(lone), why, ruts) if config.controller.reassign else []


def _collapsed_alone(state: RunState, search: Search) -> dict[str, str]:
    ruts = {name: rut for name, it in search.live.items() if (rut := lone_rut(search, it, state.config))}
    protected = leaders(search, state.config) if ruts else set()
    return {name: rut for name, rut in ruts.items() if name not in protected}


def _followers(state: RunState, search: Search, rut: str) -> list[str]:
    """The lineages in a category, apart from its best one and any leader."""
    members = [name for name, lineage in search.live.items() if search.present_category(lineage) == rut]
    best = [lineage.id for lineage in standings(search) if lineage.id in members][:1]
    staying = leaders(search, state.config).union(best or members[:1])
    return [name for name in members if name not in staying]


def _reassign(
    state: RunState,
    search: Search,
    ended: list[str],
    why: str,
    ruts: list[str],
    evidence: dict[str, float] | None = None,
) -> list[Event]:
    if not funds(state, search, len(ended)):
        return []
    dealt = replace(state, search, ended)
    names = dict.fromkeys(slot.intent_name for slot in dealt.slots if slot.intent_name)
    where = f" on {', '.join(names)}" if names else ""
    reason = f"{why} Archived {count(len(ended), 'lineage')}, to start afresh{where}."
    decision = search.decision("reassign", reason, ended, evidence)
    return [
        Decided(problem=search.problem, decision=decision, cohort_collapsed=bool(evidence), ruts=tuple(ruts)),
        dealt,
    ]


def funds(state: RunState, search: Search, lineages: int, *, each: int | None = None) -> bool:
    """Whether new lineages can make `patience` attempts each before the polish begins."""
    controller = state.config.controller
    needed = lineages * min(controller.patience, each or controller.patience)
    return min(attempts_left(state, keeping=controller.polish), trials_left(state, search)) >= needed


def _unfunded(state: RunState, search: Search) -> list[Event]:
    return _note(state, f"Epoch {search.epoch.number} has collapsed, but the budget cannot fund a fresh start.")


def _note(state: RunState, message: str) -> list[Event]:
    return [] if message in state.notes else [Noted(message=message)]


def retire(state: RunState, search: Search) -> list[Event]:
    if state.config.is_suite:  # There a lineage's limit is the problem's.
        return []
    limit = state.config.cohort.attempts
    spent = [name for name, lineage in search.live.items() if len(lineage.attempts) >= limit and not lineage.busy]
    protected = leaders(search, state.config) if spent else set()
    retired = tuple(name for name in spent if name not in protected)
    return [Retired(problem=search.problem, lineages=retired)] if retired else []


def reveal(state: RunState, search: Search) -> list[Event]:
    after = state.config.controller.reveal_after
    if after == "never":
        return []
    for lineage in search.live.values():
        if lineage.awaits_reveal and (why := _why_reveal(search, lineage, after)):
            shown = tuple(attempt.id for attempt in archive_best(search))
            reason = f"{why} It is shown the archive's best of {count(len(shown), 'approach', 'approaches')}."
            decision = search.decision("reveal", reason, [lineage.id], {"attempts": len(lineage.attempts)})
            return [Decided(problem=search.problem, decision=decision, shown=shown)]
    return []


def _why_reveal(search: Search, lineage: Lineage, after: int) -> str | None:
    made = len(lineage.attempts)
    if made < after:
        return None
    for attempt in search.ranked(lineage.attempts):
        category = search.category_of.get(attempt.id)
        if category and category not in search.ruts:
            return f'After {count(made, "attempt")}, {lineage.id} holds a valid result of its own, in "{category}".'
    if made >= 2 * after and (category := search.present_category(lineage)) in search.ruts:
        return f'After {count(made, "attempt")}, {lineage.id} is back in the archived rut "{category}".'
    return None

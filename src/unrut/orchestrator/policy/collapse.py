"""The controller's evidence: whether a cohort or a lineage has collapsed, and who leads."""

from collections import Counter

from unrut.core.config import Config
from unrut.core.records import Reading
from unrut.core.state.lineage import Lineage
from unrut.core.state.search import Search
from unrut.metrics.concentration import concentration


def planned_concentration(search: Search, cohort: list[Lineage], config: Config) -> float:
    """The concentration that the deal itself implies. Lineages that see the best are expected to join the largest."""
    if search.polish:
        return 1.0
    dealt = [(lineage.intent_name, lineage.intent) for lineage in cohort if lineage.intent]
    # The adaptive policy may choose one of several intents for a whole cohort, and then means it.
    if len(search.dealt if config.controller.policy == "adaptive" else {name for name, _ in dealt}) < 2 or not dealt:
        return 0.0
    own = Counter(name for name, intent in dealt if intent.sees != "best")
    largest, *rest = sorted(own.values(), reverse=True) or [0]
    return concentration([largest + len(dealt) - own.total(), *rest]) or 0.0


def concentrated(search: Search, config: Config) -> Reading | None:
    """The present reading, if it is above both the threshold and what was planned."""
    reading = search.reading
    if reading and (reading.concentration or 0) > max(config.controller.concentration, reading.planned):
        return reading
    return None


def is_confirmed(reading: Reading, config: Config) -> bool:
    """Whether it would be concentrated even if every pair that is unsure were different."""
    return reading.least_concentration > max(config.controller.concentration, reading.planned)


def stalled(search: Search, config: Config) -> bool:
    """The adaptive policy stakes much on one climb, so there a stall must also be twice as long as that climb."""
    epoch = search.epoch
    climb = epoch.climb if config.controller.policy == "adaptive" else 0
    return epoch.stale >= max(2 * climb, config.controller.patience * config.cohort.size)


def lone_rut(search: Search, lineage: Lineage, config: Config) -> str | None:
    """The one category in which a lineage has stayed, without improving, for all of its patience."""
    patience = config.controller.lineage_patience
    if patience == "never" or lineage.stale < patience:
        return None
    recent = (attempt for attempt in lineage.attempts[-patience:] if attempt.artifact is not None)
    visited = {search.category_of.get(attempt.id) for attempt in recent}
    return visited.pop() if len(visited) == 1 else None


def is_surely_stuck(search: Search, lineage: Lineage, config: Config) -> bool:
    """Whether a lone rut rests on no guess."""
    patience = config.controller.lineage_patience
    return patience != "never" and search.taxonomy.unsure.isdisjoint(it.id for it in lineage.attempts[-patience:])


def standings(search: Search) -> list[Lineage]:
    """The live lineages that have a valid attempt, best first. The starting program is nobody's merit."""
    merits = {lineage.id: search.task.merit(lineage.record.score) for lineage in search.live.values() if lineage.record}
    return [search.live[name] for name in sorted(merits, key=lambda name: -merits[name])]


def leaders(search: Search, config: Config) -> set[str]:
    """The lineages that only a restart ends: the top share of the cohort, at most one per category."""
    share, size = config.controller.leaders, config.cohort.size
    if not share or config.has_one_lineage:
        return set()
    by_category: dict[str, str] = {}
    for lineage in standings(search)[: max(1, int(share * size))]:
        category = search.category_of.get(lineage.record.id) if lineage.record else None
        by_category.setdefault(category or lineage.id, lineage.id)
    return set(by_category.values())

"""What a lineage may see of the others. Archived work is in no answer here unless it was revealed to that lineage."""

from unrut.core.config.method import Sight
from unrut.core.records import Attempt
from unrut.core.search import Lineage, Search

MOST_SHOWN = 5
"""Categories in a reveal or a portfolio, so that a brief stays bounded."""


def archive_best(search: Search) -> list[Attempt]:
    """What a reveal shows: the best archived attempt of each of the best categories."""
    archived = (attempt for attempt in search.attempts if attempt.position.lineage not in search.live)
    return search.best_per_category(archived)[:MOST_SHOWN]


def contenders(search: Search) -> dict[str, Attempt]:
    """In the polish, the best attempt of each line that is still in the race, best first."""
    line_of = {lineage.best.id: lineage.line for lineage in search.live.values() if lineage.best and lineage.line}
    best: dict[str, Attempt] = {}
    for attempt in search.ranked(search.by_id[name] for name in line_of):
        best.setdefault(line_of[attempt.id], attempt)
    return best


def visible_to(search: Search, lineage: Lineage, usually: Sight) -> list[Attempt]:
    """The attempts of other lineages that belong in this one's next brief, best first.

    A lineage with no intent sees what the cohort `usually` does.
    """
    seen = [search.by_id[name] for name in lineage.revealed]
    sees = lineage.intent.sees if lineage.intent else usually
    if lineage.line:
        seen += contenders(search).values()
    elif sees == "best":
        seen += search.ranked(other.best for other in search.live.values() if other.best)[:1]
    elif sees == "portfolio":
        live = (attempt for other in search.live.values() for attempt in other.attempts)
        seen += search.best_per_category(live)[:MOST_SHOWN]
    others = {it.id: it for it in seen if it.position.lineage != lineage.id and it is not lineage.start}
    return search.ranked(others.values())

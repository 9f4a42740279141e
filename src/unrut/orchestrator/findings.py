"""What a user should hear about a search, beyond its figures."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from unrut.core.records import Attempt, Verdict
from unrut.core.search import Search

_FEWEST_ATTEMPTS = 4
_MOSTLY = 0.75


def ignored_intents(search: Search) -> Iterator[str]:
    """Intents that lead to one category cannot all have been followed. What follows a reveal is no evidence."""
    made: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for lineage in search.lineages.values():
        if lineage.intent and lineage.intent_name and lineage.intent.sees == "nothing":
            own = lineage.attempts[: lineage.revealed_after]
            made[lineage.intent_name].update(filter(None, (search.category_of.get(it.id) for it in own)))
    leading: defaultdict[str, list[str]] = defaultdict(list)
    for intent, counts in made.items():
        for category, number in counts.most_common(1):
            if counts.total() >= _FEWEST_ATTEMPTS and number >= _MOSTLY * counts.total():
                leading[category].append(intent)
    for category, intents in leading.items():
        if len(intents) > 1:
            names = ", ".join(f'"{name}"' for name in sorted(intents))
            yield (
                f'The intents {names} all lead to "{category}". The agents follow at most one of them, or '
                "the briefs say the same. Make them more concrete."
            )


def unrepeated(winner: Attempt, again: Verdict, min_gain: float) -> Iterator[str]:
    """A best score that was luck is the likeliest of all to be reported."""
    if again.score is None or not math.isclose(again.score, winner.score or 0, rel_tol=max(min_gain, 1e-9)):
        second = f"failed ({again.status})" if again.score is None else f"scored {again.score:.6g}"
        yield (
            f"The best score did not repeat: {winner.id} scored {winner.score:.6g}, and {second} when it was evaluated "
            "again. Average over more runs in the evaluator, and raise controller.min_gain."
        )

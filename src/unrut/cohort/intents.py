"""Dealing a cohort's slots to intents."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from fractions import Fraction

from unrut.core.config import Intent

_FLOOR = 0.25


def deal(
    intents: Mapping[str, Intent], size: int, *, held: Counter[str], dealt: Counter[str], last_deal: Collection[str]
) -> list[str]:
    """The intents for the slots of a cohort of `size` that are not `held`.

    Intents that the last deal passed over come first. The rest go by largest remainder, and a tie goes to the
    intent that has been `dealt` least.
    """
    weights, counts = _weights(intents), held.copy()
    total = sum(weights.values())
    chosen: list[str] = []
    for _ in range(size - held.total()):
        names = _eligible(intents, size, counts)
        if waiting := [name for name in names if last_deal and name not in last_deal and not counts[name]]:
            name = min(waiting, key=lambda name: dealt[name] / weights[name])
        else:
            name = max(names, key=lambda name: (size * weights[name] / total - counts[name], -dealt[name]))
        counts[name] += 1
        chosen.append(name)
    return chosen


def least_used(intents: Mapping[str, Intent], size: int, *, held: Counter[str], dealt: Counter[str]) -> list[str]:
    """The intents for the slots that a reassignment has freed: each time the one dealt least for its weight."""
    weights, added = _weights(intents), Counter[str]()
    chosen: list[str] = []
    for _ in range(size - held.total()):
        name = min(_eligible(intents, size, held + added), key=lambda name: (dealt[name] + added[name]) / weights[name])
        added[name] += 1
        chosen.append(name)
    return chosen


def adapted(intents: Mapping[str, Intent], merits: Mapping[str, float]) -> dict[str, Intent]:
    """Weights by results: the intent with the best merit keeps all of its own, and the worst a quarter.

    Ranks stand in for scores, whose scale is unknown. An intent that has no merit yet has not had its chance.
    """
    ranks = sorted(set(merits.values()))

    def kept(name: str) -> float:
        if name not in merits or len(ranks) < 2:
            return 1
        return _FLOOR + (1 - _FLOOR) * ranks.index(merits[name]) / (len(ranks) - 1)

    return {name: intent.model_copy(update={"weight": intent.weight * kept(name)}) for name, intent in intents.items()}


def _eligible(intents: Mapping[str, Intent], size: int, counts: Counter[str]) -> list[str]:
    """Those below their least share, or else those below their greatest. Rounding can leave none, and then all are."""
    names = [name for name, intent in intents.items() if intent.weight]
    short = [name for name in names if counts[name] < round(intents[name].min_share * size, 9)]
    room = [name for name in names if counts[name] < max(1, math.floor(round(intents[name].max_share * size, 9)))]
    return short or room or names


def _weights(intents: Mapping[str, Intent]) -> dict[str, Fraction]:
    # Exact arithmetic, so that 0.1 and 0.3 tie exactly where 1 and 3 do.
    return {name: Fraction(str(intent.weight)) for name, intent in intents.items() if intent.weight}

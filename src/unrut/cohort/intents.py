"""Dealing a cohort's slots to intents."""

from collections import Counter
from collections.abc import Collection, Mapping
from fractions import Fraction

from unrut.core.config import Intent


def deal(
    intents: Mapping[str, Intent], size: int, *, held: Counter[str], dealt: Counter[str], last_deal: Collection[str]
) -> list[str]:
    """The intents for the slots of a cohort of `size` that are not `held`.

    Intents that the last deal passed over come first. The rest go by largest remainder, and a tie goes to the
    intent that has been `dealt` least.
    """
    weights = _weights(intents)
    total = sum(weights.values())
    owed = {name: size * weight / total - held[name] for name, weight in weights.items()}
    passed_over = [name for name in weights if last_deal and name not in last_deal]
    waiting = iter(sorted(passed_over, key=lambda name: dealt[name] / weights[name]))
    chosen: list[str] = []
    for _ in range(size - held.total()):
        name = next(waiting, None) or max(owed, key=lambda name: (owed[name], -dealt[name]))
        owed[name] -= 1
        chosen.append(name)
    return chosen


def least_used(intents: Mapping[str, Intent], slots: int, *, dealt: Counter[str]) -> list[str]:
    """The intents for `slots` reassigned lineages: each time the one dealt least for its weight."""
    weights = _weights(intents)
    used = dealt.copy()
    chosen: list[str] = []
    for _ in range(slots):
        name = min(weights, key=lambda name: used[name] / weights[name])
        used[name] += 1
        chosen.append(name)
    return chosen


def _weights(intents: Mapping[str, Intent]) -> dict[str, Fraction]:
    # Exact arithmetic, so that 0.1 and 0.3 tie exactly where 1 and 3 do.
    return {name: Fraction(str(intent.weight)) for name, intent in intents.items() if intent.weight}

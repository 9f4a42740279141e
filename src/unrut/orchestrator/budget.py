"""How much of its budget a run has spent, and how much work the rest will buy."""

import math

from unrut.core.config import Config
from unrut.core.state import RunState

_CALLS_TO_JUDGE = 3


def calls_to_score(config: Config) -> float:
    """A guess at the calls that it takes to make and score one attempt, without its review."""
    is_stepwise = config.actor.kind == "react" or config.evaluator.kind == "environment"
    return max(1, config.actor.steps / 2 * is_stepwise) + _CALLS_TO_JUDGE * bool(config.judges)


def spent(state: RunState) -> dict[str, float]:
    """In each of the budget's units. An attempt counts from the moment that it begins."""
    return {
        "attempts": state.finished + len(state.unfinished),
        "calls": state.usage.calls,
        "tokens": state.usage.tokens,
        "usd": state.usage.usd or 0.0,
        "minutes": state.elapsed / 60,
    }


def share_spent(state: RunState) -> float:
    """The share of the limit that is closest to being reached."""
    used = spent(state)
    return max(used[unit] / limit for unit, limit in state.config.budget.limits.items())


def attempts_left(state: RunState, *, keeping: float = 0) -> float:
    """How many more attempts can begin, at their average cost so far, `keeping` a share of the budget unspent."""
    used = spent(state)
    left = math.inf
    for unit, limit in state.config.budget.limits.items():
        room = round(limit * (1 - keeping) - used[unit], 9)
        if unit == "attempts":
            left = min(left, room)
        elif state.finished and used[unit]:
            left = min(left, room * state.finished / used[unit])
    return max(left, 0)


def can_begin(state: RunState) -> bool:
    limit = state.config.budget.attempts
    return limit is None or spent(state)["attempts"] < limit


def spent_reason(unit: str, limit: float) -> str:
    amount = f"${limit:,g}" if unit == "usd" else f"{limit:,.10g} {unit}"
    return f"The budget of {amount} is spent."

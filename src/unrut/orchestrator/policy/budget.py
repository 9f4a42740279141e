"""How much of its budget a run has spent, and how much work the rest will buy."""

import math
from collections.abc import Sequence
from itertools import accumulate

from unrut.core.config import Config
from unrut.core.noise import FEWEST_UNDER_NOISE
from unrut.core.state.run import RunState

_CALLS_TO_JUDGE = 3
_SHORTEST_RACE, _LONGEST_RACE = 60, 200
_OTHERS_HELD_OUT = 3
_NEARLY_ALL = 0.9
_MOST_KEPT = 0.3
"""The share of a budget that may be kept back for the race and the holdout."""


def calls_to_score(config: Config) -> float:
    """A guess at the calls that it takes to make and score one attempt, without its review."""
    is_stepwise = config.actor.kind == "react" or config.evaluator.kind == "environment"
    return max(1, config.actor.steps / 2 * is_stepwise) + _CALLS_TO_JUDGE * bool(config.judges)


def spent(state: RunState) -> dict[str, float]:
    """In each of the budget's units. An attempt counts from the moment that it begins."""
    return {"attempts": state.finished + len(state.unfinished), **state.usage.by_unit, "minutes": state.elapsed / 60}


def binding_unit(state: RunState) -> str:
    """That of the limit which is closest to being reached."""
    used, limits = spent(state), state.config.budget.limits
    return max(limits, key=lambda unit: used[unit] / limits[unit])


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
    return (limit is None or spent(state)["attempts"] < limit) and not short_of(state)


def short_of(state: RunState) -> str | None:
    """Under an evaluator that reports usage: why one more attempt could be made, but not evaluated."""
    most, limits = state.evaluations.prices["evaluator"].most, state.config.budget.limits
    for unit in (unit for unit, amount in most.items() if amount and unit in limits):
        used = state.usage.by_unit[unit]
        reply = (used - state.evaluations.usage.by_unit[unit]) / max(1, state.finished)
        needed = (len(state.unfinished) + 1) * (reply + most[unit]) + kept_for_closing(state)[unit]
        if used + needed > limits[unit]:
            return short_reason(state, unit, "attempt", needed)
    return None


def kept_for_closing(state: RunState) -> dict[str, float]:
    """In each unit, what the evaluations at the end of the run will take."""
    config, limits = state.config, state.config.budget.limits
    is_raced = state.evaluations.is_noisy and config.evaluator.repeats != 1
    number = (race_evaluations(state) if is_raced else config.controller.recheck) + holdout_evaluations(state)
    most = state.evaluations.prices["evaluator"].most
    return {unit: min(number * amount, _MOST_KEPT * limits.get(unit, 0)) for unit, amount in most.items()}


def race_evaluations(state: RunState) -> int:
    return min(max(state.finished, _SHORTEST_RACE), _LONGEST_RACE)


def holdout_evaluations(state: RunState) -> int:
    return 2 * holdout_repeats(state) + _OTHERS_HELD_OUT if state.config.evaluator.holdout else 0


def holdout_repeats(state: RunState) -> int:
    """For the winner and for the starting program."""
    repeats = state.config.evaluator.repeats
    return (FEWEST_UNDER_NOISE if state.evaluations.is_noisy else 1) if repeats == "auto" else repeats


def affordable_evaluations(state: RunState) -> float:
    """If each is as dear as the dearest so far. The last one must still find room for its reservation."""
    used, limits, prices = spent(state), state.config.budget.limits, state.evaluations.prices["evaluator"]
    dearest = prices.dearest.by_unit if prices.dearest else {}
    units = (unit for unit, amount in dearest.items() if amount and unit in limits)
    return min(((limits[it] - used[it] - prices.most[it]) // dearest[it] + 1 for it in units), default=math.inf)


def can_finish(state: RunState, jobs: Sequence[str]) -> int:
    """How many of these attempts, from the first on, the budget is likely to see through. It is at least one."""
    limits, used = state.config.budget.limits, state.usage.by_unit
    number = len(jobs)
    for unit in used.keys() & limits.keys():
        so_far = [state.costs[job].by_unit[unit] if job in state.costs else 0 for job in jobs]
        call = used[unit] / used["calls"] if used["calls"] else float(unit == "calls")
        whole = (
            (used[unit] - sum(so_far)) / state.finished if state.finished else 2 * calls_to_score(state.config) * call
        )
        needs = accumulate(max(call, whole - it) for it in so_far)
        number = min(number, sum(need <= limits[unit] - used[unit] for need in needs))
    return max(1, number)


def budget_name(unit: str, limit: float) -> str:
    """The words with which a run that this limit has ended says so."""
    return f"The budget of {_amount(unit, limit)} "


def spent_reason(unit: str, limit: float) -> str:
    return f"{budget_name(unit, limit)}is spent."


def short_reason(state: RunState, unit: str, work: str, cost: float) -> str:
    """Why a run ends whose next piece of `work` could have this `cost`."""
    limit, used = state.config.budget.limits[unit], spent(state)[unit]
    if used >= limit:
        return spent_reason(unit, limit)
    if used >= _NEARLY_ALL * limit:
        return f"{spent_reason(unit, limit)} What is left cannot cover another {work}."
    left, cost = (float(f"{it:.3g}") for it in (limit - used, cost))
    return (
        f"{budget_name(unit, limit)}cannot cover another {work}. It has {_amount(unit, left)} left, "
        f"and the next {work} could take {_amount(unit, cost)}."
    )


def _amount(unit: str, amount: float) -> str:
    return f"${amount:,g}" if unit == "usd" else f"{amount:,.10g} {unit}"

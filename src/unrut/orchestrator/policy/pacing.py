"""Who may go on: a lineage, a suite's problem, and the run."""

from unrut.core.events import RunEnded
from unrut.core.state.lineage import Lineage
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.core.text import count
from unrut.orchestrator.policy.budget import short_of, spent_reason

STOPPED_BY_USER = "The user asked the run to stop."
_FEWEST_UNUSABLE = 8
_FEWEST_PROBLEMS = 3
_SMALL_COHORT = 16


def ending(state: RunState) -> RunEnded | None:
    """Why the run is over, if its results so far say that it is."""
    config = state.config
    if config.is_suite:
        if len(state.searches) == state.started.problems and not state.open:
            return RunEnded(state="finished", reason="Every problem is solved or has had its trials.")
    elif solved := next((search for search in state.searches.values() if search.is_solved), None):
        return RunEnded(state="finished", reason=f"The target of {solved.task.target:g} is reached.")
    attempts, minutes = config.budget.attempts, config.budget.minutes
    out_of_attempts = attempts is not None and state.finished >= attempts
    streak = state.unusable >= max(_FEWEST_UNUSABLE, 2 * config.cohort.size) and _is_widespread(state)
    none_usable = state.unusable == state.finished
    # In a suite a streak may be one problem's, and that problem's trials put an end to it.
    if (none_usable and (streak or out_of_attempts)) or (streak and not config.is_suite):
        why = state.latest.verdict.feedback if state.latest else ""
        reason = f"The last {count(state.unusable, 'attempt')} gave nothing to evaluate. The last one: {why}"
        return RunEnded(state="failed" if none_usable else "finished", reason=reason)
    if attempts and out_of_attempts:
        return RunEnded(state="finished", reason=spent_reason("attempts", attempts))
    if not state.unfinished and (short := short_of(state)):
        return RunEnded(state="finished", reason=short)
    if minutes and state.elapsed >= 60 * minutes:
        return RunEnded(state="finished", reason=spent_reason("minutes", minutes))
    return None


def _is_widespread(state: RunState) -> bool:
    """One lineage or problem whose prompts are turned down at once can make a streak while the others work."""
    if state.config.is_suite:
        return len({problem for problem, _ in state.unusable_from}) >= min(_FEWEST_PROBLEMS, state.started.problems)
    return len(state.unusable_from) > state.config.cohort.size / 2


def is_closed(state: RunState, search: Search) -> bool:
    """Whether a suite's problem needs no more work."""
    if not state.config.is_suite:
        return False
    if state.config.controller.policy == "adaptive":  # A lineage's unused trials go to new ones.
        return search.is_solved or (trials_left(state, search) <= 0 and not any(it.busy for it in search.live.values()))
    goes_on = any(it.busy or _has_trials(state, search, it) for it in search.live.values())
    return search.is_solved or (not goes_on and (bool(search.live) or trials_left(state, search) <= 0))


def may_begin(state: RunState, search: Search, lineage: Lineage) -> bool:
    return not lineage.busy and not awaits_reading(state, lineage) and _has_trials(state, search, lineage)


def awaits_reading(state: RunState, lineage: Lineage) -> bool:
    """Whether a lineage must pause for a reading: spending may not outrun the controller, nor a reveal come late."""
    controller = state.config.controller
    after = controller.reveal_after
    reveal_is_near = lineage.awaits_reveal and after != "never" and len(lineage.attempts) in (after, 2 * after)
    # In a large cohort some reveal is always near, and readings would follow each other without a break.
    is_worth_it = reveal_is_near and state.config.cohort.size <= _SMALL_COHORT
    return lineage.unread >= (1 if is_worth_it else controller.patience)


def trials_left(state: RunState, search: Search) -> float:
    config = state.config
    return config.cohort.size * config.trials - len(search.attempts) - sum(it.busy for it in search.live.values())


def _has_trials(state: RunState, search: Search, lineage: Lineage) -> bool:
    return len(lineage.attempts) < state.config.trials and trials_left(state, search) > 0

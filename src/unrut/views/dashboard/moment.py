"""One moment of a run. Everything on the page is drawn from one of these, so no two parts of it can disagree."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from statistics import mode
from typing import Self

from unrut.archive.hindsight import Progress, last_reading
from unrut.archive.standing import REMEDIES, Standing, standing_of, standing_of_search
from unrut.core.records import Attempt
from unrut.core.scores import digits_for
from unrut.core.state.rewinding import rewound
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.orchestrator.policy.budget import share_spent
from unrut.views import words
from unrut.views.dashboard.following import Follower
from unrut.views.dashboard.history import History, Json

_SCORES_TOLD_APART = 12
_OF_A_READING = {"after", "n", "concentration", "concentration_low", "concentration_high", "effective_approaches"}


@dataclass(frozen=True)
class Moment:
    follower: Follower
    history: History | None
    """None for a suite as a whole, and until the starting program has been scored."""
    state: RunState
    """As it stood then, with no other search than that of `history`."""
    is_present: bool

    @classmethod
    def of(cls, follower: Follower, problem: str, at: int | None) -> Self:
        """After `at` attempts, or now."""
        state = follower.state
        if not problem and "" not in follower.histories:
            return cls(follower, None, state, is_present=True)
        history = follower.history(problem)
        if at is not None and at < len(history.marks):
            return cls(follower, history, rewound(state, history.search, history.marks[max(0, at)]), is_present=False)
        state = copy(state)
        state.searches = {history.search.problem: history.search}
        return cls(follower, history, state, is_present=True)

    @property
    def search(self) -> Search:
        (search,) = self.state.searches.values()
        return search

    @cached_property
    def portfolio(self) -> list[Attempt]:
        return self.search.portfolio()

    @property
    def standing(self) -> Standing:
        has_ended = self.is_present and self.follower.state_name != "running"
        if not self.history:
            return standing_of(self.state, is_over=has_ended)
        is_closed = self.is_present and self.search.problem not in self.state.open
        return standing_of_search(self.search, self.state.config, is_over=has_ended or is_closed)

    def row(self, attempt: Attempt) -> Json:
        """An attempt as tables show it."""
        search = self.search
        return {
            "id": attempt.id,
            "score": attempt.score,
            "intent": attempt.intent,
            "epoch": attempt.position.epoch,
            "category": search.category_of.get(attempt.id),
            "holdout": search.holdout_of(attempt),
            "interval": search.interval if attempt is search.best else None,
        }


def about(moment: Moment) -> Json:
    """What is so at every moment."""
    follower, history = moment.follower, moment.history
    state = follower.state
    return {
        "state": follower.state_name,
        "model": state.config.model.name,
        "task": history.search.task.prompt if history else state.config.task.prompt,
        "direction": state.config.task.direction,
        "is_suite": state.config.is_suite,
        "problem": history and history.search.problem,
        "problems": [(name, name in state.open, it.is_solved) for name, it in state.searches.items() if name],
        "attempts": len(history.search.attempts) if history else None,
        "scoring": state.evaluations.scoring - state.evaluations.awaits_rescoring,
    }


def header(moment: Moment) -> Json:
    state, standing, follower = moment.state, moment.standing, moment.follower
    waits = follower.waits if moment.is_present else []
    is_broken = moment.is_present and (follower.state_name in ("failed", "crashed") or (waits and state.calls.troubled))
    return {
        "tone": "bad" if is_broken else "warn" if waits else standing.tone,
        "verdict": standing.headline,
        "findings": list(standing.findings.items()),
        "waits": waits,
        "is_present": moment.is_present,
        "reason": state.ended and state.ended.reason,
        "time": words.duration(state.elapsed),
        "budget": min(1, share_spent(state)),
        "spend": words.spend(state.finished, state.usage),
        "under_way": 0 if state.ended else len(state.unfinished),
        "notes": state.notes,
        "changes": [it for it in follower.changes if it[0] <= state.finished],
        **(_of_the_search(moment) if moment.history else {}),
    }


def _of_the_search(moment: Moment) -> Json:
    search, config = moment.search, moment.state.config
    best, reading = search.best, last_reading(search.readings, search.decisions)
    records = Progress.of(search, config.controller.min_gain).scores[-_SCORES_TOLD_APART:]
    remedy = next((it for it in reversed(search.decisions) if it.kind in REMEDIES), None)
    return {
        "at": len(search.attempts),
        "readings": len(search.readings),
        "digits": digits_for([*records, *(it.score for it in moment.portfolio[:_SCORES_TOLD_APART])]),
        "best": best and moment.row(best) | {"judged": best.verdict.judged, "gap": _gap(search, best)},
        "failure": _typical_failure(search),
        "start": search.baseline and search.baseline.score,
        "reading": reading and reading.model_dump(include=_OF_A_READING),
        "threshold": config.controller.concentration,
        "remedy": remedy and {"kind": remedy.kind, "after": remedy.after},
    }


def _typical_failure(search: Search) -> str | None:
    """The latest attempt that failed as most do, if most do."""
    failed = [it for it in search.attempts if it.score is None]
    if 2 * len(failed) <= len(search.attempts):
        return None
    status = mode(it.verdict.status for it in failed)
    return next(it.id for it in reversed(failed) if it.verdict.status == status)


def _gap(search: Search, best: Attempt) -> str | None:
    holdout = search.holdout_of(best)
    return None if holdout is None or best.score is None else words.gap(holdout, best.score)

"""Telling a broken evaluator from a streak of bad candidates, before more of those are paid for."""

from contextlib import suppress
from itertools import cycle, islice

from unrut.cohort.ledger import Denied
from unrut.core.errors import UnrutError
from unrut.core.records import Attempt
from unrut.core.text import clip
from unrut.orchestrator.dispatch import Dispatcher
from unrut.orchestrator.jobs import evaluate_again

_FIRST_CHECK, _RAREST_CHECK = 5, 40
"""Failures in a row at which the evaluator is checked. Each time that it passes, it takes twice as many."""
_TRIES = 3
"""One failure alone may be bad luck."""


class EvaluatorWatch:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.is_checking = False
        self._dispatcher, self._state = dispatcher, dispatcher.state
        self._patience = _FIRST_CHECK
        self._excused = 0
        """The part of the present streak that came before the last check."""

    def begins_a_check(self) -> bool:
        """Whether one is due. The caller then carries it out."""
        failing = self._state.evaluations.failing
        if failing < self._excused:
            self._excused = 0
        is_due = failing >= self._excused + self._patience and self._state.config.evaluator.kind != "judge"
        self.is_checking = is_due and bool(self._known_good())
        return self.is_checking

    async def check(self) -> None:
        """Raises `UnrutError` if the evaluator fails on what it has scored before."""
        with suppress(Denied):
            for attempt in islice(cycle(self._known_good()), _TRIES):
                if (verdict := await evaluate_again(attempt, self._dispatcher)).score is not None:
                    break
            else:
                raise UnrutError(
                    f"The evaluator seems broken. After {self._state.evaluations.failing} attempts in a row without a "
                    f"score, it also fails on {attempt.id}, which it has scored before. Mend it, then score those "
                    f"attempts again and go on with `unrut resume --rescore`.\n{clip(verdict.feedback, 1_000)}"
                )
        self._excused, self._patience = self._state.evaluations.failing, min(2 * self._patience, _RAREST_CHECK)
        self.is_checking = False

    def _known_good(self) -> list[Attempt]:
        """The best few of the latest problem that has any."""
        search = next((it for it in reversed(self._state.searches.values()) if it.best), None)
        return search.ranked(search.by_id.values())[:_TRIES] if search else []

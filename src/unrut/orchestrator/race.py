"""The final race. Under a noisy evaluator the best score of a search is partly luck, so the top few are measured again.

The field is halved round by round. Then the winner is measured once more, since the measurements that chose it flatter
it too, and only these last ones give its score and its interval.
"""

import math
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

from unrut.cohort.context import AttemptContext
from unrut.cohort.ledger import Denied
from unrut.cohort.measuring import as_told
from unrut.core.events import Noted, Raced
from unrut.core.noise import FEWEST_UNDER_NOISE, combined, interval
from unrut.core.records import Artifact, Attempt, Position, Verdict
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.core.task import Task
from unrut.core.text import clip
from unrut.orchestrator.dispatch import Dispatcher, together
from unrut.orchestrator.policy.budget import affordable_evaluations, holdout_evaluations, race_evaluations

_MOST_ENTRANTS = 5
_SHARE_OF_THE_TIME, _LEAST_SECONDS = 0.25, 120
_SHARE_OF_THE_MINUTES = 0.1


def is_due(state: RunState, search: Search) -> bool:
    is_wanted = state.evaluations.is_noisy and state.config.evaluator.repeats != 1
    return is_wanted and search.best is not None and not search.is_raced


async def race(search: Search, dispatcher: Dispatcher) -> None:
    """Half of its evaluations and of its time go to choosing the winner, and half to measuring it."""
    state, track = dispatcher.state, _Track(search, dispatcher)
    affordable = affordable_evaluations(state) + track.paid_for
    evaluations = int(min(race_evaluations(state), max(affordable - holdout_evaluations(state), affordable / 2)))
    seconds = max(_LEAST_SECONDS, _SHARE_OF_THE_TIME * state.elapsed)
    seconds = min(seconds, _SHARE_OF_THE_MINUTES * 60 * (state.config.budget.minutes or math.inf))
    result: Raced | Noted = Noted(
        message="The score is noisy, but the budget cannot pay for a final race. Raise it, and use `unrut resume`."
    )
    with suppress(Denied):
        if evaluations >= FEWEST_UNDER_NOISE:
            result = await track.run(evaluations, seconds)
    dispatcher.record(result)


class _Track:
    """Each measurement has a position, so a race that was cut short goes on with those that it had."""

    def __init__(self, search: Search, dispatcher: Dispatcher) -> None:
        self._search, self._dispatcher = search, dispatcher
        self._name = f"race-{dispatcher.state.evaluations.scoring}-{len(search.attempts)}-"
        self._measured: defaultdict[tuple[str, str], list[Verdict]] = defaultdict(list)
        """By stage and attempt."""
        self.paid_for = sum(job.startswith(f"{search.problem}/{self._name}") for job in dispatcher.state.recorded)

    async def run(self, evaluations: int, seconds: float) -> Raced | Noted:
        confirming = max(FEWEST_UNDER_NOISE, evaluations // 2)
        # Each entrant takes about two places in the rounds, and a place is worth little with under two measurements.
        field = self._entrants()[: max(1, (evaluations - confirming) // 4)]
        heats: dict[str, Verdict] = {}
        rounds, racing = math.ceil(math.log2(len(field))), len(field)
        while racing > 1:
            times = max(1, (evaluations - confirming) // rounds // racing)
            heats |= await self._measure("heat", field[:racing], 1, times, seconds / 2 / rounds)
            field[:racing] = sorted(field[:racing], key=lambda it: -self._search.task.merit(heats[it.id].score))
            racing = math.ceil(racing / 2)
        finals: dict[str, Verdict] = {}
        for winner in field:
            finals |= await self._measure("final", [winner], FEWEST_UNDER_NOISE, confirming, seconds / 2)
            if finals[winner.id].score is not None:
                within = interval(finals[winner.id], heats.values())
                return Raced(problem=self._search.problem, verdicts=heats | finals, winner=winner.id, interval=within)
        why = clip(finals[field[0].id].feedback, 1_000)
        return Noted(message=f"The best attempts all failed in the final race, and `unrut resume` runs it again. {why}")

    def _entrants(self) -> list[Attempt]:
        distinct: dict[object, Attempt] = {}
        for attempt in self._search.ranked(self._search.by_id.values()):
            distinct.setdefault(attempt.fingerprint or tuple((attempt.artifact or {}).items()), attempt)
            if len(distinct) == _MOST_ENTRANTS:
                break
        return list(distinct.values())

    async def _measure(
        self, stage: str, attempts: list[Attempt], least: int, most: int, seconds: float
    ) -> dict[str, Verdict]:
        """In turns, so that a machine that slows down does so for all of them. It gives all of the stage's so far."""
        deadline, done, times = time.monotonic() + seconds, 0, least
        while times:
            turns = [(it, len(self._measured[stage, it.id]) + number) for number in range(times) for it in attempts]
            verdicts = await together([self._once(f"{stage}-{it.id}-{number}", it) for it, number in turns])
            for (attempt, _), verdict in zip(turns, verdicts, strict=True):
                self._measured[stage, attempt.id].append(verdict)
            done += times
            so_far = {it.id: combined(self._measured[stage, it.id]) for it in attempts}
            goes_on = time.monotonic() < deadline and any(it.score is not None for it in so_far.values())
            times = min(math.ceil(done / 2), most - done) if goes_on else 0
        return so_far

    async def _once(self, name: str, attempt: Attempt) -> Verdict:
        position = Position(problem=self._search.problem, epoch=0, lineage=self._name + name, attempt=0)
        state = self._dispatcher.state
        # A failure from before a resume may have been the evaluator's, and would otherwise stand for ever.
        if any(isinstance(it, Verdict) and it.score is None for it in state.recorded.get(position.job, {}).values()):
            position = position.but(lineage=f"{position.lineage}-{state.launches}")
        work = partial(_evaluate, attempt.artifact or {}, attempt.own_tests, self._search.task)
        return await self._dispatcher.perform(position, work)


async def _evaluate(artifact: Artifact, own_tests: str | None, task: Task, context: AttemptContext) -> Verdict:
    return as_told(await context.evaluate(artifact, own_tests), task, context)

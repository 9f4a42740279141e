"""Taking a reading: the referee for what is in doubt, and then the instrument, in a thread."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import TypeVar

from unrut.cohort import referee
from unrut.cohort.assessment import parsing
from unrut.cohort.brief import Brief
from unrut.cohort.ledger import Denied, Interrupted
from unrut.core.config import InstrumentConfig, Price
from unrut.core.errors import UnrutError, unforeseen
from unrut.core.events import Asked, Measured, Noted, Ruled
from unrut.core.records import Attempt, Position
from unrut.core.state.search import Search
from unrut.core.state.taxonomy import Question, Taxonomy
from unrut.core.task import Task
from unrut.metrics.doubts import doubtful, question_on
from unrut.metrics.instrument import Groundwork, Instrument
from unrut.models.embeddings import Rejected
from unrut.orchestrator.dispatch import Dispatcher
from unrut.orchestrator.policy.readings import ReadingRequest
from unrut.orchestrator.policy.refereeing import MOST_FAULTS, affordable, is_refereed
from unrut.orchestrator.runtime.worker import JobFailed

T = TypeVar("T")

_QUESTIONS_PER_READING = 2
"""More would keep the lineages waiting. The closing reading has no such limit."""
_EMBEDDINGS_KEPT = 1_000
"""Beside those of the categories and of the latest attempts: the referee's examples, and the anchors of small edits."""


class _Broke(UnrutError):
    """The instrument met an error that nobody foresaw."""


class Reader:
    """Takes the readings of one search."""

    def __init__(self, search: Search, dispatcher: Dispatcher) -> None:
        self._search = search
        self._known = search.taxonomy
        self._dispatcher = dispatcher
        self._state = dispatcher.state
        self._instrument = Instrument(search.task, self._state.config.instrument, dispatcher.embedding_budget())
        # A reading that is cancelled leaves its thread running, and the instrument takes one call at a time.
        self._one_at_a_time = threading.Lock()
        self._prices: list[Price | None] = []

    def offer(self, groundwork: Groundwork) -> None:
        self._instrument.offer(groundwork)

    async def read(self, request: ReadingRequest) -> Measured:
        try:
            return await self._read(request)
        except (_Broke, Rejected):
            notes = await self._in_thread(partial(_blank_the_unreadable, self._search, self._instrument))
            self._dispatcher.record(*(Noted(message=note) for note in notes))
            return await self._read(request)

    async def _read(self, request: ReadingRequest) -> Measured:
        turn = self._dispatcher.refereeing
        if request.closing or not turn.locked():
            async with turn:
                await self._consult_the_referee(request)
        return await self._in_thread(partial(_measure, request, self._instrument))

    async def _consult_the_referee(self, request: ReadingRequest) -> None:
        asked = 0
        with suppress(Denied, Interrupted):
            while (request.closing or self._has_time(asked)) and (question := await self._question(request)):
                await self._ask(question)
                asked += 1

    def _has_time(self, asked: int) -> bool:
        """For another question. No attempt begins once too many are unread, so half of that is as far as it goes."""
        config = self._state.config
        is_pressed = 2 * self._search.unread >= config.controller.patience * config.cohort.size
        return asked < (1 if is_pressed else _QUESTIONS_PER_READING)

    async def _question(self, request: ReadingRequest) -> Question | None:
        """The one that was open when the run stopped, or else a new one if there is room for it, recorded as asked."""
        known, instrument = self._known, self._instrument
        if not is_refereed(self._state):
            return None
        if known.open_question:
            attempts = [known.attempts[name] for name in known.open_question.attempts]
            return await self._in_thread(partial(question_on, instrument, attempts, known))
        if not (attempts := await self._in_thread(partial(doubtful, instrument, request.by_priority, known))):
            return None
        question, price = await self._in_thread(partial(question_on, instrument, attempts, known)), await self._price()
        if not (number := affordable(self._state, question, self._search.task.prompt, price, closing=request.closing)):
            return None
        position = Position(
            problem=self._search.problem, epoch=request.epoch, lineage="referee", attempt=known.questions
        )
        self._dispatcher.record(Asked(position=position, attempts=tuple(it.id for it in attempts[:number])))
        return question.first(number)

    async def _ask(self, question: Question) -> None:
        assert self._known.open_question
        position, faults = self._known.open_question.position, self._state.referee_faults + 1
        try:
            ruling = await self._dispatcher.perform(position, partial(referee.rule, question, self._search.task))
        except JobFailed as failure:
            ruling = str(failure)
        except UnrutError as error:  # Its provider has refused it, or has had all of its retries.
            ruling, faults = str(error), MOST_FAULTS
        if not isinstance(ruling, str):
            self._dispatcher.record(Ruled(position=position, ruling=ruling))
            return
        model = self._state.config.model_for("referee").name
        note = (
            f"The referee, {model}, is dropped, and the embedding goes on alone. {ruling} "
            "Give roles.referee another model, or set instrument.settle to false."
        )
        failed = Ruled(position=position, ruling=None, faults=faults)
        self._dispatcher.record(failed, *[Noted(message=note)] * (faults >= MOST_FAULTS))

    async def _price(self) -> Price | None:
        if not self._prices:
            position = Position(problem=self._search.problem, epoch=0, lineage="referee-price", attempt=0)
            self._prices.append(await self._dispatcher.perform(position, referee.price))
        return self._prices[0]

    async def _in_thread(self, work: Callable[[], T]) -> T:
        def locked() -> T:
            with self._one_at_a_time, self._instrument.on_one_thread():
                return _guarded(work)

        return await asyncio.to_thread(locked)


async def lay_groundwork(attempt: Attempt, brief: Brief, settings: InstrumentConfig) -> Groundwork | None:
    """On the worker that made the attempt, since the driver cannot spread its readings over cores."""

    def work() -> Groundwork:
        return _instrument_for(brief.task.model_dump_json()).groundwork(attempt.artifact or {}, parent)

    if not attempt.artifact or brief.task.language == "text" or settings.blend:  # Those take the driver's model.
        return None
    parent = brief.best.artifact if brief.best and brief.best_is_own else None  # A start has no category to pass on.
    with suppress(_Broke):  # The reading will meet the same error, and knows what to do.
        return await parsing(attempt.artifact, partial(_guarded, work))
    return None


@lru_cache(maxsize=32)
def _instrument_for(task: str) -> Instrument:
    return Instrument(Task.model_validate_json(task))


def read_unrefereed(request: ReadingRequest, instrument: Instrument) -> tuple[Measured, list[str]]:
    """A reading by the instrument alone, in this thread, and what the user should hear of it."""
    try:
        return _guarded(partial(_measure, request, instrument)), []
    except (_Broke, Rejected):
        notes = _blank_the_unreadable(request.search, instrument)
        return _guarded(partial(_measure, request, instrument)), notes


def _measure(request: ReadingRequest, instrument: Instrument) -> Measured:
    known = request.search.taxonomy
    survey = instrument.read(request.cohort, request.unread, known)
    instrument.keep_at_most(_EMBEDDINGS_KEPT + len(known.categories) + 3 * len(request.by_priority))
    return request.measured(survey.spread, survey.findings)


def _blank_the_unreadable(search: Search, instrument: Instrument) -> list[str]:
    """An artifact on which the instrument fails would fail it again on every resume. So it is read as empty."""
    _guarded(instrument.embed_nothing)  # If even that fails, no artifact is to blame.
    notes = []
    for attempt in search.attempts:
        try:
            _guarded(partial(question_on, instrument, [attempt], Taxonomy()))
        except (_Broke, Rejected) as error:
            instrument.unreadable.add(attempt.id)
            notes.append(f"The instrument reads {attempt.id} as empty. {error}")
    return notes


def _guarded(work: Callable[[], T]) -> T:
    try:
        return work()
    except UnrutError:
        raise
    except Exception as error:  # noqa: BLE001 (the edge of the instrument)
        raise _Broke(unforeseen(error)) from None

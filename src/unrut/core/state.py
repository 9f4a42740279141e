"""The state of a run: a fold over its events, and the same for the driver and for every reader."""

from collections import defaultdict
from dataclasses import dataclass, field

from unrut.core.config import Config
from unrut.core.events import (
    AttemptBegun,
    AttemptDropped,
    AttemptFinished,
    Dealt,
    Decided,
    Embedded,
    Evaluated,
    Event,
    Measured,
    Noted,
    Observed,
    Planned,
    ProblemClosed,
    ProblemOpened,
    Rechecked,
    Replied,
    Resumed,
    Retired,
    RunEnded,
    RunStarted,
    Settled,
    Steered,
)
from unrut.core.records import Attempt, Observation, Position, Reply, Usage, Verdict
from unrut.core.search import Search

Recorded = dict[str, Reply | Observation | Verdict]
"""Replies, observations and verdicts by the key of their position."""


@dataclass(slots=True)
class RunState:
    started: RunStarted | Resumed
    """How the latest driver began."""
    config: Config = field(init=False)
    elapsed: float = 0.0
    """Seconds of running time at the latest event."""
    searches: dict[str, Search] = field(default_factory=dict)
    open: dict[str, Search] = field(default_factory=dict)
    """The searches that are still going on."""
    costs: dict[str, Usage] = field(default_factory=dict)
    """By the job that they were spent on."""
    usage: Usage = field(default_factory=Usage)
    lineages: int = 0
    finished: int = 0
    evaluations: int = 0
    unusable: int = 0
    """Attempts in a row whose reply held no artifact."""
    latest: Attempt | None = None
    unanswered: int = 0
    """Times in a row that the three questions got no answers."""
    unfinished: dict[str, AttemptBegun] = field(default_factory=dict)
    recorded: defaultdict[str, Recorded] = field(default_factory=lambda: defaultdict(dict))
    """What each unfinished piece of work has already paid for."""
    obeyed: dict[str, Steered] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ended: RunEnded | None = None

    def __post_init__(self) -> None:
        self.config = self.started.config

    def new_lineages(self, number: int) -> list[str]:
        """The ids that the next lineages get. None is ever used again."""
        return [f"L{self.lineages + index}" for index in range(1, number + 1)]

    def apply(self, event: Event, elapsed: float) -> None:
        self.elapsed = elapsed
        match event:
            case Resumed():
                self.started, self.config, self.ended = event, event.config, None
                self.unusable = self.unanswered = 0
            case ProblemOpened():
                search = Search(event.problem, event.task, event.baseline, event.starts)
                self.searches[event.problem] = self.open[event.problem] = search
            case ProblemClosed():
                search = self.open.pop(event.problem)
                search.archive(list(search.live))
            case Planned(position=position):
                self.recorded.pop(position.job, None)
                self.searches[position.problem].plans[position.epoch] = event.intents
            case Rechecked(position=position):
                self.searches[position.problem].rechecked[event.attempt] = event.verdict
            case Dealt():
                self.lineages += len(event.slots)
                self.searches[event.problem].deal(event)
            case Retired():
                self.searches[event.problem].archive(event.lineages)
            case AttemptBegun(position=position):
                self.unfinished[position.attempt_id] = event
                self.searches[position.problem].lineages[position.lineage].busy = True
            case Replied(position=position):
                self._charge(position, event.reply.usage)
                self.recorded[position.job][position.key] = event.reply
            case Observed(position=position):
                self._charge(position, event.observation.usage or Usage())
                self.recorded[position.job][position.key] = event.observation
            case Evaluated(position=position):
                self.evaluations += position.role == "evaluator"
                self.recorded[position.job][position.key] = event.verdict
            case AttemptFinished(attempt=attempt):
                self._close(attempt.position)
                self.finished, self.latest = self.finished + 1, attempt
                self.unusable = self.unusable + 1 if attempt.artifact is None else 0
                self.unanswered = 0 if attempt.answers else self.unanswered + (attempt.unanswered is not None)
                self.searches[attempt.position.problem].finish(attempt, self.config.controller.min_gain)
            case AttemptDropped():
                self._close(event.position)
            case Measured():
                self.searches[event.problem].measure(event)
            case Embedded():
                self.usage += event.usage
            case Settled(position=position):
                self.recorded.pop(position.job, None)
                self.searches[position.problem].rulings.add(*event.pair, same=event.same)
            case Decided():
                self.searches[event.problem].decide(event)
            case Steered():
                self.obeyed[event.command.id] = event
                self.config = event.config or self.config
            case Noted():
                self.notes.append(event.message)
            case RunEnded():
                self.ended = event

    def _charge(self, position: Position, usage: Usage) -> None:
        self.usage += usage
        self.costs[position.job] = self.costs.get(position.job, Usage()) + usage

    def _close(self, position: Position) -> None:
        del self.unfinished[position.attempt_id]
        self.recorded.pop(position.job, None)
        self.searches[position.problem].lineages[position.lineage].busy = False

"""The state of a run: a fold over its events, and the same for the driver and for every reader."""

from collections import defaultdict
from dataclasses import dataclass, field

from unrut.core import events
from unrut.core.config import Config
from unrut.core.records import Attempt, Observation, Position, Reply, Usage, Verdict
from unrut.core.state import revision
from unrut.core.state.calls import Calls
from unrut.core.state.evaluations import Evaluations
from unrut.core.state.search import Search

Recorded = dict[str, Reply | Observation | Verdict]
"""Replies, observations and verdicts by the key of their position."""

_NOTHING = Usage()


@dataclass(slots=True)
class RunState:
    started: events.RunStarted | events.Resumed
    """How the latest driver began."""
    is_only_read: bool = False
    """No policy will go on from it, so what only a policy needs is not worked out."""
    config: Config = field(init=False)
    earlier: tuple[Attempt, ...] = field(init=False)
    """What the run takes over from an earlier one."""
    folded: int = 0
    """The cursor up to which it was read from a journal."""
    elapsed: float = 0.0
    """Seconds of running time at the latest event."""
    longest_pause: float = 0.0
    """Between two events."""
    searches: dict[str, Search] = field(default_factory=dict)
    open: dict[str, Search] = field(default_factory=dict)
    """The searches that are still going on."""
    costs: dict[str, Usage] = field(default_factory=dict)
    """By the job that they were spent on."""
    reviewing: dict[str, Usage] = field(default_factory=dict)
    """The part of `costs` that went to a reflection or to the three questions."""
    usage: Usage = field(default_factory=Usage)
    calls: Calls = field(default_factory=Calls)
    refereeing: Usage = field(default_factory=Usage)
    """The referee's part of `usage`."""
    referee_faults: int = 0
    """Times in a row that the referee gave no ruling."""
    launches: int = 1
    lineages: int = 0
    finished: int = 0
    evaluations: Evaluations = field(default_factory=Evaluations)
    unusable: int = 0
    """Attempts in a row whose reply held no artifact."""
    unusable_from: set[tuple[str, str]] = field(default_factory=set)
    """Their problems and lineages."""
    latest: Attempt | None = None
    unanswered: int = 0
    """Times in a row that the three questions got no answers."""
    unfinished: dict[str, events.AttemptBegun] = field(default_factory=dict)
    recorded: defaultdict[str, Recorded] = field(default_factory=lambda: defaultdict(dict))
    """What each unfinished piece of work has already paid for."""
    obeyed: dict[str, events.Steered] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ended: events.RunEnded | None = None

    def __post_init__(self) -> None:
        self.config = self.started.config
        self.earlier = self.started.earlier if isinstance(self.started, events.RunStarted) else ()

    def new_lineages(self, number: int) -> list[str]:
        """The ids that the next lineages get. None is ever used again."""
        return [f"L{self.lineages + index}" for index in range(1, number + 1)]

    def apply(self, event: events.Event, elapsed: float) -> None:
        self.elapsed, self.longest_pause = elapsed, max(self.longest_pause, elapsed - self.elapsed)
        match event:  # The commonest kinds come first.
            case events.AttemptBegun(position=position):
                self.unfinished[position.attempt_id] = event
                self.searches[position.problem].begin(event, self.unanswered, elapsed)
            case events.CallBegun(position=position):
                self.calls.in_flight[position.job] = event
            case events.CallFailed(position=position):
                self._charge(position, self.calls.fail(event, elapsed))
            case events.Replied(position=position):
                self.calls.reply(position.job)
                self._charge(position, event.reply.usage)
                self.recorded[position.job][position.key] = event.reply
                if position.role == "referee":
                    self.refereeing += event.reply.usage
                elif position.role in ("reflector", "questioner"):
                    _add(self.reviewing, position.job, event.reply.usage)
                elif position.role == "actor":
                    self.searches[position.problem].provenance[position.attempt_id].model = event.reply.model
            case events.Observed(position=position):
                self._charge(position, event.observation.usage or _NOTHING)
                self.recorded[position.job][position.key] = event.observation
            case events.Evaluated(position=position):
                self._evaluate(position, event.verdict)
            case events.AttemptFinished(attempt=attempt):
                self._close(attempt.position)
                self.finished, self.latest = self.finished + 1, attempt
                self.evaluations.conclude(attempt.verdict)
                self._count_unusable(attempt)
                self.unanswered = 0 if attempt.answers else self.unanswered + (attempt.unanswered is not None)
                usage = self.costs.get(attempt.position.job, _NOTHING)
                self.searches[attempt.position.problem].finish(attempt, usage, self.config.controller.min_gain, elapsed)
            case events.Resumed():
                self._resume(event)
            case events.ProblemOpened():
                inherited = {attempt.id: attempt for attempt in event.inherited}
                search = Search(event.problem, event.task, event.baseline, event.starts, inherited, self.is_only_read)
                self.searches[event.problem] = self.open[event.problem] = search
            case events.ProblemClosed():
                search = self.open.pop(event.problem)
                search.archive(list(search.live))
            case events.Planned(position=position):
                self.recorded.pop(position.job, None)
                self.searches[position.problem].plan(event)
            case events.Rechecked(position=position):
                search = self.searches[position.problem]
                search.rechecked[event.attempt] = event.verdict
                if event.verdict.score is not None:  # A failure may be the evaluator's, and says nothing of noise.
                    self.evaluations.compare(search.by_id[event.attempt].verdict, event.verdict)
            case events.Raced():
                revision.crown(self.searches[event.problem], event, self.config.controller.min_gain)
            case events.HeldOut():
                self.searches[event.problem].held_out[event.attempt] = event.verdict
            case events.Rescored():
                self.evaluations.awaits_rescoring = False
                for problem, verdicts in event.verdicts.items():
                    revision.rescore(self.searches[problem], verdicts, self.config.controller.min_gain)
            case events.Dealt():
                self.lineages += len(event.slots)
                self.searches[event.problem].deal(event)
            case events.Retired():
                self.searches[event.problem].archive(event.lineages, outranked=event.outranked)
            case events.AttemptDropped(position=position):
                self._close(position)
                self.searches[position.problem].close(position)
            case events.Measured():
                self.searches[event.problem].measure(event)
            case events.Embedded():
                self.usage += event.usage
            case events.Asked(position=position):
                self.searches[position.problem].taxonomy.take(event)
            case events.Ruled(position=position):
                self.recorded.pop(position.job, None)
                self.referee_faults = event.faults
                self.searches[position.problem].taxonomy.take(event)
            case events.Settled(position=position):
                self.recorded.pop(position.job, None)
            case events.Decided():
                self.searches[event.problem].decide(event)
            case events.Steered():
                self.obeyed[event.command.id] = event
                self.config = event.config or self.config
            case events.Noted():
                self.notes.append(event.message)
            case events.RunEnded():
                self.ended = event

    def _resume(self, event: events.Resumed) -> None:
        if event.evaluator_digests.get(events.HOLDOUT) != self.started.evaluator_digests.get(events.HOLDOUT):
            for search in self.searches.values():
                search.held_out.clear()
        if event.rescores:
            self.evaluations.begin_rescoring()
        self.started, self.config, self.ended, self.launches = event, event.config, None, self.launches + 1
        self.unusable = self.unanswered = self.referee_faults = 0
        self.unusable_from = set()
        for call in self.calls.abandon():
            self._charge(call.position, call.most)

    def _count_unusable(self, attempt: Attempt) -> None:
        if attempt.artifact is None:
            self.unusable += 1
            self.unusable_from.add((attempt.position.problem, attempt.position.lineage))
        else:
            self.unusable, self.unusable_from = 0, set()

    def _evaluate(self, position: Position, verdict: Verdict) -> None:
        recorded = self.recorded[position.job]
        recorded[position.key] = verdict
        self.evaluations.add(position, verdict)
        if verdict.usage:
            self._charge(position, verdict.usage)
        first = recorded.get(position.but(retry=0).key) if position.retry else None
        if isinstance(first, Verdict) and position.role == "evaluator":
            self.evaluations.compare(first, verdict)

    def _charge(self, position: Position, usage: Usage) -> None:
        self.usage += usage
        _add(self.costs, position.job, usage)

    def _close(self, position: Position) -> None:
        del self.unfinished[position.attempt_id]
        self.recorded.pop(position.job, None)


def _add(costs: dict[str, Usage], job: str, usage: Usage) -> None:
    costs[job] = costs[job] + usage if job in costs else usage

"""The real controller and state on a table: the test makes the attempts and names their categories."""

from collections import Counter

from unrut.core.config_file import load_config
from unrut.core.events import AttemptFinished, Decided, Measured, ProblemOpened, RunStarted
from unrut.core.records import Attempt, Isolation, Reading, Verdict
from unrut.core.state import RunState
from unrut.core.task import Task
from unrut.metrics.concentration import concentration
from unrut.orchestrator.briefing import begin_attempt, build_brief
from unrut.orchestrator.budget import can_begin
from unrut.orchestrator.collapse import planned_concentration
from unrut.orchestrator.controller import decide

BASE = {
    "task": {"prompt": "A task."},
    "model": {"name": "openai/none"},
    "cohort": {"size": 4, "intents": "none"},
    "controller": {"polish": 0},
    "budget": {"attempts": 10_000},
}


class Tabletop:
    def __init__(self, overrides=None):
        config = load_config(BASE, overrides)
        started = RunStarted(
            version="0",
            time=0,
            config=config,
            isolation=Isolation(mechanisms=()),
            evaluator_digests={},
            evaluator_is_function=False,
            folder="",
        )
        self.state = RunState(started)
        self.events = []
        self.briefs = {}
        self.doubtful = False
        self.apply(ProblemOpened(problem="", task=Task.read(config), baseline=None))
        self.search = self.state.searches[""]
        self.settle()

    @property
    def live(self):
        return list(self.search.live)

    @property
    def kinds(self):
        return [event.decision.kind for event in self.events if isinstance(event, Decided)]

    def apply(self, *events):
        for event in events:
            self.events.append(event)
            self.state.apply(event, 0)

    def settle(self):
        for _ in range(1000):
            if not (events := decide(self.state, self.search)):
                return
            self.apply(*events)
        raise AssertionError("The controller never comes to rest.")

    def begin(self, lineage):
        begun = begin_attempt(self.state, self.search, self.search.live[lineage])
        self.apply(begun)
        self.briefs[begun.position.attempt_id] = brief = build_brief(self.state, begun)
        return brief

    def finish(self, brief, category, score):
        """The artifact is the attempt's id, so that a brief tells whose work it holds."""
        name = brief.position.attempt_id
        attempt = Attempt(
            position=brief.position,
            intent=brief.intent_name,
            artifact={"solution.py": name},
            fingerprint=name,
            verdict=Verdict(status="error" if score is None else "ok", score=score, feedback=name),
            improved=brief.task.improves(score, brief.best and brief.best.score, brief.min_gain),
            reflection=name,
        )
        self.apply(AttemptFinished(attempt=attempt))
        self.read({name: category})
        self.settle()

    def play(self, *moves, rounds=1):
        """Each live lineage in turn makes its move, a category and a score, until the cohort is changed."""
        cohort = self.live
        for _ in range(rounds):
            for lineage, move in zip(cohort, moves, strict=True):
                if self.live != cohort or not can_begin(self.state):
                    return
                self.finish(self.begin(lineage), *move)

    def read(self, assigned):
        search, after = self.search, len(self.search.attempts)
        categories = search.category_of | assigned
        counts = Counter(categories[it.latest.id] for it in search.live.values() if it.latest)
        reading = None
        if counts.total() >= max(3, self.state.config.cohort.size / 2):
            reading = Reading(
                n=counts.total(),
                counts=counts,
                concentration=concentration(counts.values()),
                top_share=max(counts.values()) / counts.total(),
                planned=planned_concentration(search),
                epoch=search.epoch.number,
                after=after,
                enough_evidence=True,
                herfindahl=0,
                effective_approaches=0,
                vendi=0,
                unsure=0,
                doubtful=self.doubtful,
                by_intent={},
            )
        self.apply(Measured(problem="", after=after, founded=(), assigned=assigned, reading=reading))

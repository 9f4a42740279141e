"""Runs that a test plays attempt by attempt. The search core, the journal and the steering are real, the scores not."""

import threading
import time
from collections import deque
from contextlib import ExitStack

import unrut
from tests.in_memory import core_on, measured, started
from tests.made_up_runs import CALL, starting_program
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.cohort.brief import Brief, Draft
from unrut.core import events
from unrut.core.records import Message, Reply, Verdict
from unrut.orchestrator.policy.planning import PlanRequest
from unrut.orchestrator.recorder import Recorder
from unrut.orchestrator.steering import obey

FOUR = {name: f"Use {name}." for name in ("greedy", "search", "exact", "random")}


def by_lineage(number, brief):
    return f"approach of {brief.position.lineage}"


def short_program(number, brief):
    return f"def solve():\n    return {number}\n"


class Played:
    """`score`, `category` and `code` take an attempt's number and its brief. It is live until it is closed."""

    def __init__(self, path, settings, score, category=by_lineage, code=short_program, start=None):
        self.folder, self.path = RunFolder(path), path
        self._score, self._category, self._code = score, category, code
        self._stack, self._lock, self._closing = ExitStack(), threading.RLock(), threading.Event()
        self._stack.enter_context(self.folder.driving(new=True))
        first = started({"controller.questions": False, **settings}).but(time=time.time())
        self.recorder = Recorder(self._stack.enter_context(Journal.create(self.folder.journal, first)), [])
        self.state = self.recorder.state
        self._core = core_on(self.state, self.recorder.record, starting_program(start))
        self._waiting, self._categories = deque(), {}
        self._serve()
        (thread := threading.Thread(target=self._obey)).start()
        self._stack.callback(thread.join)

    def play(self, attempts=1):
        with self._lock:
            for _ in range(attempts):
                if self._waiting:
                    self._finish(self._waiting.popleft())
                    self._serve()
        return self

    def to_the_end(self):
        while self._waiting and not self._core.ending:
            self.play()
        for request in self._core.last_readings():
            self._core.tell(measured(request, self._categories))
        self.recorder.record(self._core.ending)
        self.close()
        return unrut.load(self.path)

    def close(self):
        self._closing.set()
        self._stack.close()

    def _finish(self, brief):
        number, name = self.state.finished + 1, brief.position.attempt_id
        score, code = self._score(number, brief), self._code(number, brief)
        verdict = Verdict(status="error" if score is None else "ok", score=score, feedback=f"Feedback on {name}.")
        attempt = brief.conclude(Draft(artifact={"solution.py": code}), verdict, name).but(idea=f"Idea {number}.")
        call = brief.position.but(role="actor")
        steps = [
            events.Prompted(position=call, messages=(Message(role="user", content=f"The prompt of {name}."),)),
            events.Replied(position=call, reply=Reply(model="made-up", text=code, usage=CALL)),
        ]
        self._categories[name] = self._category(number, brief)
        self._core.tell(events.AttemptFinished(attempt=attempt), steps=steps)

    def _serve(self):
        while request := self._core.ask():
            if isinstance(request, Brief):
                self._waiting.append(request)
            elif isinstance(request, PlanRequest):
                self._core.tell(request.planned(FOUR, ()))
            else:
                self._core.tell(measured(request, self._categories))

    def _obey(self):
        while not self._closing.wait(0.02):
            with self._lock:
                for command in self.folder.drain():
                    obey(command, self._core)
                    self._serve()

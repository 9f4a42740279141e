"""A bad night: a run on Ray under a dollar cap, against a stand-in for Anthropic that fails in every way.

The single faults follow seeded dice. The outages and the killed worker come at set shares of the server's own bill.
"""

import json
import math
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import psutil

import unrut
from tests.cohorts import APPROACHES, EVALUATOR, TASK, intents, is_question, is_reflection, program
from tests.providers import Anthropic
from tests.scripted import Response, ScriptedServer

DEGENERATE = (
    None,
    "I would rather talk about it.",
    "`" * 8_000,
    "word " * 100_000,
    "```python\nSCORE = 1",
    "```python\nSCORE = '\ud83d'\n```",
    "```python\nwhile True:\n    pass\n```",
    "<<<<<<< SEARCH\n=======\n" * 500,
)
# The chance of each, on any one call.
FAULTS = {"429": 0.03, "500": 0.02, "timeout": 0.01, "dropped": 0.01, "refusal": 0.03, "400": 0.01, "degenerate": 0.06}
STORMS = {0.15: "503", 0.4: "429", 0.8: "529"}
KILL_AT = 0.6


@dataclass(frozen=True)
class Night:
    usd: float
    size: int
    latency: float
    """The mean of a reply, in seconds."""
    outage: float
    """Seconds of 503. The other storms last a fifth of that."""
    silence: float
    retries: int


class Weather:
    def __init__(self, night, seed):
        self.provider = Anthropic("claude-sonnet-5-5")
        self.happened = Counter()
        self._night, self._seed = night, seed
        self._storms = dict(STORMS)
        self._storm, self._until = None, -math.inf

    def __call__(self, request):
        share, dice = self.provider.account.usd / self._night.usd, Random(f"{self._seed}/{request.index}")
        if due := next((at for at in self._storms if at <= share), None):
            self._storm = self._storms.pop(due)
            self._until = time.monotonic() + self._night.outage / (1 if self._storm == "503" else 5)
        if time.monotonic() < self._until:
            self.happened[f"{self._storm} in an outage"] += 1
            return Response(status=int(self._storm))
        if share >= KILL_AT and not self.happened["killed worker"]:
            self.happened["killed worker"] += kill_a_worker()

        reasoning = "Hmm." * dice.randint(2_000, 5_000)
        reply = Response(answer(request, dice), reasoning, delay=self._night.latency * dice.uniform(0.5, 1.5))
        (fault,) = dice.choices([*FAULTS, None], [*FAULTS.values(), 1 - sum(FAULTS.values())])
        self.happened[fault or "ordinary"] += 1
        return {
            None: reply,
            "429": Response(status=429, headers={"Retry-After": f"{self._night.latency:.2f}"}),
            "500": Response(status=500),
            "timeout": replace(reply, midway="stall"),
            "dropped": replace(reply, midway="drop"),
            "refusal": Response(finish_reason="refusal"),
            "400": self.provider.errors["flagged"],
            "degenerate": replace(reply, content=dice.choice(DEGENERATE)),
        }[fault]


def answer(request, dice):
    if is_reflection(request):
        return "Aim higher."
    if is_question(request):
        numbers = range(1, request.text.count("# Answer ") + 1)
        rows = [{"answer": n, "mechanism": "It looks.", "category": dice.choice(list(APPROACHES))} for n in numbers]
        return json.dumps({"answers": rows})
    approach = next((name for name in APPROACHES if f"APPROACH-{name}" in request.text), "loop")
    return program(approach, round(dice.gauss(math.log1p(request.index), 1), 3), request.index)


def kill_a_worker():
    """One of this process's own Ray."""
    for process in psutil.Process().children(recursive=True):
        try:
            if "ray::_WorkerActor" in " ".join(process.cmdline()):
                process.kill()
                return 1
        except psutil.Error:
            continue
    return 0


def soak(night, seed, folder: Path, *, progress=False):
    """The run's result, and the weather with the server's account."""
    (folder / "task").mkdir()
    (folder / "task" / "evaluate.py").write_text(EVALUATOR)
    weather = Weather(night, seed)
    with ScriptedServer(weather, weather.provider) as server:
        config = {
            "task": {"prompt": TASK + "\nThe list may hold any kind of number." * 100, "language": "python"},
            "evaluator": {"file": folder / "task" / "evaluate.py", "timeout": night.silence},
            "model": server.model | {"max_tokens": 6_000, "silence": night.silence, "retries": night.retries},
            "cohort": {"size": night.size, "intents": intents(*APPROACHES)},
            "budget": {"usd": night.usd},
            "seed": seed,
        }
        return unrut.run(config, out=folder / "run", progress=progress), weather

"""How quickly the dashboard shows a large run, and what a poll costs.

    python benchmarks/dashboard.py FOLDER [--attempts 20000] [--lineages 1000]

The run is made up, and no model is called: its events are written straight into a journal in FOLDER, which is used
again if it is there. The real controller decides on it. The browser is the `chromium` on PATH.
"""

import argparse
import json
import random
import shutil
import statistics
import time
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import sync_playwright

from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.core import events
from unrut.core.config_file import load_config
from unrut.core.records import Attempt, Category, Isolation, Message, Reading, Reply, Usage, Verdict
from unrut.core.search import Search
from unrut.core.task import Task
from unrut.dashboard.server import serving
from unrut.metrics import concentration as metrics
from unrut.orchestrator.briefing import begin_attempt
from unrut.orchestrator.collapse import planned_concentration
from unrut.orchestrator.controller import decide
from unrut.orchestrator.recorder import Recorder

APPROACHES = 30
USAGE = Usage(calls=1, input_tokens=900, output_tokens=400, usd=0.001)
chance = random.Random(0)


def make_run(folder: RunFolder, attempts: int, lineages: int) -> None:
    config = load_config(
        {
            "task": {"prompt": "A made-up task."},
            "model": {"name": "openai/made-up"},
            "cohort": {"size": lineages, "intents": {f"intent {n}": f"Direction {n}." for n in range(12)}},
            "controller": {"polish": 0},
            "budget": {"attempts": attempts},
        }
    )
    facts = {"isolation": Isolation(mechanisms=()), "evaluator_digests": {}, "evaluator_is_function": False}
    started = events.RunStarted(version="0", time=0, config=config, folder="", **facts)
    with folder.driving(new=True), Journal.create(folder.journal, started) as journal:
        recorder = Recorder(journal, [])
        recorder.record(events.ProblemOpened(problem="", task=Task.read(config), baseline=None))
        search = recorder.state.searches[""]
        while (left := attempts - len(search.attempts)) > 0:
            while decided := decide(recorder.state, search):
                recorder.record(*decided)
            due = sorted(search.live.values(), key=lambda it: len(it.attempts))[: min(left, lineages // 4)]
            recorder.record(
                *(event for it in due for event in _attempt(search, begin_attempt(recorder.state, search, it)))
            )
            recorder.record(_measured(search))
        recorder.record(events.RunEnded(state="finished", reason="The budget is spent."))


def _attempt(search: Search, begun: events.AttemptBegun) -> list[events.Event]:
    lineage = search.live[begun.position.lineage]
    code = "".join(f"def f{n}(x):\n    return x * {chance.random()}\n" for n in range(30))
    score = None if chance.random() < 0.1 else min(lineage.epoch + chance.random() * 1.1, lineage.epoch + 1)
    verdict = Verdict(status="error" if score is None else "ok", score=score, feedback="Made up.")
    improved = search.task.improves(score, lineage.best and lineage.best.score, 0)
    steps: list[events.Event] = [begun]
    for step, role in enumerate(["actor"] if improved else ["actor", "reflector"], start=1):
        position = begun.position.but(step=step, role=role)
        steps.append(events.Prompted(position=position, messages=(Message(role="user", content=f"Beat:\n{code}"),)))
        steps.append(events.Replied(position=position, reply=Reply(model="made-up", text=code, usage=USAGE)))
    made = {"artifact": {"solution.py": code}, "fingerprint": None, "verdict": verdict, "improved": improved}
    return [
        *steps,
        events.Evaluated(position=begun.position.but(step=3, role="evaluator"), verdict=verdict),
        events.AttemptFinished(attempt=Attempt(position=begun.position, intent=lineage.intent_name, **made)),
    ]


def _measured(search: Search) -> events.Measured:
    """A lineage drifts into its epoch's rut as it goes on."""

    def approach(attempt: Attempt) -> str:
        in_rut = chance.random() < (attempt.position.attempt - 1) / 6
        return f"approach {attempt.position.epoch if in_rut else int(APPROACHES * chance.random() ** 2)}"

    assigned = {attempt.id: approach(attempt) for attempt in search.attempts[search.measured :]}
    founders = {name: attempt for attempt, name in assigned.items() if name not in search.categories}
    categories = search.category_of | assigned
    counts = dict(Counter(categories[it.latest.id] for it in search.live.values() if it.latest).most_common())
    names = ("concentration", "herfindahl", "top_share", "effective_approaches")
    reading = Reading(
        **{name: getattr(metrics, name)(counts.values()) for name in names},
        n=sum(counts.values()),
        counts=counts,
        vendi=0,
        unsure=0,
        doubtful=False,
        epoch=search.epoch.number,
        after=len(search.attempts),
        enough_evidence=True,
        planned=planned_concentration(search),
        by_intent={},
    )
    return events.Measured(
        problem="",
        after=reading.after,
        founded=tuple(Category(name=name, exemplar=attempt) for name, attempt in founders.items()),
        assigned=assigned,
        reading=reading if reading.is_evidence_for(len(search.live)) else None,
        shadows={name: (chance.gauss(0, 0.4), chance.gauss(0, 0.4)) for name in assigned},
    )


def measure(folder: Path) -> None:
    with sync_playwright() as playwright, serving(folder, port=0) as address:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for what in ("First view, from a server that has not read the run", "First view, in a second tab"):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(address)
            page.wait_for_selector(".chart canvas")
            print(f"{what}: {time.perf_counter() - start:.2f} s")
            page.close()
        browser.close()

        connection, cursor, seconds = HTTPConnection(urlsplit(address).netloc), 0, []
        for _ in range(201):
            start = time.perf_counter()
            connection.request("GET", f"/api/updates?{urlencode({'run': folder.name, 'cursor': cursor})}")
            cursor = json.load(connection.getresponse())["cursor"]
            seconds.append(time.perf_counter() - start)
        median, slowest = 1000 * statistics.median(seconds[1:]), 1000 * max(seconds[1:])
        print(f"An idle poll: {median:.1f} ms at the median of 200, and {slowest:.1f} ms at worst")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--attempts", type=int, default=20_000)
    parser.add_argument("--lineages", type=int, default=1_000)
    arguments = parser.parse_args()
    run = RunFolder(arguments.folder.absolute())
    if not run.journal.exists():
        make_run(run, arguments.attempts, arguments.lineages)
    measure(run.path)

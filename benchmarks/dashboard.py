"""How quickly the dashboard shows a large run.

    python -m benchmarks.dashboard FOLDER [--attempts 20000] [--lineages 1000]

The run is made up, and no model is called: its events are written straight into a journal in FOLDER, which is used
again if it is there. The real search core decides on it. The browser is the `chromium` on PATH.
"""

import argparse
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from tests.in_memory import core_on, measured, started
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.cohort.brief import Brief, Draft
from unrut.core import events
from unrut.core.records import Attempt, Message, Reply, Usage, Verdict
from unrut.orchestrator.recorder import Recorder

APPROACHES = 30
USAGE = Usage(calls=1, input_tokens=900, output_tokens=400, usd=0.001)
SLIDE_TO_THE_MIDDLE = "it => { it.value = it.max / 2; it.dispatchEvent(new Event('input')); }"
chance = random.Random(0)


def make_run(folder: RunFolder, attempts: int, lineages: int) -> None:
    intents = {f"intent {n}": f"Direction {n}." for n in range(12)}
    first = started({"cohort": {"size": lineages, "intents": intents}, "budget.attempts": attempts})
    with folder.driving(new=True), Journal.create(folder.journal, first) as journal:
        recorder = Recorder(journal, [])
        core = core_on(recorder.state, recorder.record)
        categories: dict[str, str] = {}
        in_flight: deque[Brief] = deque()
        while not core.ending:
            while request := core.ask():
                if isinstance(request, Brief):
                    in_flight.append(request)
                else:
                    core.tell(_on_a_map(measured(request, categories)))
            for _ in range(min(len(in_flight), lineages // 4 + 1)):
                attempt = _attempt(in_flight.popleft(), recorder)
                categories[attempt.id] = _approach(attempt)
                core.tell(events.AttemptFinished(attempt=attempt))
        for request in core.last_readings():
            core.tell(_on_a_map(measured(request, categories)))
        recorder.record(core.ending)


def _attempt(brief: Brief, recorder: Recorder) -> Attempt:
    epoch = brief.position.epoch
    code = "".join(f"def f{n}(x):\n    return x * {chance.random()}\n" for n in range(30))
    score = None if chance.random() < 0.1 else min(epoch + chance.random() * 1.1, epoch + 1)
    verdict = Verdict(status="error" if score is None else "ok", score=score, feedback="Made up.")
    attempt = brief.conclude(Draft(artifact={"solution.py": code}), verdict)
    steps: list[events.Event] = []
    for step, role in enumerate(["actor"] if attempt.improved else ["actor", "reflector"], start=1):
        position = brief.position.but(step=step, role=role)
        steps.append(events.CallBegun(position=position, model="made-up", server=None, most=USAGE))
        steps.append(events.Prompted(position=position, messages=(Message(role="user", content=f"Beat:\n{code}"),)))
        steps.append(events.Replied(position=position, reply=Reply(model="made-up", text=code, usage=USAGE)))
    recorder.record(*steps, events.Evaluated(position=brief.position.but(step=3, role="evaluator"), verdict=verdict))
    return attempt


def _approach(attempt: Attempt) -> str:
    """A lineage drifts into its epoch's rut as it goes on."""
    in_rut = chance.random() < (attempt.position.attempt - 1) / 6
    return f"approach {attempt.position.epoch if in_rut else int(APPROACHES * chance.random() ** 2)}"


def _on_a_map(reading: events.Measured) -> events.Measured:
    return reading.but(shadows={name: (chance.gauss(0, 0.4), chance.gauss(0, 0.4)) for name in reading.assigned})


def measure(folder: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times = [_times(browser, folder) for _ in range(3)]
    for what in times[0]:
        print(f"{what}: {statistics.median(it[what] for it in times):.3f} s, as the median of 3")


def _times(browser: Browser, folder: Path) -> dict[str, float]:
    """The server is a process of its own, and reads nothing until the page asks."""
    times, watch = {}, [sys.executable, "-m", "unrut", "watch", str(folder), "--port", "0"]

    @contextmanager
    def timing(what: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        times[what] = time.perf_counter() - start

    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().split()[-1]
        for what in ("First view, from a server that has not read the run", "First view, in a second tab"):
            page = browser.new_page()
            with timing(what):
                page.goto(address)
                page.wait_for_selector(".chart canvas")
            page.goto("about:blank")
        page.goto(address)
        page.wait_for_selector(".chart canvas")
        with timing("The slider, moved to the middle"):
            page.get_by_label("Attempts shown").evaluate(SLIDE_TO_THE_MIDDLE)
            page.wait_for_selector("text=After attempt")
        page.close()
        server.terminate()
    return times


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

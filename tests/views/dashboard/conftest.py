import asyncio
import itertools
import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import unrut
from tests.cohorts import asked_for, intents, program, source
from tests.scripted import ScriptedServer
from tests.views.dashboard.runs import Played
from unrut.archive.folder import RunFolder
from unrut.views.dashboard.report import write_report
from unrut.views.dashboard.server import serving

MARKUP = "<img src=x onerror='window.pwned=1'></script><script>window.pwned=1</script>"
SERVER_GONE = re.compile("ERR_(CONNECTION|SOCKET_NOT_CONNECTED|EMPTY_RESPONSE|INCOMPLETE|CONTENT_LENGTH)")
TEN_TIMES_AS_OFTEN = (
    "{ const wait = setTimeout; setTimeout = (act, time = 0, ...rest) => wait(act, time / 10, ...rest); }"
)

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.fail("These tests need `chromium` on PATH. On Debian, `make test` installs it.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that fails its test on any console error, any request that leaves the machine, and any live markup."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, faults = context.new_page(), []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    page.route(re.compile(r"^(?!http://127\.0\.0\.1:|file:|data:|blob:)"), refuse)
    page.add_init_script(TEN_TIMES_AS_OFTEN)
    page.on("console", lambda it: it.type == "error" and not SERVER_GONE.search(it.text) and faults.append(it.text))
    page.on("pageerror", faults.append)
    yield page
    assert page.evaluate("[window.pwned, document.images.length]") == [None, 0]
    context.close()
    assert faults == []


@pytest.fixture
def watch(page):
    """Open the dashboard on a folder, at a view."""
    with ExitStack() as stack:

        def watch(path, **route):
            page.goto(stack.enter_context(serving(Path(path), port=0)) + f"#{urlencode(route)}")

        yield watch


@pytest.fixture
def report(page, tmp_path):
    """Write a run's report, and open it."""
    numbers = itertools.count()

    def report(path, **route):
        write_report(RunFolder(path), file := tmp_path / f"report{next(numbers)}.html")
        page.goto(f"{file.as_uri()}#{urlencode(route)}")

    return report


@pytest.fixture(params=["watch", "report"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def played(tmp_path):
    with ExitStack() as stack:

        def played(settings, score, *arguments, name="run", **more):
            return stack.enter_context(closing(Played(tmp_path / "runs" / name, settings, score, *arguments, **more)))

        yield played


@dataclass
class Show:
    """A run that collapses, restarts and recovers. It holds its calls back at the start of each act, until let go."""

    folder: object
    acts: list = field(default_factory=lambda: [threading.Event() for _ in range(3)])
    fresh_starts: int = 0
    made: int = 0

    async def script(self, request):
        if "three questions" in request.text:
            probe = {"artifact": source("sort", 0, request.index), "prediction": f"Worse. {MARKUP}"}
            answers = {"for": "It rose.", "against": MARKUP, "check": "Sort.", "decision": "continue"}
            return json.dumps(answers | ({"probe": probe} if "SCORE = 20" in request.text else {}))
        if "Write a note to yourself" in request.text:
            return f"=Think again. {MARKUP}"
        self.made += 1
        self.fresh_starts += "SERIAL" not in request.text
        is_rut = "SCORE = 10\n" in request.text.split("# Your best so far")[-1] or self.fresh_starts <= 4
        if self.made > 8:
            await asyncio.to_thread(self.acts[0 if is_rut else 1 if self.made <= 36 else 2].wait)
        approach = "loop" if is_rut else asked_for(request)
        return program(approach, 10 if is_rut else 20 if approach == "heap" else 1, request.index, MARKUP)

    def let_go(self):
        for act in self.acts:
            act.set()


@pytest.fixture
def show(config, tmp_path):
    show = Show(tmp_path / "runs" / "first")
    settings = {
        "task.prompt": f"Write largest(items). {MARKUP}",
        "cohort.intents": intents("loop", "sort", "heap") | {"<b>bold</b>": "APPROACH-recursion"},
        "controller.questions": True,
        "budget.attempts": 48,
    }
    with ScriptedServer(show.script) as server, ThreadPoolExecutor(1) as thread:
        arguments = {"out": show.folder, "overrides": settings, "progress": False}
        show.folder.mkdir(parents=True)
        show.running = thread.submit(unrut.run, {**config, "model": server.model}, **arguments)
        yield show
        show.let_go()

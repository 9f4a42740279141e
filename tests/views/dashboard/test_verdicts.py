"""The page says how a run stands, at each moment, and `status`, a report and the result say the same."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import yaml
from playwright.sync_api import expect
from typer.testing import CliRunner

import unrut
from tests.cohorts import program
from tests.scripted import Response, ScriptedServer
from tests.views.dashboard.reading import card, chart, figure, open_view
from tests.views.dashboard.runs import by_lineage
from unrut.cli.main import app
from unrut.core.events import Noted

POLISHED = {"controller.polish": 0.2, "budget.attempts": 60}
NEVER = {"controller.restart": "never"}


def status(path):
    return " ".join(CliRunner().invoke(app, ["status", str(path)]).output.split())


def one_rut(number, brief):
    return "Sorting"


def rut_at_first(number, brief):
    return "Sorting" if brief.position.epoch == 0 else by_lineage(number, brief)


@pytest.mark.parametrize("policy", ["fixed", "adaptive"])
@pytest.mark.parametrize(
    ("settings", "score", "category", "said"),
    [
        (
            NEVER,
            lambda *_: 5,
            one_rut,
            ['It ended stuck on "Sorting".', "Restarts are turned off.", "is a gamble"],
        ),
        (
            {},
            lambda number, _: number,
            by_lineage,
            ["Never stuck: it tried", "The polish improved", "is likely to help"],
        ),
        (
            {},
            lambda number, brief: 5 + number * bool(brief.position.epoch),
            rut_at_first,
            ['It got out of a rut on "Sorting"', "after the restart at attempt 13, until which the best score was 5."],
        ),
        (
            NEVER,
            lambda *_: 5,
            by_lineage,
            ["It stayed varied, but gained nothing after attempt 1.", "polish gained nothing"],
        ),
    ],
    ids=["stuck", "healthy", "recovered", "stalled"],
)
def test_a_finished_run_gets_one_verdict_on_all_of_it(
    page, watch, report, played, policy, settings, score, category, said
):
    result = played(POLISHED | settings | {"controller.policy": policy}, score, category).to_the_end()
    printed = status(result.path)
    assert "polish" in [it.kind for it in result.decisions]
    assert [it for it in said if it not in " ".join(result.verdict)] == []
    assert " ".join(result.verdict) in printed

    for show in (watch, report):
        show(result.path)
        expect(page.locator("h1")).to_have_text(result.verdict[0])
        expect(page.locator(".findings dd")).to_have_text(result.verdict[1:])
        assert f"Concentration {figure(page, 'Concentration').locator('b').inner_text()}," in printed
        expect(figure(page, "Concentration")).to_contain_text("above 0.50")


@pytest.mark.parametrize(
    ("score", "category", "start", "live", "at_the_end"),
    [
        (lambda *_: 5, one_rut, None, 'Stuck: 4 of 4 lineages are doing the same thing ("Sorting")', "It ended stuck"),
        (lambda *_: None, by_lineage, 1, "No attempt has got a score: error (20).", "No attempt has got a score"),
        (lambda n, _: n, by_lineage, 99, "nothing has beaten the starting program's 99", "Nothing beat the starting"),
    ],
    ids=["never restarted", "all failed", "nothing beat the start"],
)
def test_a_run_that_gets_nowhere_says_so(page, watch, played, score, category, start, live, at_the_end):
    run = played(NEVER | {"budget.attempts": 30}, score, category, start=start).play(20)
    watch(run.path)

    expect(page.locator("h1")).to_contain_text(live)
    expect(page.locator("#standing.good")).to_have_count(0)
    assert live in status(run.path)
    run.to_the_end()
    expect(page.locator("h1")).to_contain_text(at_the_end)
    expect(page.locator("pre", has_text="Feedback on")).to_have_count(int(start == 1))


def test_a_win_by_rounding_is_a_tie_and_goes_to_the_first(played):
    result = played({"budget.attempts": 12}, lambda number, _: 0.3 + number * 1e-16 if number > 2 else 0).to_the_end()

    assert "Of 10 attempts with the best score, the first was L3.1" in " ".join(result.verdict)


@pytest.mark.parametrize(
    ("settings", "score", "said"),
    [
        ({"controller.polish": 0.3}, lambda number, _: 1 if number < 30 else number, "gained again only at the end"),
        ({}, lambda number, _: None if number < 38 else number, "the first score came only in the last 13 attempts"),
    ],
    ids=["a gain in the polish", "a late first score"],
)
def test_what_comes_late_in_a_run_is_told_truly(played, settings, score, said):
    result = played({"budget.attempts": 40, **NEVER, **settings}, score, one_rut).to_the_end()

    assert said in " ".join(result.verdict)
    assert not any(
        word in " ".join(result.verdict) for word in ("from none", "was none", "nothing better", "ended stuck")
    )


def test_steps_below_min_gain_are_not_called_nothing(played):
    result = played({"budget.attempts": 30, **NEVER}, lambda number, _: 1 + number * 1e-8).to_the_end()

    assert result.verdict[0] == "It stayed varied, but gained next to nothing after attempt 1."


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        (Response(status=429), "is limiting the rate of calls"),
        (Response(drop=True), "is unavailable"),
        (Response(delay=600), "openai/scripted has not answered 4 calls."),
    ],
    ids=["429", "down", "hangs"],
)
def test_why_nothing_moves_is_said_with_since_when(page, watch, config, tmp_path, monkeypatch, trouble, said):
    monkeypatch.setattr("unrut.archive.standing._LONGEST_PAUSE", 1)
    monkeypatch.setattr("unrut.cohort.calling._LONGEST_BACKOFF", 0.1)
    is_mended, folder = threading.Event(), tmp_path / "run"

    async def script(request):
        if request.index >= 4 and trouble.delay:
            await asyncio.to_thread(is_mended.wait)
        return trouble if request.index >= 4 and not is_mended.is_set() else program("loop", 1, request.index)

    folder.mkdir()
    with ScriptedServer(script) as server, ThreadPoolExecutor(1) as thread:
        settings = {"model": server.model, "cohort.memory": 0}
        running = thread.submit(unrut.run, config, overrides=settings, out=folder, progress=False)
        try:
            watch(folder, run="run")
            expect(page.locator("h1")).to_contain_text(said)
            expect(page.locator("h1")).to_contain_text(" since ")
            expect(page.locator("#standing.bad, #standing.warn")).to_have_count(1)
            assert said in status(folder)
        finally:
            is_mended.set()
        expect(page.locator("h1")).to_have_text(running.result().verdict[0])


SLIDE = """async (at) => {
  const slider = document.querySelector("input[type=range]");
  slider.value = at;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  const text = (selector) => document.querySelector(selector)?.textContent;
  while (!new RegExp(`(attempt|All) ${at} `).test(text("#when"))) await new Promise((resolve) => setTimeout(resolve));
  return [".figures b", ".figures a", ".figures > :last-child small", "main td a", "main td.number"].map(text);
}"""


def test_at_every_position_of_the_slider_the_header_and_the_table_are_those_of_the_result(page, either, played):
    dice = Random(0)
    settings = {"cohort.size": 16, "budget.attempts": 260, "controller.polish": 0.1, "controller.policy": "adaptive"}
    result = played(settings, lambda n, _: None if n % 7 == 1 else n + dice.randrange(9), by_lineage).to_the_end()
    either(result.path, view="portfolio")
    expect(page.locator("main tbody").first).to_be_visible()

    for at in range(261):
        score, name, spend, first_in_table, its_score = page.evaluate(SLIDE, at)
        best = max((it for it in result.attempts[:at] if it.score), key=lambda it: it.score, default=None)
        assert (name, score) == ((best.id, f"{best.score:g}") if best else (None, "\N{EN DASH}")), at
        assert (first_in_table, its_score) == (name, best and score), at
        assert spend.startswith(f"{at} attempt"), at


def test_the_past_has_no_notes_decisions_or_readings_from_the_future(page, either, played):
    run = played({"budget.attempts": 40}, lambda *_: 5, rut_at_first).play(10)
    run.recorder.record(Noted(message="Said after the tenth."))
    result = run.to_the_end()
    restart = next(it.after for it in result.decisions if it.kind == "restart")
    either(result.path, at=9)

    expect(page.locator("#when")).to_have_text("After attempt 9 of 40")
    expect(card(page, "Notes")).not_to_contain_text("Said after")
    expect(card(page, "What the controller did")).to_contain_text("no reason to act")
    expect(page.locator(".findings")).to_have_count(0)
    expect(page.locator(".approaches li")).to_have_text(["#1 Sorting \N{MULTIPLICATION SIGN} 9"])
    assert max(x for line in chart(page, "shares")["series"][:-1] for x, _ in line["data"]) == 9
    page.get_by_label("Attempts shown").fill(str(restart))
    expect(card(page, "Notes")).to_contain_text("Said after the tenth.")
    expect(page.locator("#standing")).to_contain_text(f"a restart, after attempt {restart}")


def test_a_report_of_a_live_run_says_when_that_was(page, report, played):
    report(played({}, lambda number, _: number).play(5).path)

    expect(page.locator("#where .badge")).to_contain_text("was running on ")
    open_view(page, "Budget")
    expect(page.get_by_role("button", name="Stop")).to_be_disabled()


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_page_that_outlives_run_watch_does_not_say_running(page, config, tmp_path, is_killed):
    is_seen = threading.Event()

    async def script(request):
        await asyncio.to_thread(is_seen.wait)
        return program("loop", 1, request.index)

    with ScriptedServer(script) as server:
        (tmp_path / "run.yaml").write_text(yaml.safe_dump(config | {"model": server.model}))
        words = [sys.executable, "-m", "unrut", "run", tmp_path / "run.yaml", "--watch", "--out", tmp_path / "run"]
        with subprocess.Popen(words, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            try:
                page.goto(process.stderr.readline().split()[-1])
                expect(page.locator("#where .badge")).to_have_text("running", timeout=120_000)
                if is_killed:
                    process.kill()
            finally:
                is_seen.set()
            process.communicate(timeout=120)

    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator("#where .badge")).to_contain_text("was running on " if is_killed else "finished")

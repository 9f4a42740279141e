"""What the views show of finished runs."""

import json
import re
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

import unrut
from tests.cohorts import program
from tests.orchestrator.test_suites import SUITE, human_eval, solver
from tests.views.dashboard.reading import VIEWS, card, chart, copied, figure, open_view
from tests.views.dashboard.runs import FOUR
from tests.views.test_summary import printed
from unrut.archive.folder import RunFolder

FIXTURES = Path(__file__).parents[2] / "fixtures"
STORED = sorted(it.parent.relative_to(FIXTURES).as_posix() for it in FIXTURES.glob("*/*/*/journal.sqlite"))
ONE_LINEAGE = {"cohort.size": 1, "controller.restart": "never"}
TICKS = """node => echarts.getInstanceByDom(node).getModel().getComponent("yAxis", 2).axis
    .getViewLabels().map(it => it.formattedLabel)"""


def rising(number, brief):
    return number


def long_program(number, brief):
    return "".join(f"line_{line} = {number if line == 150 else 0}  # <b>\\u00e9</b>\n" for line in range(1, 201))


@pytest.fixture
def stored(tmp_path):
    return lambda name: shutil.copytree(FIXTURES / name, tmp_path / "stored")


@pytest.mark.parametrize("name", STORED)
def test_a_run_of_any_release_shows_its_best_and_its_calls_in_a_narrow_window(page, watch, stored, name):
    result = unrut.load(folder := stored(name))
    page.set_viewport_size({"width": 390, "height": 800})
    watch(folder, problem=result.best.problem or "")

    expect(figure(page, "Best score")).to_contain_text(result.best.id)
    for view in VIEWS:
        open_view(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, view
    page.get_by_label("Attempt", exact=True).fill(
        next(it.id for it in result.attempts if it.problem == result.best.problem)
    )
    page.keyboard.press("Enter")
    expect(card(page, "Model calls")).to_contain_text("actor")


def test_a_suite_has_an_overview_and_each_problem_its_own_page(page, either, play, tmp_path):
    problems = [human_eval(number) | {"task_id": name} for number, name in [(9, 602), (0, 11)]]
    (tmp_path / "suite.jsonl").write_text("".join(json.dumps(it) + "\n" for it in problems))
    result, _ = play(solver, SUITE | {"task.suite": tmp_path / "suite.jsonl", "cohort.attempts": 2})
    either(result.path)

    expect(page.locator("h1")).to_have_text("Solved 1 of 2 problems (50%).")
    expect(card(page, "Solve rate")).to_contain_text("50%")
    page.get_by_role("link", name="602").click()
    expect(card(page, "Notes")).to_contain_text("add_9")
    page.get_by_label("Problem").select_option("11")
    expect(card(page, "Notes")).to_contain_text("add_0")
    expect(page.locator("h1")).to_contain_text("reached its target")


@pytest.mark.parametrize("sign", [1, -1])
def test_scores_over_many_magnitudes_get_a_log_scale(page, watch, played, sign):
    settings = {"budget.attempts": 14, "task.direction": "minimize" if sign > 0 else "maximize"}
    watch(played(settings, lambda number, _: sign * 2 * 10.0 ** (7 - number)).to_the_end().path)

    heights = [height for _, height in chart(page, "on a log scale")["series"][-2]["data"]]
    assert [abs(b - a) for a, b in pairwise(heights[:14])] == pytest.approx([1] * 13)
    expect(figure(page, "Best score").locator("b")).to_have_text(f"{2 * sign}e-7")


def test_scores_that_differ_in_the_seventh_digit_are_told_apart(page, watch, played):
    result = played({"budget.attempts": 8}, lambda number, _: 2.63598 + number * 1e-7).to_the_end()
    watch(result.path)
    ticks = page.get_by_role("img", name="best score").evaluate(TICKS)
    open_view(page, "Portfolio")

    scores = ["2.6359808", "2.6359807", "2.6359806", "2.6359805"]
    expect(card(page, "Portfolio").locator("tbody td:nth-child(2)")).to_have_text(scores)
    assert [score for score in scores if score not in printed(RunFolder(result.path))] == []
    assert len(set(ticks)) == len(ticks) > 1


def test_each_of_forty_approaches_can_be_found_named_and_highlighted(page, watch, played):
    settings = {"cohort.size": 40, "budget.attempts": 80, "controller.restart": "never"}
    result = played(settings, rising, lambda _, brief: f"Method {brief.position.lineage}").to_the_end()
    watch(result.path)
    bands = [it for it in chart(page, "shares")["series"] if "areaStyle" in it]
    assert len({it["areaStyle"]["color"] for it in bands}) == len(bands) == len(set(result.colors.values())) == 40

    page.get_by_label("Find an approach").fill("l37")
    page.locator(".approaches").get_by_role("button").click()
    expect(page.locator("#standing")).to_contain_text("Highlighted: #37 Method L37")
    lit = [it["id"] for it in chart(page, "shares")["series"] if it.get("areaStyle", {}).get("opacity", 0) > 0.5]
    assert lit == ["band Method L37"]
    open_view(page, "Lineages")
    expect(page.locator(".tree a:not(.dim)")).to_have_count(2)
    *points, labels = chart(page, "map")["series"]
    assert {it["name"] for it in labels["data"]} == result.colors.keys()
    assert sum(len(it["data"]) for it in points if it["itemStyle"]["opacity"] > 0.5) == 2
    open_view(page, "Portfolio")
    expect(page.locator("tr.chosen")).to_contain_text("L37.2")


def test_the_winners_steps_show_idea_gain_and_a_diff_as_in_a_review(page, either, played):
    result = played(ONE_LINEAGE | {"budget.attempts": 3}, lambda n, _: 1.5 * n, code=long_program).to_the_end()
    either(result.path, view="winner")

    expect(page.locator(".steps > li > p")).to_have_text(["Idea 1.", "Idea 2.", "Idea 3."])
    expect(page.locator(".steps .toned")).to_have_text(["+1.5", "+1.5"])
    expect(page.locator(".file summary")).to_have_text("solution.py +1 \N{MINUS SIGN}1")
    expect(page.locator(".line.added").last).to_have_attribute("data-line", "150")
    expect(page.locator(".line.added").last).to_be_in_viewport()
    expect(page.locator(".fold")).to_have_text(["Show 146 lines", "Show 47 lines"])
    page.get_by_role("button", name="Show 47 lines").click()
    expect(page.locator(".code tr").last).to_contain_text("line_200 = 0  # <b>")
    page.get_by_role("button", name="Copy").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert copied(page) == Path(download.value.path()).read_text("utf-8") == result.best.artifact
    assert download.value.suggested_filename == "solution.py"

    open_view(page, "Lineages")
    expect(page.locator(".tree line.winning")).to_have_count(2)
    page.locator(".tree a").first.click()
    expect(page.locator(".file summary")).to_have_text("solution.py 200 lines")


def test_a_repositorys_patch_is_shown_by_file_and_downloaded_whole(page, watch, stored):
    result = unrut.load(folder := stored("format-2/repository/stored"))
    watch(folder, view="attempt")

    expect(page.locator(".file summary")).to_have_text("src/ledger/sums.py +1 \N{MINUS SIGN}1")
    expect(page.locator("td.added:not(.line)")).to_have_text("COST = 5")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").first.click()
    assert Path(download.value.path()).read_text("utf-8") == result.best.artifact


def test_an_interval_a_holdout_and_the_front_are_shown(page, watch, play, config, tmp_path):
    noisy = "import random, runpy\ndef evaluate(path):\n    it = runpy.run_path(path)['SCORE']\n"
    noisy += "    return {'score': it + random.SystemRandom().random() / 9, 'size': it}\n"
    for name in ("evaluate.py", "final.py"):
        (tmp_path / "task" / name).write_text(noisy)
    settings = {"task.tradeoffs": {"size": "minimize"}, "evaluator.holdout": tmp_path / "task" / "final.py"}
    result, _ = play(lambda it: program("loop", it.index, it.index), settings | {"cohort.memory": 0})
    watch(result.path, view="portfolio")

    expect(figure(page, "Best score")).to_contain_text(f"99% interval {result.best.interval[0]:.6g} to")
    expect(figure(page, "On the holdout").locator("b")).to_have_text(f"{result.best.holdout:.6g}")
    expect(card(page, "Front").locator("tbody tr")).to_have_count(len(result.front))
    assert len(chart(page, "against size")["series"][0]["data"]) == len(result.front) > 2


def test_the_budget_is_told_by_move_and_intent_and_the_advice_stands_beside_the_weights(page, watch, played):
    settings = {"cohort.size": 8, "cohort.intents": FOUR, "controller.policy": "adaptive", "budget.attempts": 60}
    result = played(settings, lambda number, brief: number * (brief.intent_name == "exact")).to_the_end()
    watch(result.path, view="budget")

    rows = [*result.moves, *result.intents]
    expect(page.locator(".yields td:first-child")).to_have_text([it.name for it in rows])
    expect(page.locator(".yields td:nth-child(2)")).to_have_text([str(it.attempts) for it in rows])
    open_view(page, "Intents")
    expect(page.locator("tr", has=page.get_by_label("Weight of exact"))).to_contain_text("keep led to the best result")


def test_the_keyboard_leads_into_the_lineages_and_along_one(page, watch, played):
    watch(played(ONE_LINEAGE | {"budget.attempts": 4}, lambda number, _: -number).to_the_end().path, view="lineages")
    expect(page.locator(".tree")).to_be_visible()

    def tab_to(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.closest('main') && document.activeElement.innerText") == text:
                return
        pytest.fail(f"The Tab key never reaches {text}.")

    tab_to("L1.1")
    page.keyboard.press("Enter")
    expect(card(page, "Feedback")).to_contain_text("L1.1")
    tab_to("later \N{RIGHTWARDS ARROW}")
    for name in ("L1.2", "L1.3", "L1.4", "L1.4"):
        page.keyboard.press("Enter")
        expect(card(page, "Feedback")).to_contain_text(name)


def test_a_comparisons_runs_are_grouped_by_strategy_and_the_best_come_first(page, watch, played, tmp_path):
    for strategy, level in [("alpha", 5), ("beta", 1)]:
        for seed in range(7):
            settings = {"budget.attempts": 1, "task.direction": "minimize"}
            played(settings, lambda *_, it=level - seed / 10: it, name=f"task/{strategy}/seed-{seed}").to_the_end()
    watch(tmp_path / "runs")

    seeds = [f"seed-{seed}" for seed in reversed(range(7))]
    expect(page.locator("tbody td:first-child")).to_have_text(["beta", *seeds, "alpha", *seeds])
    expect(page.locator("tbody td:nth-child(2)").first).to_have_text("0.7")
    assert len({it["lineStyle"]["color"] for it in chart(page, "best score")["series"]}) == 2


def test_fourteen_runs_are_sorted_by_their_best_in_colours_of_their_own(page, watch, played, tmp_path):
    for number in range(14):
        played({"budget.attempts": 1}, lambda *_, it=number * 5 % 14: it, name=f"run{number}").to_the_end()
    watch(tmp_path / "runs")

    expect(page.locator("tbody td:nth-child(2)")).to_have_text([re.compile(f"^{it}$") for it in range(13, -1, -1)])
    assert len({it["lineStyle"]["color"] for it in chart(page, "best score")["series"]}) == 14

"""A live run: what its updates leave alone, and how it is steered from the page."""

import shutil
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from tests.cohorts import intents
from tests.in_memory import BASE
from tests.views.dashboard.reading import card, copied, open_view
from tests.views.dashboard.runs import FOUR
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.core.config.loading import load_config
from unrut.core.events import Resumed
from unrut.orchestrator.steering import send

WITH_INTENTS = {"cohort.size": 8, "cohort.intents": FOUR, "controller.restart": "never"}
SELECT = "node => { getSelection().selectAllChildren(node); return getSelection().toString(); }"


def rising(number, brief):
    return number


def long_program(number, brief):
    return "".join(f"line_{line} = {number if line == 150 else 0}\n" for line in range(200))


def weights(run):
    return {name: intent.weight for name, intent in run.state.config.cohort.intents.items()}


def test_fifty_updates_lose_nothing_that_is_read_typed_or_clicked(page, watch, played):
    run = played(WITH_INTENTS, rising, lambda number, _: f"approach {number % 12}", long_program).play(12)

    def update():
        run.play()
        expect(page.locator("#when")).to_have_text(f"All {run.state.finished} attempts")

    def place():
        return page.evaluate("[scrollY, getSelection().toString(), document.querySelectorAll('details[open]').length]")

    watch(run.path, view="attempt")
    page.locator("summary", has_text="actor").click()
    assert "The prompt of" in page.locator("details[open] pre").first.evaluate(SELECT)
    reading = place()
    for _ in range(10):
        update()
    assert place() == reading
    assert reading[0] > 1_000

    for view, label, text in [
        ("Attempt", "Attempt", "L7.1xyz"),
        ("Compare", "To attempt", "L3.2xyz"),
        ("Intents", "Weight of exact", "12.345"),
        ("Overview", "Find an approach", "proach 1"),
        ("Budget", "Limit on attempts", "20000"),
    ]:
        open_view(page, view)
        page.get_by_label(label, exact=True).fill("")
        for key in text:
            page.keyboard.type(key)
            update()
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
        expect(page.get_by_label(label, exact=True)).to_be_focused()

    open_view(page, "Portfolio")
    for _ in range(8):  # Each update puts another row where the pointer is.
        link = card(page, "Portfolio").locator("tbody tr").first.get_by_role("link").first
        name = link.inner_text()
        link.hover()
        page.mouse.down()
        run.play()
        page.wait_for_timeout(300)  # Several of the page's looks.
        page.mouse.up()
        expect(page.get_by_label("Attempt", exact=True)).to_have_value(name)
        open_view(page, "Portfolio")
    assert run.state.finished >= 12 + 50


def test_a_steer_from_elsewhere_is_shown_and_survives_apply(page, watch, played):
    run = played(WITH_INTENTS, rising).play(8)
    watch(run.path, view="intents")
    page.get_by_label("Weight of exact").fill("5")
    send(run.folder, {"cohort.intents.greedy.weight": 3}, None)
    expect(page.get_by_label("Weight of greedy")).to_have_value("3")
    page.get_by_role("button", name="Apply").click()

    expect(page.get_by_role("status")).to_have_text("Applied.")
    assert weights(run) == {"greedy": 3, "search": 1, "exact": 5, "random": 1}


def test_apply_says_what_will_happen_and_then_shows_it(page, watch, played):
    run = played(WITH_INTENTS, lambda number, brief: number + 100 * (brief.intent_name == "exact")).play(8)
    watch(run.path, view="intents")
    slots_now = card(page, "Tune").locator("tbody td:nth-child(3)")
    expect(slots_now).to_have_text(["2", "2", "2", "2"])
    page.get_by_label("Weight of exact").fill("0")
    page.get_by_label("Weight of random").fill("0")

    expect(page.locator(".slots")).to_have_text(["4", "4", "0", "0"])
    expect(page.locator(".effects")).to_contain_text("This archives 2 lineages: L8, L4.")
    expect(page.locator(".effects")).to_contain_text('L3 is a leader, so it goes on with "exact"')
    page.get_by_role("button", name="Apply").click()
    expect(slots_now).to_have_text(["3", "3", "2", "0"])
    assert run.state.searches[""].decisions[-1].lineages == ("L8", "L4")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"cohort.intents": "auto"}, "The planner is turned off."),
        ({"controller.polish": 0.5, "budget.attempts": 24}, "The polish uses no intents, so nothing changes"),
        ({"controller.policy": "adaptive"}, "The weights steer fresh samples"),
        ({}, "No lineage moves now."),
    ],
    ids=["planned", "polish", "adaptive", "slight"],
)
def test_what_apply_would_do_beside_the_deal_is_said_beforehand(page, watch, played, settings, said):
    watch(played(WITH_INTENTS | settings, rising).play(10).path, view="intents")
    page.get_by_label("Weight of exact").fill("1.1")
    expect(page.locator(".effects")).to_contain_text(said)


def test_apply_in_a_suite_says_that_it_holds_for_every_problem(page, watch, tmp_path):
    folder = RunFolder(shutil.copytree(Path(__file__).parents[2] / "fixtures/format-1/suite/run", tmp_path / "suite"))
    with folder.driving(new=False), folder.read() as journal:
        state = journal.fold()
        planned = load_config(state.config, {"cohort.intents": intents("loop", "sort")})
        with Journal.write(folder.journal) as writer:
            writer.append([Resumed(**dict(state.started.but(config=planned)) | {"kind": "resumed"})], elapsed=99)
        watch(folder.path, view="intents")
        page.get_by_label("Weight of loop").fill("3")
        expect(page.locator(".effects")).to_contain_text("every problem that is open or still to come")


def test_the_yaml_takes_the_place_of_the_configs_own_section(page, watch, played, tmp_path):
    start = {"brief": "Begin well.", "initial": tmp_path / "task" / "starts" / "good.py"}
    cohort = {"size": 6, "attempts": 7, "intents": {"a.b": "Say: yes", "warm": start}}
    run = played({"cohort": cohort, "evaluator.file": tmp_path / "task" / "evaluate.py"}, rising).play(3)
    watch(run.path, view="intents")
    page.get_by_label("Weight of a.b").fill("-1")
    expect(page.get_by_role("button", name="Copy the YAML")).to_be_disabled()
    expect(page.locator(".effects")).to_contain_text("weight")
    expect(page.locator(".yaml")).not_to_contain_text("cohort")
    page.get_by_label("Weight of a.b").fill("2.5")
    page.get_by_role("button", name="Copy the YAML").click()

    text, config = copied(page), tmp_path / "task" / "run.yaml"
    config.parent.mkdir()
    config.write_text(yaml.safe_dump({key: BASE[key] for key in BASE if key != "cohort"}) + text)
    pasted = load_config(config).cohort
    assert str(tmp_path) not in text
    assert (pasted.size, pasted.attempts, pasted.intents["a.b"].weight) == (6, 7, 2.5)
    assert pasted.intents["warm"] == run.state.config.cohort.intents["warm"]


def test_the_budget_is_raised_and_the_run_restarted_and_stopped(page, watch, played):
    run = played({"budget.attempts": 20, "controller.polish": 0.5}, rising).play(12)
    watch(run.path, view="budget")
    expect(page.get_by_role("button", name="Restart")).to_be_disabled()
    for limit, said in [("many", "must be a whole number"), ("5", "reached already"), ("200", "the polish is over")]:
        page.get_by_label("Limit on attempts").fill(limit)
        expect(page.locator(".effects")).to_contain_text(said)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("The budget is changed.")
    for action, said in [("Restart", "has restarted"), ("Stop", "is stopping")]:
        page.get_by_role("button", name=action).click()
        page.get_by_role("button", name=f"{action} the run").click()
        expect(page.get_by_role("status")).to_contain_text(said)

    open_view(page, "Overview")
    expect(card(page, "Notes")).to_contain_text("Changed at attempt 12: budget.attempts = 200")
    assert (run.state.config.budget.attempts, run.state.searches[""].epoch.number) == (200, 2)
    assert [it.command.action for it in run.state.obeyed.values()] == [None, "restart", "stop"]

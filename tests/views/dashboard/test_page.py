"""The page in a real browser."""

import re
import shutil
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.cohorts import events
from tests.views.dashboard.reading import VIEWS, card, open_view
from unrut.archive.folder import RunFolder
from unrut.core.events import Steered
from unrut.views.dashboard.report import write_report
from unrut.views.dashboard.server import serving


def test_a_live_run_is_followed_through_a_restart_and_tuned(page, show):
    with serving(show.folder, port=0) as address:
        page.goto(address)
        verdict = page.locator("h1")
        expect(verdict).to_contain_text("4 of 4 lineages are doing the same thing")
        expect(page.locator("#where .badge")).to_have_text("running")
        assert "token" not in page.url

        show.acts[0].set()
        restart = page.locator("details", has=page.locator(".badge.restart"))
        restart.locator("summary").press("Enter")
        expect(restart).to_contain_text("attempts without gain")
        show.acts[1].set()
        expect(verdict).to_contain_text("Exploring")

        open_view(page, "Intents")
        page.get_by_label("Weight of heap").fill("-1")
        expect(page.locator(".effects")).to_contain_text("weight")
        page.get_by_label("Weight of heap").fill("9")
        expect(page.locator("tr", has=page.get_by_label("Weight of heap")).locator(".slots")).to_have_text("3")
        expect(page.locator("main pre")).to_contain_text("weight: 9")
        page.get_by_role("button", name="Apply to the live run").click()
        expect(page.get_by_role("status")).to_have_text("Applied.")

        show.let_go()
        expect(page.locator("#where .badge")).to_have_text("finished")
        page.goto("about:blank")

    (steered,) = (event for event in events(show.running.result()) if isinstance(event, Steered))
    assert steered.config.cohort.intents["heap"].weight == 9


def test_every_view_works_from_the_server_and_from_a_report(page, show, tmp_path):
    show.let_go()
    result = show.running.result()
    write_report(RunFolder(result.path), tmp_path / "report.html")
    with serving(result.path, port=0) as address:
        for start in (address, (tmp_path / "report.html").as_uri()):
            page.goto(start)
            for width in (800, 1920):
                page.set_viewport_size({"width": width, "height": 900})
                page.get_by_role("button", name="Light / dark").click()
                for view in VIEWS:
                    open_view(page, view)
                    assert page.evaluate("document.documentElement.scrollWidth") <= width

            expect(page.locator(".code")).to_contain_text("<img src=x onerror")
            expect(page.locator(".code .keyword").first).to_have_text("import")
            expect(page.locator("main")).to_contain_text("It decided to continue.")
            page.locator("summary", has_text="actor").click()
            expect(card(page, "Model calls")).to_contain_text("Use APPROACH-heap.")
            page.get_by_role("link", name="See how it did.").click()
            expect(page.locator("main")).to_contain_text("This attempt is a probe.")

            open_view(page, "Portfolio")
            expect(page.locator("section", has_text="Shown to")).to_contain_text(re.compile(r"Epoch 0.*L[5-8]"))
            page.get_by_role("link", name="with the best").first.click()
            expect(page.locator(".code .added", has_text="import heapq")).to_be_visible()
            open_view(page, "Portfolio")

            page.get_by_label("Attempts shown").fill("12")
            page.reload()
            expect(page.locator("h1")).to_contain_text("4 of 4 lineages")
            expect(page.locator("main")).to_contain_text("No lineage has ended yet.")


def test_a_folder_lists_finished_crashed_and_unreadable_runs(page, show):
    show.let_go()
    first = show.running.result().path
    crashed = shutil.copytree(first, first.with_name("crashed"))
    with closing(sqlite3.connect(crashed / "journal.sqlite")) as database:
        database.executescript("DELETE FROM events WHERE cursor > 80")
    (shutil.copytree(first, first.with_name("damaged")) / "journal.sqlite").write_text("Not a database. " * 99)

    with serving(first.parent, port=0) as address:
        page.goto(address)
        expect(page.locator("main .badge")).to_have_text(["finished", "crashed", "unreadable"])
        expect(page.locator("canvas")).to_have_count(2)
        page.get_by_role("link", name="crashed").click()
        expect(page.locator("#standing")).to_contain_text("unrut resume")
        page.goto(f"{address}#run=../elsewhere")
        expect(page.get_by_role("alert")).to_contain_text("There is no run")
        page.goto("about:blank")


def test_an_empty_folder_says_so(page, tmp_path):
    with serving(tmp_path, port=0) as address:
        page.goto(address)
        expect(page.locator("main")).to_contain_text("There is no run here yet.")
        page.goto("about:blank")

"""A run of each released format, with its result as that release exported it. Never write these files again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import unrut
from tests.cohorts import events
from unrut.archive.folder import RunFolder
from unrut.archive.journal import FORMAT
from unrut.dashboard.report import write_report

FIXTURES = Path(__file__).parents[1] / "fixtures"


def holds(now, then):
    """Whether all that was there then is there now. Fields may have been added since."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_released_run_opens_whole_and_is_not_touched(number, tmp_path):
    folder = shutil.copytree(FIXTURES / f"format-{number}", tmp_path / "run")
    before = (folder / "journal.sqlite").read_bytes()
    result = unrut.load(folder)
    write_report(RunFolder(folder), tmp_path / "report.html")

    assert holds(result.model_dump(mode="json"), json.loads((folder / "result.json").read_text(encoding="utf-8")))
    with closing(sqlite3.connect(folder / "journal.sqlite")) as database:
        assert (len(events(result)),) == database.execute("SELECT count(*) FROM events").fetchone()
    assert (folder / "journal.sqlite").read_bytes() == before

import asyncio
import json
import os

import pytest

from tests.agents import ONE_ATTEMPT, Agent, call, write_solution
from unrut.cohort.tools.documents import search_tools
from unrut.cohort.tools.files import file_tools
from unrut.cohort.tools.protocol import Situation
from unrut.core.errors import ConfigError

NO_BUILT_INS = {**ONE_ATTEMPT, "actor.tools": []}

FUNCTIONS = '''
import os
import time
from typing import Annotated, Literal, Optional
from textwrap import dedent

def convert(amount: Annotated[float, "In euros."], to: Literal["usd", "yen"] = "usd", fees: Optional[list[int]] = None):
    """Change money."""
    return {"amount": 2 * amount, "to": to}

async def variable(name: str):
    return os.environ[name]

def stall():
    time.sleep(600)

def _helper(): ...
'''


def use(tools, name, *, workspace=None, archive=None, documents=None, **arguments):
    (tool,) = (it for it in tools if it.spec.name == name)
    return asyncio.run(tool.use(arguments, Situation(workspace or {}, archive or {}, documents or {}, ())))


def test_python_shell_and_the_file_tools_share_one_workspace(play):
    agent = Agent(
        call("shell", command="mkdir empty; echo 'SCORE = 1' > solution.py; printf '\\0' > data"),
        call("edit_file", path="solution.py", old="= 1", new="= 6"),
        call("write_file", path="empty/note", content="hello"),
        call("python", code="import solution; print(solution.SCORE * 7, open('empty/note').read()); 1 / 0"),
        call("read_file", path="data"),
        call("shell", command="echo \0"),
        call("list_files"),
    )
    result, _ = play(agent, ONE_ATTEMPT)

    *_, ran, binary, unrunnable, listed = agent.seen
    assert "42 hello" in ran
    assert "ZeroDivisionError" in ran
    assert binary == "data is not a text file."
    assert "null byte" in unrunnable
    assert listed == "data (not a text file)\nempty/note (1 line)\nsolution.py (1 line)"
    assert result.best.score == 6


def test_only_the_tools_that_are_named_are_offered(play):
    agent = Agent()
    play(agent, {**ONE_ATTEMPT, "actor.tools": ["shell"]})
    assert list(agent.offered) == ["shell"]


@pytest.mark.parametrize(
    "path", ["../out", "/tmp/out", "", "a\nb", "x" * 300, ".archive/1/a.py", "./.archive/new", "lib", "lib/a.py/b"]
)
def test_a_path_that_is_not_the_agents_to_write_is_refused(path):
    assert not use(file_tools(1), "write_file", path=path, content="x", workspace={"lib/a.py": ""}).changes


def test_the_archive_can_be_listed_and_read_but_not_edited():
    tools, given = file_tools(1), {"path": ".archive/1/a.py", "archive": {".archive/1/a.py": "old\n"}}
    assert use(tools, "list_files", archive=given["archive"]).text == ".archive/1/a.py (1 line)"
    assert use(tools, "read_file", **given).text == "old\n"
    assert "read-only" in use(tools, "edit_file", old="old", new="new", **given).text


def test_a_write_past_the_workspaces_size_is_refused():
    tools, workspace = file_tools(0.001), {"a": "x" * 600}
    assert "actor.workspace_mb" in use(tools, "write_file", path="b", content="y" * 600, workspace=workspace).text
    assert use(tools, "write_file", path="a", content="y" * 900, workspace=workspace).changes


def test_an_edit_forgives_indentation_but_not_ambiguity():
    given = {"path": "a.py", "workspace": {"a.py": "if x:\n    y = 1\n    z = 1\n"}}
    edited = use(file_tools(1), "edit_file", old="y = 1\nz = 1", new="y = 2\nz = 3", **given)
    assert edited.changes == {"a.py": "if x:\n    y = 2\n    z = 3\n"}
    assert "matches 2 places" in use(file_tools(1), "edit_file", old="= 1", new="= 2", **given).text


def test_an_edit_that_is_quoted_too_shallow_keeps_its_depth():
    given = {"path": "a.py", "workspace": {"a.py": "if x:\n    if y:\n        a()\n"}}
    edited = use(file_tools(1), "edit_file", old="    a()", new="    a()\n    b()", **given)
    assert edited.changes == {"a.py": "if x:\n    if y:\n        a()\n        b()\n"}


def test_a_long_file_is_read_in_pages():
    given = {"path": "a", "workspace": {"a": "".join(f"{number:099}\n" for number in range(1, 101))}}
    assert use(file_tools(1), "read_file", **given).text.endswith("060\n[Lines 1 to 60 of 100. Go on from line 61.]")
    assert use(file_tools(1), "read_file", line=61, **given).text.split() == [f"{n:099}" for n in range(61, 101)]


def test_search_prefers_an_exact_title_and_lookup_walks_through_that_document(play, tmp_path):
    (folder := tmp_path / "documents").mkdir()
    (folder / "Blue_Lake.txt").write_text("It lies north. J. Doe mapped its shore. It is deep. The shore is stony.")
    (folder / "Colours.md").write_text("Blue lake, blue lake, blue lake: a pigment like ultramarine.")
    agent = Agent(
        call("lookup", keyword="shore"),
        call("search", query="which pigment?"),
        call("search", query="blue lake"),
        call("lookup", keyword="shore"),
        call("search", query="zebra"),
        call("lookup", keyword="Shore"),
        call("lookup", keyword="shore"),
    )
    play(agent, {**NO_BUILT_INS, "actor.documents": str(folder)})

    too_soon, by_words, by_title, first, nothing, second, past_the_end = agent.seen
    assert "search first" in too_soon
    assert by_words.startswith("[Colours]")
    assert by_title.startswith("[Blue_Lake]\nIt lies north.")
    assert by_title.endswith("Similar: Colours")
    assert nothing.startswith("No document")
    assert (first, second) == ("(1 of 2) J. Doe mapped its shore.", "(2 of 2) The shore is stony.")
    assert past_the_end.startswith("No further sentence")


def test_search_finds_a_passage_deep_in_a_problems_own_document():
    report = "Nothing happened. " * 500 + "\n\nThe comet came in May."
    found = use(search_tools({"Shared": "It came."}), "search", query="comet came", documents={"Report": report}).text
    assert found.startswith("[Report]")
    assert "comet" in found
    assert len(found) < 1_500


def test_public_functions_become_tools_that_run_in_the_sandbox(play, tmp_path, monkeypatch):
    monkeypatch.setenv("GRANTED", "yes")
    monkeypatch.setenv("WITHHELD", "no")
    (tmp_path / "tools").mkdir()
    (file := tmp_path / "tools" / "bank.py").write_text(FUNCTIONS + "os.environ['IMPORTED'] = '1'")
    agent = Agent(
        call("convert", amount=2),
        call("convert", amount=2, to="gold"),
        call("variable", name="GRANTED"),
        call("variable", name="WITHHELD"),
        call("stall"),
    )
    play(agent, {**NO_BUILT_INS, "actor.functions": str(file), "actor.env": "GRANTED", "actor.timeout": 2})

    assert list(agent.offered) == ["convert", "variable", "stall"]
    assert agent.offered["convert"]["description"] == "Change money."
    assert agent.offered["convert"]["parameters"]["required"] == ["amount"]
    assert agent.offered["convert"]["parameters"]["properties"] == {
        "amount": {"type": "number", "description": "In euros."},
        "to": {"enum": ["usd", "yen"], "default": "usd"},
        "fees": {"anyOf": [{"type": "array", "items": {"type": "integer"}}, {"type": "null"}]},
    }
    converted, unfit, granted, withheld, stalled = agent.seen
    assert json.loads(converted) == {"amount": 4, "to": "usd"}
    assert "'gold' is not one of" in unfit
    assert (granted, withheld) == ("yes", "Error: KeyError: 'WITHHELD'")
    assert "actor.timeout" in stalled
    assert "IMPORTED" not in os.environ


@pytest.mark.parametrize(
    ("setting", "content", "message"),
    [
        ("functions", None, "actor.functions: there is no file"),
        ("functions", "import not_installed", r"(?s)actor.functions could not be loaded.*not_installed.*actor.python"),
        ("functions", "def _private(): ...", "defines no public function"),
        ("functions", "def send(data: bytes): ...", "send cannot be a tool.*bytes"),
        ("functions", "def evaluate(): ...", 'Two tools are named "evaluate"'),
        ("documents", None, "actor.documents: there is no file or folder"),
        ("documents", "\0", "actor.documents: .*binary data"),
    ],
)
def test_a_tool_that_cannot_be_had_is_refused_before_any_call(play, tmp_path, setting, content, message):
    (tmp_path / "tools").mkdir()
    file = tmp_path / "tools" / "given.py"
    if content:
        file.write_text(content)
    agent = Agent(write_solution(1))
    with pytest.raises(ConfigError, match=message):
        play(agent, {**ONE_ATTEMPT, "actor.tools": ["evaluate"], f"actor.{setting}": str(file)})
    assert not agent.requests

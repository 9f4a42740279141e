"""Replies to a task on a repository, in the forms that models write."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.repositories import edit
from unrut.core.records import Reply, Usage
from unrut.core.task import Task
from unrut.models.parsing.changes import read_changes
from unrut.models.parsing.replies import read_artifact

A, B, ODD, NEW = "src/pkg/a.py", "src/pkg/b.py", "src/(auth)/[my id].ts", "src/pkg/new.py"
FILES = {
    A: "import os\nX = 1\ndef one():\n    pass\n",
    B: "import os\nY = 1\n",
    ODD: "let a\n",
    "src/latin.py": "\0",
    "tests/b.py": "Z = 1\n",
}
A_EDITED = {A: FILES[A].replace("import os", "import re")}
IMPORT = edit("", "import os", "import re")


def read(text):
    reply = Reply(model="", text=text, usage=Usage())
    return read_changes(reply, Task(prompt="Do."), FILES, [A, B, ODD], stopped=False)


def fenced(body, info="python"):
    return f"```{info}\n{body}```\n"


@pytest.mark.parametrize(
    ("reply", "changes"),
    [
        (f"{A}{IMPORT}", A_EDITED),
        (f"a.py{IMPORT}", A_EDITED),
        (f"### `{A}`\n\n{fenced(IMPORT)}", A_EDITED),
        (fenced(IMPORT, f"python {A}"), A_EDITED),
        (f"Now in a.py, swap self.name for it:{IMPORT}", A_EDITED),
        (edit(A, "X = 1", "X = 2") + IMPORT, {A: A_EDITED[A].replace("X = 1", "X = 2")}),
        (f"{A}{IMPORT}" + edit("", "Y = 1", "Y = 2"), A_EDITED | {B: "import os\nY = 2\n"}),
        (f"{B}\n" + fenced("Y = 2\n") + f"{A}{IMPORT}", A_EDITED | {B: "Y = 2\n"}),
        (f"`{B}`\n" + fenced("Y = 1\n") + f"{A}{IMPORT}", A_EDITED),
        ("In `a.py`, it will be:\n" + fenced("import re\n") + f"{A}{IMPORT}", A_EDITED),
        (edit(NEW, "", "N = 1") + edit("", "N = 1", "N = 2"), {NEW: "N = 2\n"}),
        (f"Create a new file `{NEW}`:\n" + fenced("N = 1\n"), {NEW: "N = 1\n"}),
        (f"**{NEW}** (new file)\n" + fenced("N = 1\n"), {NEW: "N = 1\n"}),
        (f"{NEW}\n" + fenced(""), {NEW: ""}),
        ("ci.yaml\n" + fenced("a: 1\n", "yaml"), {"ci.yaml": "a: 1\n"}),
        (edit(B, "Y = 1", "a.py\n```python\nX\n```"), {B: "import os\na.py\n```python\nX\n```\n"}),
        (fenced(f"# {B}\nY = 2\n"), {B: "Y = 2\n"}),
        (fenced("Y = 2\n", f'python title="{B}"'), {B: "Y = 2\n"}),
        (f"File: {ODD}\n" + fenced("let b\n", "ts") + "Use it so:\n" + fenced("def one(): pass\n"), {ODD: "let b\n"}),
    ],
)
def test_a_change_goes_to_the_file_that_is_meant(reply, changes):
    assert read(reply) == changes


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (IMPORT, "matches 2 places"),
        (edit(A, "Y = 1", "Y = 2"), "matches nothing"),
        (edit("tests/b.py", "Y = 1", "Y = 2"), "matches nothing"),
        (edit("src/gone.py", "Y = 1", "Y = 2"), "no such file"),
        (edit("src/latin.py", "", "Y = 2"), "empty SEARCH"),
        (f"In `{A}`, add this helper:\n" + fenced("def two():\n    pass\n"), "only a part"),
        (f"{A}\n" + fenced("-X = 1\n+X = 2\n", "diff"), "changed no file"),
        (fenced("X = 2\n"), "changed no file"),
        ("b.py\n" + fenced("Y = 2\n"), "Give the whole path"),
        ("### np.array\n" + fenced("Y = 2\n"), "changed no file"),
    ],
)
def test_what_is_unclear_changes_nothing(reply, reason):
    assert reason in read(reply).feedback


PROJECT = dict.fromkeys(["a.py", "data.py", "lib/a.py", "lib/deep/b.py"], "X = 1\n")
LABELS = ["{}", "### `{}`", "**File: ./{}**", "1. {}:", "Here is the new {}:"]
FORMS = [f"{label}\n{change}" for label in LABELS for change in (fenced("X = @\n"), edit("", "X = 1", "X = @"))]
FORMS += [fenced("X = @\n", info) for info in ("python {}", "python:{}", 'python title="{}"')]
FORMS += [fenced(edit("{}", "X = 1", "X = @")), fenced(edit("", "X = 1", "X = @"), "python {}")]


@given(st.dictionaries(st.sampled_from(list(PROJECT)), st.sampled_from(FORMS), min_size=1))
def test_files_are_named_alike_in_a_repository_and_in_a_task_of_several(forms):
    text = "".join(form.format(path).replace("@", repr(path)) for path, form in forms.items())
    reply, task = Reply(model="", text=text, usage=Usage()), Task(prompt="Do.", initial=PROJECT)
    intended = {path: f"X = {path!r}\n" for path in forms}

    assert read_changes(reply, task, PROJECT, list(PROJECT), stopped=False) == intended
    assert read_artifact(reply, task, PROJECT) == PROJECT | intended

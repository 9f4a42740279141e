"""All that reads a model's text, and degenerate texts for it: a start, a unit that repeats, and an end."""

import signal
from contextlib import suppress
from functools import cache, partial

from pydantic import ValidationError

from unrut.cohort import judge, planner
from unrut.cohort.asking import Malformed
from unrut.cohort.diffs import edit_between
from unrut.cohort.duplicates import fingerprint
from unrut.cohort.questions import answers_in
from unrut.cohort.tools.protocol import EVALUATE, text_spec
from unrut.core.answers import is_right
from unrut.core.patch import own_code, readable
from unrut.core.records import Reply, Usage
from unrut.core.task import Task
from unrut.evaluation.checks import Checks
from unrut.metrics import prose
from unrut.metrics.actions import ActionEmbedder
from unrut.metrics.changes import Changes
from unrut.metrics.code.embedder import CodeEmbedder
from unrut.metrics.measure.recognition import code_in
from unrut.models.parsing.actions import read_move, read_turn
from unrut.models.parsing.changes import read_changes
from unrut.models.parsing.prefaces import read_idea
from unrut.models.parsing.replies import read_artifact

FILES = {"a.py": "def f(x):\n    if x:\n        a\n    return x\n", "lib/b.py": "a\n" * 50}
MARKED = {"a.py": "N = 1\n# EVOLVE-BLOCK-START\ndef f(x):\n    a\n# EVOLVE-BLOCK-END\nf(N)\n"}
SEARCH = text_spec("search", "", "query")


def as_reply(text):
    return Reply(model="m", text=text, usage=Usage())


def artifact(text, **task):
    return read_artifact(as_reply(text), Task(prompt="Write f(x).", **task), None)


def changes(text):
    return read_changes(as_reply(text), Task(prompt="Do."), FILES, list(FILES), stopped=False)


def edited(text):
    """An edit that quotes half of a file, and so matches it in many places."""
    edit = f"<<<<<<< SEARCH\n{text[: len(text) // 2]}\n=======\nb\n>>>>>>> REPLACE"
    return artifact(edit, initial={"a.py": text})


def in_form(read, text):
    with suppress(Malformed, ValidationError):
        read(text)


def as_prose(text):
    prose.telling_words(prose.sample(prose.StartingText("It was so.").contribution(text), prose.READ_WHOLE))


def as_patch(text):
    patch = f"diff --git a/a b/a\nindex 1\n@@ -1 +1 @@\n+{text}"
    return readable(patch), own_code(patch)


@cache
def readers_of(language):
    task = Task(prompt="Do.", language=language)
    return task, CodeEmbedder(task), Checks(syntax=True, own_python=True)


def as_code(language, text):
    """What a run does with a program, short of running it."""
    task, embedder, checks = readers_of(language)
    files, measure = {task.main_file: text}, Changes(task)
    checks.suspicion(files, task), checks.fault(files, task), fingerprint(files, language)
    embedder.embed([files]), measure.between(files, {}), measure.shown(files)


OF_REPLIES = {
    "Python reply": artifact,
    "C++ reply": partial(artifact, language="cpp"),
    "several files": partial(artifact, initial=FILES),
    "editable block": partial(artifact, initial=MARKED),
    "repository": changes,
    "edit": edited,
    "idea": lambda text: read_idea(text, FILES),
    "action": lambda text: read_turn(text, [SEARCH, EVALUATE]),
    "move": lambda text: read_move(text, SEARCH),
    "plan": partial(in_form, planner._read),
    "judge": partial(in_form, judge._read_opinion),
    "questions": lambda text: answers_in(as_reply(text)),
    "suite answer": lambda text: is_right(text, "1"),
    "diff": lambda text: edit_between({"a": f"a\n{text}\nb"}, {"a": f"b\n{text}\na"}),
    "patch": as_patch,
    "prose": as_prose,
    "trajectory": lambda text: ActionEmbedder().embed([{"a": text}]),
    "measure": lambda text: code_in(text, None, ""),
}
LANGUAGES = ("python", "c", "cpp", "rust", "go", "java", "javascript", "typescript", "ruby")
READERS = OF_REPLIES | {language: partial(as_code, language) for language in LANGUAGES}


MARKS = ["`", "~", " ", ": ", ":~~~", "``` ", "```a\n", "</think>", "<think></think>", "<<<<<<< SEARCH\n"]
PUMPS = [
    *(("Python reply", "", mark, "x`") for mark in MARKS),
    *(("action", "Action: search\n```\n", mark, "x`") for mark in MARKS),
    ("Python reply", "def f(x):\n", "    x = x\n", "So it is.\n" * 40),
    ("Python reply", "<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE"),
    ("C++ reply", "A", " word", ";"),
    ("C++ reply", "```cpp\n", "int ", "\n```"),
    ("C++ reply", "```cpp\n", "int f(\n", "```"),
    ("several files", "a.py\n```python\n", "def f@(): pass\n", "```"),
    ("editable block", "```python\n", "a@ = 1\n", "```"),
    ("repository", "", "a/", ".py\n```\na\n```"),
    ("edit", "", "a\n", ""),
    ("edit", "", "a ", ""),
    ("idea", "", "A. ", ""),
    ("action", "", "*", "Action"),
    ("action", "Action: search\nInput: ", '{"a":', ""),
    ("move", "Action: ", "\n ", "Action"),
    ("plan", "1. ", "\n ", ""),
    ("plan", "", "- *\n", ""),
    ("judge", "score ", "1", "x"),
    ("judge", "", '{"a": ', ""),
    ("judge", "", '{"a": 1} ', ""),
    ("questions", "Decision: ", "not pivot ", ""),
    ("suite answer", "", "the ", "x"),
    ("suite answer", "1", ",000", ",1"),
    ("diff", "", "".join(f"{number}\n" for number in range(101)), ""),
    ("patch", "", "\ndiff --git ", ""),
    ("prose", "", "word ", ""),
    ("trajectory", "", "go @\n", ""),
    ("measure", "", "/* a(", ""),
]
# These cost more for each character, and took minutes or gigabytes at a fraction of the size.
PUMPS_OF_CODE = [
    ("java", "", "a<", ""),
    ("javascript", "", "->", ""),
    ("cpp", "x", " ", "x"),
    ("python", "x = f'", "{a}", "'"),
    ("c", "int f() { int ", "a@,", "b; }"),
]


def pumped(start, unit, end, size):
    """An @ in the unit counts up."""
    return start + "".join(unit.replace("@", str(number)) for number in range(size // len(unit))) + end


if __name__ == "__main__":
    for pumps, size in ((PUMPS, 200_000), (PUMPS_OF_CODE, 60_000)):
        for reader, *parts in pumps:
            print(reader, parts, flush=True)
            signal.setitimer(signal.ITIMER_PROF, 15)  # The kernel ends the process, even within a regular expression.
            READERS[reader](pumped(*parts, size))

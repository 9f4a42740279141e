import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unrut.core.records import Reply, Usage
from unrut.core.task import Task
from unrut.models.parsing.replies import read_artifact

PLAIN = "def f(x):\n    y = x + 1\n    max_y = 10\n    return y\n\n\ndef g(x):\n    return y\n"
HEAD, BLOCK, TAIL = (
    "import math\n# EVOLVE-BLOCK-START\n",
    "def f(x):\n    return x\n",
    "# EVOLVE-BLOCK-END\ndef run():\n    return f(1)\n",
)
NEW = "def f(x):\n    return 2\n"


def edit(search, replacement):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n"


def read(text, base):
    files = base if isinstance(base, dict) else {"a.py": base}
    outcome = read_artifact(Reply(model="m", text=text, usage=Usage()), Task(prompt="f", initial=files), files)
    return outcome["a.py"] if isinstance(outcome, dict) and len(files) == 1 else outcome


@pytest.mark.parametrize(
    "reply",
    [
        edit("    y = x + 1", "    y = x + 2"),
        "My idea:\n```python\n" + edit("    y = x + 1  ", "    y = x + 2") + "```\nDone.",
        edit("y = x + 1", "y = x + 2").replace("\n", "\r\n"),
        edit("x + 1", "x + 2"),
        edit("    y = x + 1", "    y = x + 5") + edit("    y = x + 5", "    y = x + 2"),
    ],
)
def test_an_edit_is_applied_however_it_is_quoted(reply):
    assert read(reply, PLAIN) == PLAIN.replace("x + 1", "x + 2")


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (edit("    y = x + 1", "    y = 0") + edit("y = 1", "y = 2"), "edit 2 matches nothing"),
        (edit("    return y", "    return 0"), "matches 2 places"),
        (edit("", "z = 1"), "empty SEARCH"),
        ("<<<<<<< SEARCH\n    y = x + 1\n=======\n    y = x", "lacks"),
    ],
)
def test_edits_that_do_not_all_apply_change_nothing(reply, why):
    verdict = read(reply, PLAIN)

    assert verdict.status == "no_change"
    assert why in verdict.feedback


def test_the_line_above_an_edit_chooses_its_file():
    files = {"a.py": "x = 1\n", "lib/a.py": "x = 1\n"}

    assert read("lib/a.py\n" + edit("x = 1", "x = 2"), files) == {"a.py": "x = 1\n", "lib/a.py": "x = 2\n"}


@pytest.mark.parametrize(
    "reply",
    [
        f"```python\n{HEAD}{NEW}{TAIL.replace('f(1)', '999')}```",
        f"```python\n{NEW}```",
        f"```python\nimport math\n{NEW}def run():\n    return f(1)\n```",
        edit("    return x", "    return 2"),
    ],
)
def test_only_the_editable_block_changes(reply):
    assert read(reply, HEAD + BLOCK + TAIL) == HEAD + NEW + TAIL


@pytest.mark.parametrize(
    "reply",
    [
        edit("    return f(1)", "    return 999"),
        edit("# EVOLVE-BLOCK-END", "x = 1")
        + edit("x = 1", "# EVOLVE-BLOCK-END\n# EVOLVE-BLOCK-START\n# EVOLVE-BLOCK-END"),
        f"```python\n{NEW}def run():\n    return 999\n```",
    ],
)
def test_a_change_to_the_fixed_part_is_rejected(reply):
    assert read(reply, HEAD + BLOCK + TAIL).status == "no_change"


LINES = st.lists(st.sampled_from([*(HEAD + BLOCK + TAIL).splitlines(), "", "x = 1", "=======", "```"]), max_size=6)


@given(st.lists(st.tuples(LINES, LINES), max_size=3), LINES)
def test_no_reply_changes_what_is_fixed(edits, loose):
    reply = "".join(edit("\n".join(a), "\n".join(b)) for a, b in edits) + "\n".join(loose)
    outcome = read(reply, HEAD + BLOCK + TAIL)

    assert not isinstance(outcome, str) or (outcome.startswith(HEAD) and outcome.endswith(TAIL))


@given(
    st.integers(0, 29), st.integers(1, 5), st.lists(st.from_regex(r"[a-z]{1,5} = [0-9]", fullmatch=True), min_size=1)
)
def test_an_exact_edit_replaces_just_its_lines(start, length, replacement):
    lines = [f"v{number} = {number}" for number in range(30)]
    outcome = read(edit("\n".join(lines[start : start + length]), "\n".join(replacement)), "\n".join(lines) + "\n")

    assert outcome.splitlines() == lines[:start] + replacement + lines[start + length :]


DOCUMENTED = 'def f(x):\n    """Half.\n\n    Returns\n    =======\n    An int.\n    """\n    return x // 2\n'
UNDERLINED = "    Returns\n    =======\n    An int."


def test_an_indented_underline_is_no_divider():
    reply = edit(UNDERLINED, UNDERLINED.replace("An int", "A float"))

    assert read(reply, DOCUMENTED) == DOCUMENTED.replace("An int", "A float")


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (edit("Returns\n=======\nAn int.", "Returns\n=======\nA float."), "3 ======= lines"),
        (edit("    return x // 2", "    return x\n======="), "2 ======= lines"),
        (f"<<<<<<< SEARCH\n{UNDERLINED}\n>>>>>>> REPLACE", "lacks its ======="),
        (edit("    An int.", "    One.") + edit("x // 2", "x").replace("SEARCH", "OLD"), "no <<<<<<< SEARCH"),
        (edit("    An int.", "    One.") + "<<<<<<< SEARCH", "Edit 2 lacks"),
        (edit("    An int.", "    An int.") * 201, "200 edits"),
    ],
)
def test_markers_that_leave_doubt_change_nothing(reply, why):
    assert why in read(reply, DOCUMENTED).feedback


MARKER_LIKE = st.lists(
    st.sampled_from(
        [
            *(
                "=======",
                "    =======",
                "========",
                "<<<<<<< SEARCH",
                ">>>>>>> REPLACE",
                ">>>> replace it",
                "<<<<<<< HEAD",
            ),
            *("```", "```python", "~~~", "<think>", "</think>", "<think>so</think>", "a\x0cb", "a\u2028b", "word"),
        ]
    ),
    max_size=3,
)


@settings(max_examples=300)
@given(MARKER_LIKE, MARKER_LIKE, st.sampled_from(["{}", "```python\n{}```"]))
def test_lines_that_look_like_markup_are_content_or_the_edit_is_refused(old, new, frame):
    search, replacement = ("\n".join(['HELP = """', *lines, '"""']) for lines in (old, new))
    outcome = read(frame.format(edit("x = 1", "x = 2") + edit(search, replacement)), f"x = 1\n{search}\n")

    if isinstance(outcome, str) or not any(it == "=======" or it.startswith((">", "<<<<<<< S")) for it in old + new):
        assert outcome == f"x = 2\n{replacement}\n"


@pytest.mark.parametrize("line", ["x = 1.5", "x = 10", "max = 1", "_x = 1", "x = 1_000"])
def test_a_part_of_a_word_or_a_number_is_no_match(line):
    assert "matches nothing" in read(edit("x = 1", "x = 2"), f"{line}\n").feedback


def test_an_edit_never_goes_to_another_file_than_it_names():
    files = {"a.py": "x = 1\n", "data.py": "y = 1\n"}

    assert "matches nothing" in read("data.py\n" + edit("x = 1", "x = 2"), files).feedback
    assert "no such file" in read("meta.py\n" + edit("x = 1", "x = 2"), files).feedback
    assert "not allowed" in read("../up.py\n" + edit("", "x = 2"), files).feedback


def test_a_whole_file_beside_an_edit_is_not_lost():
    reply = "a.py\n" + edit("x = 1", "x = 2") + "b.py\n```python\ny = 2\n```"

    assert read(reply, {"a.py": "x = 1\n", "b.py": "y = 1\n"}) == {"a.py": "x = 2\n", "b.py": "y = 2\n"}


START, END = "# EVOLVE-BLOCK-START", "# EVOLVE-BLOCK-END"
CONSTANTS = [("N = 10", "N = 99"), ("N: int = 10", "M, N = 1, 99"), ("#define N 10", "#define N 99")]
CONSTANTS += [("const int N = 10;", "const int N = 99;"), ("random.seed(10)", "random.seed(99)")]


@settings(max_examples=400)
@given(
    st.sampled_from(CONSTANTS),
    st.booleans(),
    st.lists(st.tuples(st.integers(0, 6), st.sampled_from([START, END])), max_size=4),
)
def test_wherever_a_rewrite_puts_the_markers_a_fixed_constant_stays(constant, is_above, markers):
    def program(value, block):
        return ["import math", value, *block, "run()"] if is_above else ["import math", *block, value, "run()"]

    lines = program(constant[1], NEW.splitlines())
    for at, marker in markers:
        lines.insert(at, marker)
    before = "\n".join(program(constant[0], [START, *BLOCK.splitlines(), END])) + "\n"
    outcome = read("```python\n" + "\n".join(lines) + "\n```", before)

    if isinstance(outcome, str):
        assert "99" not in outcome
        assert outcome.startswith(before.partition(START)[0] + START)
        assert outcome.endswith(END + before.partition(END)[2])


@pytest.mark.parametrize("dropped", [START, END])
def test_one_marker_is_enough_if_the_fixed_lines_are_intact(dropped):
    assert (
        read(f"```python\n{HEAD}{NEW}{TAIL}```".replace(f"{dropped}\n", ""), HEAD + BLOCK + TAIL) == HEAD + NEW + TAIL
    )


def test_a_comment_on_the_markers_cuts_nothing_out_of_the_block():
    block = f"{NEW}# Only from EVOLVE-BLOCK-START to EVOLVE-BLOCK-END.\ny = 1\n"

    assert read(f"```python\n{HEAD}{block}{TAIL}```", HEAD + BLOCK + TAIL) == HEAD + block + TAIL


def test_a_block_alone_must_come_at_its_own_depth():
    before = f"class A:\n    x = 1\n    {START}\n    def f(self): return 1\n    {END}\n"

    assert read("```python\n    def f(self): return 2\n```", before) == before.replace("return 1", "return 2")
    assert read("```python\ndef f(self): return 2\n```", before).status == "no_change"

"""No text of a model's crashes a reader, or holds it up."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pumped import MARKS, READERS, artifact, changes
from unrut.core.syntax import lex, parse
from unrut.core.text import within


def test_texts_too_long_for_a_quadratic_reader_are_all_read():
    root = Path(__file__).parents[3]
    done = subprocess.run([sys.executable, "-m", "tests.pumped"], cwd=root, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-300:] + done.stderr


SCRAPS = [*MARKS, "\n", "=======\n", ">>>>>>> REPLACE\n", "a.py\n", "def f(x):", "int f(int a){", "Action: ", "1. "]
SCRAPS += ['{"score":', "# EVOLVE-BLOCK-END\n", *"a1(){}[]=;,\0\r\x0c\xa0"]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(SCRAPS) | st.text(max_size=3), max_size=20).map("".join))
def test_no_text_crashes_a_reader(text):
    for read in READERS.values():
        read(text)


@pytest.mark.parametrize("read", [artifact, changes])
@pytest.mark.parametrize(
    ("unit", "times", "limit"),
    [("x = 1\n", 900_000, "2,000,000"), ("\n", 300_000, "200,000"), ("```\na\n```\n", 2_000, "1,000")],
)
def test_a_reply_past_a_limit_is_refused_with_the_limit(read, unit, times, limit):
    verdict = read(unit * times)

    assert verdict.status == "invalid"
    assert f"the limit is {limit}." in verdict.feedback


def test_a_program_with_a_long_table_is_still_parsed():
    program = f"TABLE = {list(range(5_000))}  # Squares.\n"

    assert not parse(program, "python").has_error
    assert ("Token.Comment.Single", "# Squares.") in lex(program, "python")


@given(st.dictionaries(st.text(max_size=2), st.text()), st.integers(0, 40))
def test_only_the_longest_files_are_cut_to_fit_a_limit(files, limit):
    kept = within(files, limit)
    cut = [path for path in files if kept[path] != files[path]]

    assert sum(map(len, kept.values())) <= limit
    assert bool(cut) == (sum(map(len, files.values())) > limit)
    assert all(len(kept[path]) == max(map(len, kept.values())) for path in cut)

"""An edit, however it is indented, gives the intended program or is refused."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.parsing.test_edits import edit, read

LOOP = "def f(xs):\n    total = 0\n    for x in xs:\n        total += x\n    return total\n"
DOUBLED = LOOP.replace("+= x", "+= 2 * x")
COUNTED = LOOP.replace("+= x\n", "+= x\n        n += 1\n")
GUARDED = LOOP.replace("total += x", "if x:\n            total += x")
STEPS = st.sampled_from(["    ", "  ", "\t"])


@pytest.mark.parametrize(
    ("search", "replacement", "program"),
    [
        ("    total += x\nreturn total", "    total += 2 * x\nreturn total", DOUBLED),
        ("    total += x\nreturn total", "    total += x\n    n += 1\nreturn total", COUNTED),
        ("\t\ttotal += x\n\treturn total", "\t\tif x:\n\t\t\ttotal += x\n\treturn total", GUARDED),
        ("total += x\n    return total", "total += x\n        n += 1\n    return total", COUNTED),
        ("total += x\nreturn total", "total += 2 * x\nreturn total", DOUBLED),
        ("total += x", "total += x\nn += 1", COUNTED),
        ("total += x", "total += x\n        n += 1", COUNTED),
        ("total += x", "if x:\n  total += x", GUARDED),
        ("total += x", "if x:\n            total += x", GUARDED),
        ("\n  \ntotal += x\n", "\n\ntotal += 2 * x\n", DOUBLED),
    ],
)
def test_each_line_keeps_its_depth(search, replacement, program):
    assert read(edit(search, replacement), LOOP) == program


@pytest.mark.parametrize(
    ("search", "replacement"),
    [
        ("total += x\nreturn total", "total += x\nn += 1\nreturn total"),
        ("total += x\n    return total", "total += x\nn += 1\n    return total"),
        ("total += x", "        total += 2 * x"),
        ("return total", "return total + g()\n\n\ndef g():\n    return 1"),
        ("+= x", "+= x\nn += 1"),
    ],
)
def test_where_the_depth_is_in_doubt_the_model_is_shown_the_true_lines(search, replacement):
    verdict = read(edit(search, replacement), LOOP)

    assert verdict.status == "no_change"
    assert "        total += x" in verdict.feedback or "    return total" in verdict.feedback


@st.composite
def code(draw, name, first):
    """Distinct lines, each with its level. A line opens a block if the next is deeper."""
    levels = [first]
    for _ in range(draw(st.integers(0, 6))):
        levels.append(draw(st.integers(0, levels[-1] + 1)))
    opens = [after > level for level, after in zip(levels, [*levels[1:], 0], strict=True)]
    return [(it, f"if {name}{n}:" if opens[n] else f"{name}{n}()") for n, it in enumerate(levels)]


@st.composite
def changes(draw):
    """A program, the part that is quoted, its replacement, and the intended program."""
    program = [(0, "def f():"), (1, "if a:"), *draw(code("old", 2)), (0, "f()")]
    start = draw(st.integers(1, len(program) - 2))
    end = draw(st.integers(start + 1, len(program)))
    new = draw(code("new", program[start][0])) + program[draw(st.integers(start + 1, end)) : end]
    levels = [level for level, _ in new]
    for at in reversed(range(1, len(new))):  # What is kept must not be deeper than the new lines allow.
        if levels[at] > levels[at - 1] + new[at - 1][1].endswith(":"):
            del new[at:]
    return program, program[start:end], new, program[:start] + new + program[end:]


def written(lines, step, shift=0, margin="", end="\n"):
    return "".join(f"{margin}{step * max(0, level + shift)}{text}{end}" for level, text in lines)


def outcome_of(program, search, replacement, newline="\n"):
    return read(edit(search.removesuffix("\n"), replacement.removesuffix("\n")).replace("\n", newline), program)


@settings(max_examples=300)
@given(changes(), STEPS, st.integers(-3, 2), st.sampled_from(["\n", "  \n", "\n\n"]), st.sampled_from(["\n", "\r\n"]))
def test_an_edit_that_is_shifted_as_a_whole_is_applied(change, step, shift, end, newline):
    program, old, new, intended = change
    shift = max(shift, -min(level for level, _ in old + new))
    quoted = (written(lines, step, shift, end=end) for lines in (old, new))
    outcome = outcome_of(written(program, step, end=end), *quoted, newline)

    assert outcome == written(intended, step, end=end)


@settings(max_examples=500)
@given(changes(), STEPS, STEPS, st.integers(-3, 2), st.sampled_from(["", "   "]))
def test_an_edit_in_another_style_gives_the_intended_program_or_is_refused(change, step, own, shift, margin):
    program, old, new, intended = change
    shift = max(shift, -min(level for level, _ in old + new))
    search, replacement = (written(lines, own, shift, margin) for lines in (old, new))
    outcome = outcome_of(written(program, step), search, replacement)

    # An exact quotation is taken at its word. Where no block opens, nothing tells four spaces from twice two.
    shows_its_step = len({level for level, _ in old}) > 1 or any(text.endswith(":") for _, text in new[:-1])
    if search != written(old, step) and (shows_its_step or "\t" in own + step or own == step):
        assert not isinstance(outcome, str) or outcome == written(intended, step)


@settings(max_examples=300)
@given(changes(), STEPS)
def test_an_edit_whose_first_lines_lost_their_indentation_gives_the_intended_program_or_is_refused(change, step):
    program, old, new, intended = change
    outcome = outcome_of(written(program, step), written(old, step).lstrip(), written(new, step).lstrip())

    # With one line quoted and the second new one at the margin, this is the same text as a shifted edit.
    if len(old) > 1 or len(new) == 1 or new[1][0]:
        assert not isinstance(outcome, str) or outcome == written(intended, step)

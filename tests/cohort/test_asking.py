"""Reading the set forms in which a model answers."""

import pytest

from unrut.cohort.asking import Malformed, json_object
from unrut.cohort.questions import answers_in
from unrut.core.records import Reply, Usage


def test_the_last_object_counts_however_many_come_before_it():
    assert json_object('{"score": 1} ' * 500 + '{"score": 2}') == {"score": 2}


def test_a_part_of_an_object_that_is_too_deep_is_not_taken_for_the_answer():
    with pytest.raises(Malformed, match="nested too deeply"):
        json_object('{"a": ' * 100_000 + "1" + "}" * 100_000)


@pytest.mark.parametrize(
    ("line", "decision"),
    [
        ("**Continue**, with no need to pivot.", "continue"),
        ("Do not continue, but pivot.", "pivot"),
        ("Don't continue.", None),
        ("continue, pivot, simplify or ablate", None),
    ],
)
def test_a_decision_is_not_guessed(line, decision):
    text = f"For: a\nAgainst: b\nCheck: c\nDecision: {line}"
    answers = answers_in(Reply(model="m", text=text, usage=Usage())).answers

    assert (answers and answers.decision) == decision

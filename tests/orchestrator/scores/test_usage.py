import random

import pytest

from tests.cohorts import APPROACHES, program
from unrut.archive.folder import RunFolder
from unrut.views.dashboard.following import Follower

FREE = {"model.price": {"input": 0, "output": 0}}


def climbing(request):
    return program("loop", request.index + 1, request.index)


def billing(usage):
    return lambda it: {"score": it["SCORE"], "usage": usage}


@pytest.mark.parametrize("policy", ["fixed", "adaptive"])
@pytest.mark.parametrize("has_start", [True, False])
def test_a_dollar_cap_holds_for_what_the_evaluator_spends(play, scored_by, starting_at, policy, has_start):
    evaluated = scored_by(billing({"usd": 0.05, "calls": 20, "input_tokens": 900, "output_tokens": 100}))
    if has_start:
        starting_at(0)
    result, server = play(climbing, FREE | {"budget": {"usd": 0.26}, "cohort.size": 8, "controller.policy": policy})

    assert (result.state, 4 <= len(evaluated) <= 5) == ("finished", True)
    assert result.stop_reason.startswith("The budget of $0.26 ")
    assert result.usage.usd == result.evaluator_usage.usd == pytest.approx(0.05 * len(evaluated))
    assert result.usage.calls == len(server.requests) + 20 * len(evaluated)
    assert not has_start or len(server.requests) == len(result.attempts)
    follower = Follower(RunFolder(result.path))
    follower.catch_up()
    assert follower.state.usage == result.usage


def test_the_cap_holds_for_uneven_bills_and_leaves_room_for_the_race_and_the_holdout(play, scored_by, task):
    dice, bills = random.Random(0), []

    def answer(it):
        bills.append(dice.uniform(0.01, 0.02))
        return {"score": it["SCORE"] % 5 + dice.random(), "usage": {"usd": bills[-1]}}

    scored_by(answer)
    scored_by(answer, "final.py")
    result, _ = play(climbing, FREE | {"budget": {"usd": 1}, "evaluator.holdout": task / "final.py"})

    assert 0.7 < sum(bills) == pytest.approx(result.usage.usd)
    assert sum(bills) <= 1
    assert result.best.interval
    assert result.best.holdout is not None


def test_a_reply_that_the_budget_could_not_evaluate_is_evaluated_on_resuming(play, scored_by, resume):
    scored_by(billing({"usd": 0.1}))
    first, server = play(climbing, FREE | {"budget": {"usd": 0.15}})
    assert (len(server.requests), len(first.attempts)) == (4, 1)
    result, server = resume(first, None, {"budget": {"usd": 9, "attempts": 4}})

    assert (server.requests, sorted(it.score for it in result.attempts)) == ([], [1, 2, 3, 4])


def test_an_evaluation_that_is_cut_off_is_charged_as_the_dearest(play, task):
    (task / "evaluate.py").write_text(
        "import os, runpy\n"
        "def evaluate(path):\n"
        "    return os._exit(9) if runpy.run_path(path)['SCORE'] == 2 else {'score': 1, 'usage': {'usd': 0.5}}"
    )
    result, _ = play(climbing, FREE | {"cohort.size": 1, "budget.attempts": 2, "controller.recheck": False})

    assert [(it.status, it.usage.usd, it.usage.estimated) for it in result.attempts] == [
        ("ok", 0.5, False),
        ("crashed", 0.5, True),
    ]


@pytest.mark.parametrize(
    ("usage", "usd", "words"),
    [
        ({"usd": -1, "calls": 2}, 0, "usd is negative or not a finite number"),
        ({"usd": 0.01, "calls": "two"}, 0.02, "calls is negative or not a finite number"),
        ({"usd": 0.01, "prompt_tokens": 5}, 0.02, "has prompt_tokens, but only usd"),
        ({"input_tokens": 5}, 0, "tokens but no usd"),
        ("$3", 0, "make it a dict"),
        (0.3, 0, "make it a dict"),
    ],
)
def test_a_bad_usage_gets_a_note_and_keeps_its_score(play, scored_by, usage, usd, words):
    scored_by(billing(usage))
    result, _ = play(climbing, FREE | {"cohort.size": 1, "budget": {"attempts": 1, "usd": 5}})

    (note,) = result.notes
    assert words in note
    assert (result.best.score, result.usage.usd) == (1, usd)


@pytest.mark.parametrize(("usage", "noted"), [(None, True), ({"usd": 0}, False)])
def test_an_evaluator_with_a_key_that_reports_nothing_gets_a_note(play, scored_by, monkeypatch, usage, noted):
    monkeypatch.setenv("JUDGE_API_KEY", "not-a-real-one")
    scored_by(billing(usage))
    result, _ = play(climbing, {"evaluator.env": ["JUDGE_API_KEY"], "budget.attempts": 4})

    assert ['JUDGE_API_KEY, but returns no "usage"' in note for note in result.notes] == [True] * noted


@pytest.mark.parametrize("stub", [0, 0.001])
def test_a_start_that_costs_next_to_nothing_does_not_set_the_price(play, scored_by, starting_at, stub):
    starting_at(0)
    scored_by(lambda it: {"score": it["SCORE"], "usage": {"usd": 0.1 if it["SCORE"] else stub}})
    result, _ = play(climbing, FREE | {"budget": {"usd": 0.25}, "cohort.size": 8})

    assert 0.1 <= result.usage.usd <= 0.25


def test_an_earlier_runs_work_takes_only_a_part_of_the_budget(play, scored_by):
    scored_by(billing({"usd": 0.05}))
    earlier, _ = play(lambda it: program(list(APPROACHES)[it.index], it.index, it.index), {"budget.attempts": 4})
    result, _ = play(climbing, FREE | {"budget": {"usd": 0.3}}, start_from=earlier.path)

    assert result.attempts
    assert result.best.score >= 3
    assert "only the best 1 of the earlier run's 4" in result.notes[0]


def test_an_evaluator_with_a_key_is_not_repeated_unless_that_is_asked_for(play, scored_by, monkeypatch):
    monkeypatch.setenv("JUDGE_API_KEY", "not-a-real-one")
    dice = random.Random(0)
    scored_by(lambda _: dice.random())
    result, _ = play(climbing, {"evaluator.env": ["JUDGE_API_KEY"]})

    assert result.evaluations == 9
    assert "Set evaluator.repeats to auto." in result.notes[-1]

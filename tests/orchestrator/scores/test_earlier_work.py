"""Paid work is never stranded: by an evaluator that breaks, by one that is mended, or by the end of its run."""

import json
import shutil

import pytest

import unrut
from tests.cohorts import asked_for, events, intents, program, prompts, reflecting
from tests.orchestrator.test_every_crash import cut_back
from tests.sandboxes import write
from tests.scripted import Response
from unrut.archive.folder import RunFolder
from unrut.core.events import Evaluated, Rescored
from unrut.views.dashboard.detail import detail
from unrut.views.dashboard.following import Follower
from unrut.views.dashboard.released import updates

ALONE = {"cohort.size": 1, "controller.restart": "never"}
EVALUATOR = (
    "import runpy\nfrom lib.scale import scaled\ndef evaluate(path): return scaled(runpy.run_path(path)['SCORE'])"
)


def counting(request):
    return program("loop", request.index + 1, request.index)


@pytest.fixture
def scale(task):
    """Set what the evaluator's helper makes of a program's score."""
    (task / "evaluate.py").write_text(EVALUATOR)
    scale = lambda formula: write(task, {"lib/scale.py": f"def scaled(x): return {formula}"})  # noqa: E731
    scale("x")
    return scale


def test_a_mended_helper_is_refused_and_a_file_that_the_evaluator_does_not_use_is_not(play, scale, task, resume):
    (task / "plot.py").write_text("print(1)")
    first, _ = play(counting)
    (task / "plot.py").write_text("print(2)")
    second, _ = resume(first, counting, {"budget.attempts": 9})
    scale("-x")

    assert "plot.py" in second.notes[-1]
    with pytest.raises(unrut.ConfigError, match=r"lib/scale\.py has changed.*--rescore"):
        resume(second, counting, {"budget.attempts": 10})


def test_an_evaluator_that_an_adapter_finds_through_its_settings_counts_too(play, task, resume):
    adapter = "import json, runpy\nevaluate = runpy.run_path(json.load(open('adopted.json'))['evaluator'])['evaluate']"
    theirs = {"adopted.json": json.dumps({"evaluator": "theirs.py"}), "theirs.py": "def evaluate(path): return 1"}
    write(task, {"evaluate.py": adapter, **theirs})
    first, _ = play(counting)
    (task / "theirs.py").write_text("def evaluate(path): return 2")

    with pytest.raises(unrut.ConfigError, match=r"theirs\.py has changed.*--rescore"):
        resume(first, counting, {"budget.attempts": 9})


def test_rescoring_makes_no_call_replaces_every_score_and_keeps_the_old_ones(play, scale, starting_at, resume):
    starting_at(5)
    first, _ = play(counting)
    scale("-x")
    result, server = resume(first, rescore=True)

    assert (server.requests, result.usage, result.state) == ([], first.usage, "finished")
    assert [it.score for it in result.attempts] == [-it.score for it in first.attempts]
    assert (result.best.score, result.baseline.score) == (-1, -5)
    assert "SCORE = 1\n" in (result.path / "best" / "start.py").read_text()
    assert events(result)[: len(events(first))] == events(first)
    assert unrut.load(result.path) == result

    follower = Follower(RunFolder(result.path))
    follower.catch_up()
    page = updates(follower, "", 0)
    assert max(*(row[5] for row in page["attempts"]), *(it["best"]["score"] for it in page["moments"])) == -1
    assert detail(follower, follower.history(""), first.best.id)["score"] == -8


@pytest.mark.parametrize("policy", ["fixed", "adaptive"])
def test_the_search_goes_on_from_the_new_best_and_no_prompt_holds_an_old_score(play, scale, resume, policy):
    scores = iter([7001, 7003, 7002, 7000])
    settings = ALONE | {"budget.attempts": 4, "cohort.memory": 3, "controller.policy": policy, "seed": 1}
    first, _ = play(reflecting(lambda it: program("loop", f"int('{next(scores):x}', 16)", it.index)), settings)
    scale("7010 - x")
    script = reflecting(lambda it: program("heap", "int('1b58', 16) - 1", 50 + it.index))
    result, server = resume(first, script, {"budget.attempts": 12}, rescore=True)

    assert result.best.score == 11
    assert any("Score: 1" in request.text for request in server.requests)
    assert not any(" 700" in request.text for request in server.requests)
    assert "LESSON" not in server.requests[0].text


def test_an_attempt_that_was_open_gets_the_new_evaluators_verdict(play, scale, resume):
    first, _ = play(counting, ALONE | {"budget.attempts": 2})
    history = events(first)
    cursor = next(n for n, it in enumerate(history, 1) if isinstance(it, Evaluated) and it.position.attempt == 2)
    scale("100 * x")
    result, server = resume(first.but(path=cut_back(first, cursor)), rescore=True)

    assert ([it.score for it in result.attempts], server.requests) == ([100, 200], [])


def test_a_crash_in_the_middle_of_rescoring_mixes_nothing_and_a_plain_resume_ends_it(play, scale, resume):
    first, _ = play(counting)
    scale("100 * x")
    whole, _ = resume(first, rescore=True)
    cursor = next(n for n, it in enumerate(events(whole)) if isinstance(it, Rescored))
    crashed = unrut.load(cut_back(whole, cursor - 3))
    result, _ = resume(crashed)

    assert crashed.attempts == first.attempts
    assert (result.attempts, result.evaluations) == (whole.attempts, whole.evaluations)


def test_a_mending_that_fails_on_everything_leaves_the_old_scores(play, scale, resume):
    first, _ = play(counting)
    scale("x / 0")
    failed, server = resume(first, counting, {"budget.attempts": 20}, rescore=True)
    scale("2 * x")
    result, _ = resume(failed, None, {"budget.attempts": 8}, rescore=True)

    assert (failed.state, failed.attempts, server.requests) == ("failed", first.attempts, [])
    assert "ZeroDivisionError" in failed.stop_reason
    assert result.best.score == 16


def test_an_evaluator_whose_data_vanishes_stops_the_run_and_its_work_is_scored_later(play, task, tmp_path, resume):
    data = tmp_path / "data"
    write(data, {"factor": "1"})
    reading = f"float(open({str(data / 'factor')!r}).read())"
    (task / "evaluate.py").write_text(
        f"import runpy\ndef evaluate(path): return runpy.run_path(path)['SCORE'] * {reading}"
    )

    def vanishing(request):
        if request.index == 3:
            (data / "factor").unlink()
        return counting(request)

    failed, server = play(vanishing, ALONE | {"evaluator.read": [data], "budget.attempts": 99})
    assert (failed.state, len(server.requests)) == ("failed", 8)
    assert all(words in failed.stop_reason for words in ("seems broken", "--rescore", "FileNotFoundError"))

    still_broken, server = resume(failed, counting)
    assert (still_broken.state, server.requests) == ("failed", [])

    write(data, {"factor": "1"})
    result, server = resume(failed, None, {"budget.attempts": 8}, rescore=True)
    assert (result.state, result.best.score, server.requests) == ("finished", 8, [])


def test_candidates_that_keep_failing_do_not_stop_the_run_and_cost_few_checks(play, task):
    result, _ = play(lambda it: program("loop", "1 / 0" if it.index else 1, it.index), {"budget.attempts": 40})

    assert (result.state, len(result.attempts)) == ("finished", 40)
    assert 42 <= result.evaluations <= 45


def test_a_file_that_is_too_large_to_travel_is_named_with_its_remedy(play, task):
    with (task / "weights.bin").open("wb") as file:
        file.truncate(200_000_000)
    (task / "evaluate.py").write_text("open('weights.bin', 'rb')\ndef evaluate(path): return 1")

    with pytest.raises(unrut.ConfigError, match=r"(?s)FileNotFound.*do not travel.*weights\.bin.*evaluator\.read"):
        play(counting)


@pytest.mark.parametrize("policy", ["fixed", "adaptive"])
def test_a_run_starts_from_an_earlier_runs_portfolio_under_its_own_evaluator(play, scale, policy):
    scores = {"loop": 5, "heap": 7, "recursion": 6}
    settings = {"cohort.intents": intents(*scores), "controller.policy": policy, "controller.reveal_after": 1}
    earlier, _ = play(lambda it: program(asked_for(it), scores[asked_for(it)], it.index, "EARLIER"), settings)
    before = (earlier.path / "journal.sqlite").read_bytes()
    scale("10 * x")
    settings |= {"cohort.intents": intents("loop", "sort"), "budget.attempts": 16}
    result, _ = play(lambda it: program("sort", 1 + it.index / 100, it.index), settings, start_from=earlier.path)

    assert (len(result.attempts), result.best.id) == (16, "earlier-1.0")
    assert [it.score for it in result.portfolio] == [70, 60, 50, 11.5]
    opening = {it.id: it for it in result.attempts if it.id in ("L1.1", "L2.1", "L3.1", "L4.1")}
    texts = {position.attempt_id: text for position, text in prompts(result, "actor")}
    assert [(it.parents, it.move, "EARLIER" in texts[name]) for name, it in sorted(opening.items())] == [
        (["earlier-1.0"], "refine", True),
        (["earlier-2.0"], "refine", True),
        ([], "fresh", False),
        ([], "fresh", False),
    ]
    assert any("earlier-3.0" in event.shown for event in events(result) if event.kind == "decided")
    assert (earlier.path / "journal.sqlite").read_bytes() == before
    follower = Follower(RunFolder(result.path))
    follower.catch_up()
    assert detail(follower, follower.history(""), "earlier-1.0")["score"] == 70


def test_a_run_that_started_from_another_resumes_without_it(play, task, resume):
    earlier, _ = play(counting)
    failed, _ = play(lambda _: Response(status=401), start_from=earlier.path)
    shutil.rmtree(earlier.path)
    result, _ = resume(failed.but(path=cut_back(failed, 1)), lambda it: program("heap", 1, it.index))

    assert (result.state, result.best.score) == ("finished", 8)


def test_a_run_with_no_scored_work_is_refused_as_a_start(play, task):
    earlier, _ = play(lambda it: program("loop", "1 / 0", it.index), {"budget.attempts": 4})

    with pytest.raises(unrut.ConfigError, match="no scored work"):
        play(counting, start_from=earlier.path)


def test_earlier_work_has_to_pass_the_rules_as_they_are_now(play, task, resume):
    earlier, _ = play(lambda it: program("loop" if it.index else "heap", 1 if it.index else 100, it.index))
    (task / "rule.py").write_text("def validate(path): return 'No heaps.' if 'heapq' in open(path).read() else None")
    rule = {"validation.rule": task / "rule.py"}

    assert play(counting, rule, start_from=earlier.path)[0].best.score == 8
    assert resume(earlier, None, rule, rescore=True)[0].best.score == 1


def test_a_suites_mended_answer_is_rescored_and_a_reworded_problem_refused(play, tmp_path, resume):
    def suite(prompt, answer):
        (tmp_path / "suite.jsonl").write_text(json.dumps({"id": "sum", "prompt": prompt, "answer": answer}))

    suite("What is 2 + 2?", "5")
    settings = {"task.suite": tmp_path / "suite.jsonl", "evaluator": {"kind": "tests"}, "cohort.attempts": 1}
    first, _ = play(lambda _: "4", ALONE | settings)
    suite("What is 2 + 2?", "4")
    result, _ = resume(first, rescore=True)
    suite("What is 2 + 3?", "5")

    assert (first.suite.solved, result.suite.solved) == ({}, {"sum": 1})
    with pytest.raises(unrut.ConfigError, match="gone or reworded"):
        resume(result, rescore=True)

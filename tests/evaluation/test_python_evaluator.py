import sys
import tracemalloc
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sandboxes import judge, task, write
from unrut.core.config import EvaluatorConfig
from unrut.core.errors import ConfigError
from unrut.core.records import Verdict
from unrut.core.task import Task


def test_a_dict_carries_feedback_metrics_behavior_and_category(tmp_path):
    candidate = """
        import numpy as np
        result = {"score": np.float32(0.5), "feedback": "close", "error": None, "steps": np.int64(3),
                  "behavior": np.arange(2), "category": "greedy", "note": "not a number", "bad": np.nan}
    """
    assert judge(task(tmp_path), candidate) == [
        Verdict(status="ok", score=0.5, feedback="close", metrics={"steps": 3}, behavior=(0, 1), category="greedy")
    ]


def test_no_score_is_invented(tmp_path):
    values = ["float('nan')", "float('inf')", "10**400", "None", "True", "'3'", "[1]", "1j", "{'accuracy': 1}"]
    for verdict in judge(task(tmp_path), *(f"result = {value}" for value in [*values, "{'score': False}"])):
        assert (verdict.status, verdict.score) == ("no_score", None)
        assert "Expected a finite number" in verdict.feedback


@pytest.mark.parametrize(("direction", "order"), [("maximize", [-3, -5, None]), ("minimize", [-5, -3, None])])
def test_a_failure_never_outranks_a_score(tmp_path, direction, order):
    scores = [verdict.score for verdict in judge(task(tmp_path), "1 / 0", "result = -5", "result = -3")]
    assert sorted(scores, key=Task(prompt="", direction=direction).merit, reverse=True) == order


def test_an_error_text_is_a_failure_and_an_error_number_is_a_metric(tmp_path):
    failed, measured = judge(
        task(tmp_path), "result = {'score': 0, 'error': 'circles overlap'}", "result = {'score': 1, 'error': 0.25}"
    )
    assert failed == Verdict(status="error", feedback="circles overlap")
    assert measured == Verdict(status="ok", score=1, metrics={"error": 0.25})


def test_a_failure_shows_the_candidates_frames_and_output_the_same_way_every_time(tmp_path):
    candidate = """
        import json, tempfile
        print("saving to", tempfile.mkdtemp())
        def parse():
            return json.loads("{")
        parse()
    """
    first, second = judge(task(tmp_path), candidate, candidate, parallel=2)
    assert first == second
    assert first.status == "error"
    assert 'File "solution.py", line 5, in parse\n    return json.loads("{")' in first.feedback
    assert "saving to $TMPDIR/tmp" in first.feedback
    assert "unrut-" not in first.feedback
    assert "programs.py" not in first.feedback


def test_only_the_attempt_fails_whatever_the_candidate_does(tmp_path):
    expected = {
        "import sys; sys.exit('no input')": ("crashed", "no input"),
        "import os; os._exit(0)": ("crashed", "exited with code 0"),
        "import ctypes; ctypes.string_at(0)": ("crashed", "Segmentation fault"),
        "bytearray(10 * 2**30)": ("crashed", "evaluator.memory"),
        "input()": ("error", "EOFError"),
        "raise KeyboardInterrupt": ("error", "KeyboardInterrupt"),
        "def f(): f()\nf()": ("error", "RecursionError"),
        "raise ValueError('\\udc80' * 10**7)": ("error", "ValueError"),
        "def broken(": ("error", "SyntaxError"),
        "result = {'score': 1, 'behavior': [0.123456789] * 200_000}": ("no_score", "1 MB"),
        "import os\nif os.fork(): os.wait()": ("ok", ""),
        "": ("ok", ""),
    }
    for verdict, (status, words) in zip(judge(task(tmp_path), *expected), expected.values(), strict=True):
        assert verdict.status == status
        assert words in verdict.feedback
        assert len(verdict.feedback.encode()) < 12_000


def test_of_endless_output_the_head_and_the_tail_are_kept(tmp_path):
    candidate = "print('first')\nfor _ in range(100): print('x' * 10**6)\nprint('last')\n1 / 0"
    tracemalloc.start()
    try:
        [verdict] = judge(task(tmp_path), candidate)
        _, most_held = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert most_held < 30 * 10**6
    assert "stdout:\nfirst" in verdict.feedback
    assert verdict.feedback.endswith("last")
    assert len(verdict.feedback) < 12_000


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def evaluate(path:", r'(?s)"evaluate.py", line 1.*SyntaxError'),
        ("import absent_package", r"(?s)absent_package.*evaluator\.python"),
        ("def score(path): ...", r"must define a function evaluate\(path\)"),
        ("def evaluate(): ...", "must take one argument"),
        ("import os; print('giving up'); os._exit(3)", "giving up"),
    ],
)
def test_a_broken_evaluator_is_refused_on_opening(tmp_path, source, reason):
    with pytest.raises(ConfigError, match=reason):
        judge(task(tmp_path, source))


def test_an_evaluator_can_use_siblings_data_threads_processes_and_temporary_files(tmp_path):
    evaluator = """
        import multiprocessing, socket, subprocess, tempfile
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        import sibling

        def square(n):
            return n * n

        async def evaluate(path):
            assert Path("data.txt").read_text() == Path(__file__).with_name("data.txt").read_text() == "7"
            assert ThreadPoolExecutor().submit(square, 2).result() == 4
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    assert pool.map(square, [3]) == [9]
            with tempfile.NamedTemporaryFile() as file:
                subprocess.run(["cp", path, file.name], check=True)
            left, right = socket.socketpair()
            left.send(b"!")
            assert right.recv(1) == b"!"
            return sibling.ANSWER
    """
    write(tmp_path / "task", {"sibling.py": "ANSWER = 42", "data.txt": "7"})
    assert judge(task(tmp_path, evaluator), "") == [Verdict(status="ok", score=42)]


def test_random_numbers_repeat_only_where_the_evaluator_chose_a_seed(tmp_path):
    evaluator = """
        import random
        import numpy as np
        free = [random, random.Random(), np.random, np.random.default_rng(), np.random.RandomState()]
        seeded = [random.Random(1), np.random.default_rng(1), np.random.RandomState(1)]

        def evaluate(path):
            return {"score": sum(g.random() for g in seeded), "behavior": [g.random() for g in free]}
    """
    first, second = judge(task(tmp_path, evaluator), "", "")
    assert first.score == second.score
    assert set(first.behavior).isdisjoint(second.behavior)

    first, second = judge(task(tmp_path, "import random\nrandom.seed(1)\nevaluate = lambda _: random.random()"), "", "")
    assert first.score == second.score


def test_a_file_opened_on_loading_is_read_afresh_by_each_evaluation(tmp_path):
    write(tmp_path / "task", {"data.txt": "7"})
    config = task(tmp_path, "DATA = open('data.txt')\ndef evaluate(path): return int(DATA.read())")
    assert [verdict.score for verdict in judge(config, "", "")] == [7, 7]


def test_several_files_arrive_as_a_folder_and_bad_paths_are_rejected(tmp_path):
    config = task(tmp_path, "import pathlib\ndef evaluate(path): return len(list(pathlib.Path(path).rglob('*.py')))")
    bad = [{name: ""} for name in ("../a.py", str(tmp_path / "a.py"), "", ".", "a\0", "a" * 300)]
    good, *rejected = judge(config, {"a.py": "", "lib/b.py": ""}, *bad, {"a": "", "a/b": ""}, {})
    assert good.score == 2
    assert {verdict.status for verdict in rejected} == {"error"}
    assert not (tmp_path / "a.py").exists()


def length(path):
    with open(path) as file:  # noqa: PTH123
        return len(file.read())


def test_a_closure_over_an_uninstalled_module_works_off_the_main_thread():
    bonus = 10
    with ThreadPoolExecutor() as pool:
        work = pool.submit(judge, EvaluatorConfig(), "abc", function=lambda path: length(path) + bonus)
    assert work.result()[0].score == 13


def test_another_interpreter_needs_nothing_installed(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    candidate = "import sys; result = {'score': 1, 'feedback': sys.prefix}"
    prefix, lacking = judge(task(tmp_path, python=tmp_path / "bare"), candidate, "import unrut")
    assert prefix.feedback == str(tmp_path / "bare") != sys.prefix
    assert "No module named 'unrut'" in lacking.feedback
    assert judge(EvaluatorConfig(python=tmp_path / "bare"), "abc", function=length)[0].score == 3


def test_grants_that_lead_nowhere_are_refused(tmp_path):
    write(tmp_path, {"plain.txt": ""})
    for grant, reason in [
        ({"python": tmp_path}, "no interpreter"),
        ({"python": tmp_path / "plain.txt"}, "cannot be run"),
        ({"read": tmp_path / "absent"}, "evaluator.read"),
    ]:
        with pytest.raises(ConfigError, match=reason):
            judge(task(tmp_path, **grant))

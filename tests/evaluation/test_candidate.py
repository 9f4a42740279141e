"""`evaluate(path, candidate)`. Every file and process that a candidate reaches for here is one that the test made."""

import asyncio
import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.sandboxes import bubblewrap, judge, leaves_a_daemon, marked, older_kernel, program, task, write
from unrut.core.config import EvaluatorConfig
from unrut.core.errors import ConfigError
from unrut.evaluation.bundle import gather
from unrut.evaluation.evaluator import open_evaluator
from unrut.evaluation.protocol import Cases

CALLS_F = "def evaluate(path, candidate):\n    return candidate.f()"


def doing(*statements):
    return [f"import os, sys\ndef f():\n    {statement}" for statement in statements]


def test_plain_data_crosses_both_ways_with_its_types(tmp_path):
    evaluator = r"""
        from collections import Counter, namedtuple
        from fractions import Fraction
        import numpy as np

        VALUES = [
            None, True, -7, 0.1, -0.0, float("inf"), float("nan"), 2j, Fraction(1, 3), "é\ud83d\ude00\0", b"\xff",
            [], [1, 2.0, "a", None], (1, (2, [3])), {1}, frozenset("a"), {(1, 2): {3: b""}, None: 1}, ["int", "1"],
            [n / 7 for n in range(20)], range(3),
            np.float32(0.5), np.bool_(True), np.str_("a"), np.array(3), np.zeros((0, 2)), np.array(["ab"]),
            np.arange(6, dtype=">i2").reshape(2, 3).T, np.zeros(2, [("a", "i4"), ("b", "f8", (2,))]),
            np.array(["2020-01-01"], "datetime64[D]"),
        ]

        def evaluate(path, candidate):
            for value in VALUES:
                assert candidate.shown(value=value) == repr(candidate.same(value)) == repr(value), value
            assert candidate.same([-(10**5000), 1]) == [-(10**5000), 1]
            assert repr(candidate.same([namedtuple("P", "x")(1), Counter("a")])) == "[(1,), {'a': 1}]"
            large = np.ones(10**6)
            assert candidate.doubled(large).sum() == 2 * large.sum() == 2 * 10**6
            return 1
    """
    candidate = "same = lambda it: it\nshown = lambda value: repr(value)\ndef doubled(it):\n    it *= 2\n    return it"
    [verdict] = judge(task(tmp_path, evaluator), candidate)
    assert verdict.score == 1, verdict.feedback


def test_the_module_is_loaded_beforehand_and_keeps_its_state_for_one_evaluation(tmp_path):
    evaluator = """
        from concurrent.futures import ThreadPoolExecutor

        def evaluate(path, candidate):
            assert not hasattr(candidate, "absent")
            assert list(ThreadPoolExecutor(4).map(candidate.add, range(50))) == list(range(50))
            count = len(candidate.SEEN)
            candidate._reload()
            return {"score": count, "reloaded": len(candidate.SEEN)}
    """
    candidate = "SEEN = []\ndef add(it):\n    SEEN.append(it)\n    return it\nif __name__ == '__main__':\n    1 / 0"
    for verdict in judge(task(tmp_path, evaluator), candidate, candidate):
        assert (verdict.score, verdict.metrics) == (50, {"reloaded": 0})
    [unloadable] = judge(task(tmp_path, "def evaluate(path, candidate): return 1"), "x = 1\n1 / 0")
    assert 'File "solution.py", line 2, in <module>' in unloadable.feedback


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("path, candidate", "candidate.N == 2"),
        ("path, problem, candidate", "candidate.N == problem['n']"),
        ("path, candidate, problem", "candidate.N == problem['n']"),
        ("path, row=None, *, candidate", "candidate.N == row['n']"),
        ("candidate, problem", "candidate.endswith('artifact') and problem['n']"),
    ],
)
def test_the_candidate_is_the_main_file_and_goes_by_name_beside_a_problem(tmp_path, parameters, expected):
    config = task(tmp_path, f"def evaluate({parameters}):\n    assert {expected}\n    return 1")

    async def run():
        async with open_evaluator(config, gather(config, None, ["main.py"]), hidden=(), parallel=1) as evaluator:
            return await evaluator.evaluate(
                {"a.py": "M = 2", "main.py": "from a import M as N"}, Cases(problem={"n": 2})
            )

    assert asyncio.run(run()).score == 1


def test_an_evaluator_with_another_parameter_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="may also take `candidate`"):
        judge(task(tmp_path, "def evaluate(path, candidate, problem, more): ..."))


def test_an_exception_can_be_caught_by_its_class_and_else_shows_the_candidates_frames(tmp_path):
    evaluator = """
        import json

        def evaluate(path, candidate):
            try:
                return len(list(map(lambda _: candidate.f(), "ab")))
            except (KeyError, json.JSONDecodeError) as error:
                return {"score": 0, "feedback": f"{type(error).__name__}: {error}"}
    """
    own = "class Odd(KeyError):\n    def __init__(self, a, b): super().__init__(a + b)\ndef f(): raise Odd(1, 2)"
    failing = "def g():\n    return 1 / 0\ndef f():\n    print('trying')\n    return g()"
    odd, library, uncaught, missing, stopped = judge(
        task(tmp_path, evaluator), own, *doing("__import__('json').loads('')"), failing, "", *doing("next(iter(()))")
    )
    assert odd.feedback == "Odd: 3"
    assert library.feedback.startswith("JSONDecodeError: Expecting value")
    assert uncaught.status == "error"
    assert 'File "solution.py", line 2, in g\n    return 1 / 0' in uncaught.feedback
    assert uncaught.feedback.endswith("ZeroDivisionError: division by zero\n\nstdout:\ntrying")
    assert uncaught.feedback.count("Traceback") == 1
    assert "unrut" not in uncaught.feedback
    assert "AttributeError: module 'solution' has no attribute 'f'" in missing.feedback
    assert (stopped.score, stopped.feedback.endswith("StopIteration")) == (None, True)


def test_a_candidate_that_is_lost_fails_even_if_the_evaluator_catches_everything(tmp_path):
    evaluator = "def evaluate(path, candidate):\n    try:\n        candidate.f()\n    finally:\n        return 1"
    sockets = (
        "[int(n) for n in os.listdir('/dev/fd') if os.path.exists(p := f'/dev/fd/{n}') and 'socket' in os.readlink(p)]"
    )
    expected = {
        "os._exit(3)": "exited with code 3",
        "__import__('ctypes').string_at(0)": "Segmentation fault",
        f"os.write({sockets}[0], b'?' * 99); input()": "damaged",
    }
    *verdicts, after = judge(task(tmp_path, evaluator), *doing(*expected, "os.fork() and os.wait()"))
    for verdict, words in zip(verdicts, expected.values(), strict=True):
        assert verdict.status == "crashed"
        assert verdict.feedback.startswith("The candidate did not finish f().")
        assert words in verdict.feedback
    assert after.score == 1


def test_each_excess_of_the_candidates_is_named(tmp_path):
    hoard = "[os.fork() for _ in 'abc']; kept = b'x' * 300 * 2**20; __import__('time').sleep(60)"
    expected = {
        "sys.exit('no input')": ("crashed", "no input"),
        "bytearray(10 * 2**30)": ("crashed", "evaluator.memory"),
        hoard: ("crashed", "did not finish f(). Stopped at the memory limit"),
        "return bytes(257 * 2**20)": ("error", "f() gave 257 MB of data, where the limit is 256 MB"),
        "[print('x' * 10**6) for _ in range(50)]; 1 / 0": ("error", "stdout:\nxxx"),
        "open('evaluate.py')": ("error", "The candidate has none of the evaluator's files or grants."),
        "return (n for n in 'ab')": ("error", "The candidate is at fault: f() gave an object of type generator."),
        "return [__import__('numpy').array([None])]": ("error", "f() gave a NumPy array of dtype object"),
        "it = []; it.append(it); return it": ("error", "holds itself"),
    }
    verdicts = judge(task(tmp_path, CALLS_F, memory=800), *doing(*expected))
    for verdict, (status, words) in zip(verdicts, expected.values(), strict=True):
        assert words in verdict.feedback
        assert verdict.status == status
        assert len(verdict.feedback) < 12_000


def test_a_candidate_that_hangs_is_ended_with_all_it_started(tmp_path):
    marker = str(tmp_path)
    [verdict] = judge(task(tmp_path, CALLS_F, timeout=3), leaves_a_daemon(marker) + "def f():\n    while True: pass")
    assert verdict.status == "timeout"
    assert "Stopped at the time limit of 3 seconds" in verdict.feedback
    assert not marked(marker)


def test_an_argument_that_cannot_cross_is_the_evaluators_fault(tmp_path):
    [verdict] = judge(task(tmp_path, "def evaluate(path, candidate): candidate.f({'key': len})"), "f = print")
    assert "The evaluator is at fault: an argument of f() holds an object of type builtin_function" in verdict.feedback


def test_a_call_that_the_evaluator_interrupts_does_not_answer_the_next(tmp_path):
    evaluator = """
        import signal

        def evaluate(path, candidate):
            signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
            after = candidate.after
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                after(1)
            except ZeroDivisionError:
                return after(0)
    """
    assert judge(task(tmp_path, evaluator), "import time\nafter = lambda it: time.sleep(it) or it")[0].score == 0


@pytest.fixture(params=["Landlock", "namespaces", "container"])
def apart(request, tmp_path):
    """The settings for each kind of sandbox that keeps processes apart."""
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    if request.param == "container":
        return {"container": [*bubblewrap(), "--ro-bind", str(tmp_path), str(tmp_path)]}
    if request.param == "Landlock":
        return {}
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    return {"python": older_kernel(tmp_path)}


def test_nothing_of_the_evaluators_is_within_the_candidates_reach(tmp_path, apart, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "made-up-key")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    data = write(tmp_path, {"data/answers.txt": "7"}) / "data/answers.txt"
    original = tmp_path / "task/evaluate.py"
    evaluator = f"""
        import os

        def evaluate(path, candidate):
            files = [__file__, os.path.abspath("evaluate.py"), path, {str(data)!r}, {str(original)!r}]
            own = [f"/proc/{{os.getpid()}}/{{part}}" for part in ("environ", "mem", "fd/1", "cwd/evaluate.py")]
            assert open({str(data)!r}).read() == "7" and os.environ["TEST_KEY"]
            return {{"score": 1, "feedback": repr(candidate.look(files, own, os.getpid()))}}
    """
    candidate = """
        import os

        def opens(path):
            try:
                os.close(os.open(path, os.O_WRONLY if "/fd/" in path else os.O_RDONLY))
            except OSError:
                return False
            return True

        def look(files, own, pid):
            own = own if pid != os.getpid() else []  # A container numbers its processes by itself.
            variables = os.environ.get("TEST_KEY"), os.environ["OMP_NUM_THREADS"]
            return list(filter(opens, files + own)), os.listdir(), *variables
    """
    config = task(tmp_path, evaluator, read=[data.parent], env=["TEST_KEY", "OMP_NUM_THREADS"], **apart)
    assert judge(config, candidate)[0].feedback == "([], [], None, '3')"


def test_the_evaluators_folder_is_hidden_even_as_an_editable_project_around_its_interpreter(tmp_path):
    python = write(tmp_path / "task", {"answers.py": ""}) / ".venv"
    venv.create(python, symlinks=True)
    write(Path(site.getsitepackages([str(python)])[0]), {"project.pth": str(tmp_path / "task"), "installed.py": ""})
    candidates = doing("import installed; return 1", "import answers; return 1")
    assert [it.score for it in judge(task(tmp_path, CALLS_F, python=python), *candidates)] == [1, None]


def test_under_a_macos_profile_the_candidate_has_a_profile_of_its_own(tmp_path, monkeypatch):
    stand_in = f"""
        import os, sys
        if "detach" in sys.argv:
            print(*(word for word in sys.argv if word.startswith("-D")), file=open({str(tmp_path / "seen")!r}, "a"))
        words = sys.argv[sys.argv.index("--") + 1 :]
        os.execv(words[0], words)
    """
    monkeypatch.setattr("unrut.sandbox.seatbelt.PROGRAM", program(tmp_path / "sandbox-exec", stand_in))
    assert judge(task(tmp_path, CALLS_F), *doing("return 2"))[0].score == 2

    evaluators, candidates = ([it.partition("=")[2] for it in line.split()] for line in (tmp_path / "seen").open())
    assert evaluators[-1] != candidates[-1]  # Where each may write.
    assert {evaluators[-1], os.path.realpath(tmp_path / "task")} <= set(candidates[-5:-3])  # What is denied.


def test_a_function_given_through_the_api_gets_the_candidate():
    verdicts = judge(EvaluatorConfig(), *doing("return 2", "return 3"), function=lambda _, candidate: candidate.f())
    assert [verdict.score for verdict in verdicts] == [2, 3]

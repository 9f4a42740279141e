"""The tasks under configs/, each run as it stands against a scripted model."""

import json
from pathlib import Path

import pytest

import unrut
from tests.scripted import ScriptedServer

CONFIGS = Path(__file__).parent.parent / "configs"

DURATIONS = r"""
import re
UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
PATTERN = " *(-?) *" + "".join(rf"(?:(\d+(?:\.\d+)?) *{unit} *)?" for unit in UNITS)

def seconds(text):
    match = re.fullmatch(PATTERN, text, re.IGNORECASE)
    if not match or not any(match.groups()[1:]):
        raise ValueError(text)
    total = sum(float(n or 0) * size for n, size in zip(match.groups()[1:], UNITS.values()))
    return -total if match[1] else total
"""


@pytest.fixture
def run(tmp_path):
    def run(name, *replies):
        attempts, replies = len(replies), iter(replies)

        def script(request):
            return json.dumps({"feedback": "Fine.", "score": 7}) if "# Rubric" in request.text else next(replies)

        with ScriptedServer(script) as server:
            settings = {
                "model": server.model,
                "roles": None,
                "runtime": "inline",
                "cohort.size": 1,
                "cohort.memory": 0,
                "controller": {"questions": False, "polish": 0},
                "budget": {"attempts": attempts},
            }
            return unrut.run(CONFIGS / name / "run.yaml", out=tmp_path / "run", overrides=settings, progress=False)

    return run


def code(text):
    return f"```python\n{text}\n```"


def test_every_task_has_a_test():
    assert all(f"test_{path.parent.name}" in globals() for path in CONFIGS.glob("*/run.yaml"))


def test_bin_packing(run):
    rules = ("item - free", "free", "free * float('nan')")
    result = run("bin_packing", *(code(f"def priority(item, free):\n    return {rule}") for rule in rules))

    best_fit, new_bin_always, broken = result.attempts
    assert 0 < best_fit.score < result.baseline.score < new_bin_always.score
    assert "NaN" in broken.feedback


def test_circle_packing(run):
    def grid(radius, last):
        rows = f"[(0.1 + 0.2 * (n % 5), 0.1 + 0.2 * (n // 5), {radius}) for n in range(25)]"
        return code(f"def pack():\n    return {rows} + [{last}]")

    tamperer = "import __main__, numpy\nnumpy.triu = lambda *_: numpy.zeros(1)\n__main__.TOLERANCE = 9\ndef pack():"
    result = run(
        "circle_packing",
        grid(0.1, (0.2, 0.2, 0.0414)),
        grid(0.1, "(0.2, 0.2, 0.02**0.5 - 0.1 + 1e-7)"),
        grid(0.1, "(float('nan'), 0.2, 0.04)"),
        grid(0.1, (0.2, 0.2, 0.2)).replace("def pack():", tamperer),
    )

    assert result.baseline.score == pytest.approx(2.5375)
    assert [attempt.score for attempt in result.attempts] == [pytest.approx(2.5414), None, None, None]
    assert "overlap by 1e-07. The tolerance is 1e-12" in result.attempts[1].feedback


def test_durations(run):
    result = run("durations", code(DURATIONS.replace(", re.IGNORECASE", "")), code(DURATIONS))

    assert [(it.metrics["public"], it.score == 1) for it in result.attempts] == [(1, False), (1, True)]


def test_explanation(run):
    result = run("explanation", "Each mixes a secret paint into a shared one, and they swap.")

    assert (result.best.score, result.best.judged) == (7, True)


def test_jokes(run):
    result = run("jokes", "Knock knock.", "Ha " * 100)

    assert [attempt.status for attempt in result.attempts] == ["ok", "error"]


def test_shop(run):
    searching = ("search[insulated flask 1 litre]", "buy[p11]")
    by_reviews = ("search[tea]", "reviews[p12]", "open[p47]", "buy[p47]")
    result = run("shop", *searching, *by_reviews)

    assert [attempt.score for attempt in result.attempts] == [pytest.approx(2 / 3), 1]
    assert "p47" not in result.attempts[0].trajectory
    assert "I bought p47 instead" in result.attempts[1].trajectory


def test_textworld(run):
    result = run("textworld", "a\0" + "é" * 150, "go south", "go east", "close coffer")

    assert (result.best.score, result.best.metrics["steps"]) == (1, 4)
    assert "$$" not in result.best.trajectory

"""Reads a verdict out of how an evaluation ended."""

import json
import math
import signal
from contextlib import suppress
from typing import Any

from unrut.core.records import Status, Verdict
from unrut.core.text import clip, well_formed
from unrut.evaluation.job import Outcome
from unrut.evaluation.terms import Terms

_EXPECTED = 'Expected a finite number, or a dict with one under "score".'
_RESERVED = {"score", "feedback", "error", "behavior", "category"}
_MOST_METRICS = 100
_LONGEST_NAME = 200


def of_function(outcome: Outcome, terms: Terms) -> Verdict:
    if stopped := _stopped(outcome, terms):
        return stopped
    match _parse(outcome.answer):
        case {"returned": value}:
            return _of_value(value)
        case {"raised": str(traceback)}:
            return _failure("error", traceback)
        case {"exited": str(traceback)}:
            return _failure("crashed", f"The program called sys.exit before it had a score.\n{traceback}")
    if outcome.answer:
        return _failure("no_score", f"The evaluator's result is damaged, or larger than 1 MB. {_EXPECTED}")
    return _failure("crashed", f"The program exited with code {outcome.code} before it had a score.")


def of_rule(outcome: Outcome, terms: Terms) -> Verdict:
    match _parse(outcome.answer):
        case {"returned": None | True | "" | []}:
            return Verdict(status="ok", score=0)
        case {"returned": False}:
            return _failure("invalid", "It breaks the task's validation rule.")
        case {"returned": fault}:
            return _failure("invalid", _text(fault))
    return of_function(outcome, terms)


def of_command(outcome: Outcome, terms: Terms) -> Verdict:
    if stopped := _stopped(outcome, terms):
        return stopped
    if outcome.code:
        return _failure("error", f"The command exited with code {outcome.code}.")
    for line in reversed(outcome.output.replace("\r", "\n").split("\n")):
        if type(value := _parse(line)) in (float, dict):
            return _of_value(value)
    return _failure("no_score", 'The command printed no line that is a number, or a JSON object with a "score".')


def _stopped(outcome: Outcome, terms: Terms) -> Verdict | None:
    if outcome.exceeded == "time":
        return _failure("timeout", f"Stopped at the time limit of {terms.seconds:g} seconds (evaluator.timeout).")
    if outcome.exceeded == "memory":
        return _failure("crashed", f"Stopped at the memory limit of {terms.megabytes:,} MB (evaluator.memory).")
    if outcome.code is None:
        return _failure("crashed", "The sandbox's server was killed during the evaluation.")
    if outcome.code < 0:
        return _failure("crashed", f"The program died of signal {-outcome.code}: {signal.strsignal(-outcome.code)}.")
    return None


def _parse(text: str) -> Any:
    with suppress(ValueError):
        return float(text)  # Also `nan`, `inf` and `.5`, which JSON lacks: an earlier line must not stand in for them.
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_int=float)
    return None


def _of_value(value: Any) -> Verdict:
    fields = value if isinstance(value, dict) else {"score": value}
    feedback = _text(fields.get("feedback"))
    score, behavior, category = fields.get("score"), fields.get("behavior"), fields.get("category")
    numbers = [(name, number) for name, number in fields.items() if name not in _RESERVED and _finite(number)]
    metrics = {_name(name): number for name, number in numbers[:_MOST_METRICS]}
    # An evaluator may well report its mean squared error under this name.
    if _finite(error := fields.get("error")):
        metrics["error"] = error
    elif error:
        return _failure("error", f"{_text(error)}\n{feedback}").but(metrics=metrics)
    if not _finite(score):
        return _failure("no_score", f"The evaluator gave {clip(repr(value), 300)}. {_EXPECTED}\n{feedback}")
    return Verdict(
        status="ok",
        score=score,
        feedback=feedback,
        metrics=metrics,
        behavior=_vector(behavior),
        category=_name(f"{category:.15g}" if _finite(category) else _text(category)) or None,
    )


def _failure(status: Status, feedback: str) -> Verdict:
    return Verdict(status=status, feedback=feedback.strip())


def _finite(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def _vector(value: Any) -> tuple[float, ...] | None:
    return tuple(value) if isinstance(value, list) and value and all(map(_finite, value)) else None


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _name(text: str) -> str:
    return well_formed(text[:_LONGEST_NAME])

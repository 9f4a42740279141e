"""Reads a verdict out of how an evaluation ended."""

import json
import math
from contextlib import suppress
from typing import Any

from unrut.core.records import Usage, Verdict
from unrut.core.text import clip, well_formed
from unrut.sandbox.outcome import Failure, Outcome

_EXPECTED = 'Expected a finite number, or a dict with one under "score".'
_RESERVED = {"score", "feedback", "error", "behavior", "category"}
_MOST_METRICS = 100
_MOST_CASES = 5_000
_LONGEST_NAME = 200
_LONGEST_WARNING = 500
_UNITS = ("usd", "calls", "input_tokens", "output_tokens")
_MOST_USAGE = 1e15


def of_function(outcome: Outcome) -> Verdict:
    return _verdict(outcome.returned("a score"), outcome)


def of_rule(outcome: Outcome) -> Verdict:
    match outcome.returned("a score"):
        case Failure() as failure:
            return _verdict(failure, outcome)
        case None | True | "" | []:
            return Verdict(status="ok", score=0)
        case fault:
            reason = "It breaks the task's validation rule." if fault is False else _text(fault)
            return _verdict(Failure("invalid", reason), outcome)


def of_command(outcome: Outcome) -> Verdict:
    return _verdict(outcome.stopped or _printed(outcome), outcome)


def _printed(outcome: Outcome) -> Any:
    if outcome.code:
        return Failure("error", f"The command exited with code {outcome.code}.")
    for line in reversed(outcome.output.replace("\r", "\n").split("\n")):
        if type(value := _parse(line)) in (float, dict):
            return value
    return Failure("no_score", 'The command printed no line that is a number, or a JSON object with a "score".')


def _parse(text: str) -> Any:
    with suppress(ValueError):
        return float(text)  # Also `nan`, `inf` and `.5`, which JSON lacks: an earlier line must not stand in for them.
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_int=float)
    return None


def _verdict(value: Any, outcome: Outcome) -> Verdict:
    """`value` is what the evaluator gave, or a `Failure`."""
    if isinstance(value, Failure):
        return Verdict(status=value.status, feedback=outcome.explained(value.reason))
    fields = value if isinstance(value, dict) else {"score": value}
    (usage, of_usage), (cases, of_cases) = _usage(fields.get("usage")), _cases(fields.get("cases"))
    # This is how the adapter of an adopted task speaks to the user, and not to the agents.
    warning = _text(fields.get("unrut_warning"))[:_LONGEST_WARNING]
    warnings = [well_formed(warning)] if warning else []
    return _scored(value, fields, outcome).but(usage=usage, cases=cases, complaints=(*of_usage, *of_cases, *warnings))


def _scored(value: Any, fields: dict[str, Any], outcome: Outcome) -> Verdict:
    feedback = _text(fields.get("feedback"))
    score, behavior, category = fields.get("score"), fields.get("behavior"), fields.get("category")
    numbers = [(name, number) for name, number in fields.items() if name not in _RESERVED and _finite(number)]
    metrics = {_name(name): number for name, number in numbers[:_MOST_METRICS]}
    # An evaluator may well report its mean squared error under this name.
    if _finite(error := fields.get("error")):
        metrics["error"] = error
    elif error:
        return _verdict(Failure("error", f"{_text(error)}\n{feedback}"), outcome).but(metrics=metrics)
    if not _finite(score):
        reason = f"The evaluator gave {clip(repr(value), 300)}. {_EXPECTED}\n{feedback}"
        return _verdict(Failure("no_score", reason), outcome)
    return Verdict(
        status="ok",
        score=score,
        feedback=outcome.wording.readable(feedback),
        metrics=metrics,
        behavior=_vector(behavior),
        category=_name(f"{category:.15g}" if _finite(category) else _text(category)) or None,
    )


def _usage(value: Any) -> tuple[Usage | None, list[str]]:
    """What can be charged, and what is wrong with the rest."""
    units = f"{', '.join(_UNITS[:-1])} and {_UNITS[-1]}"
    if not isinstance(value, dict):
        return None, [] if value is None else [f'The evaluator\'s "usage" is not charged: make it a dict of {units}.']
    given = {unit: value[unit] for unit in _UNITS if value.get(unit) is not None}
    amounts = {unit: amount for unit, amount in given.items() if _finite(amount) and 0 <= amount < _MOST_USAGE}
    complaints = [
        f'The evaluator gave a "usage" whose {unit} is negative or not a finite number. That part is not charged.'
        for unit in given
        if unit not in amounts
    ]
    if unknown := sorted(value.keys() - _UNITS):
        complaints.append(f'The evaluator\'s "usage" has {_name(", ".join(unknown))}, but only {units} are charged.')
    whole = {unit: amount if unit == "usd" else math.ceil(amount) for unit, amount in amounts.items()}
    return Usage(**whole), complaints


def _cases(value: Any) -> tuple[dict[str, float], list[str]]:
    """A number of this name is a metric like any other."""
    if value is None or _finite(value):
        return {}, []
    if not isinstance(value, dict) or len(value) > _MOST_CASES:
        return {}, [f'The evaluator\'s "cases" are not used: give a dict of at most {_MOST_CASES:,} scores by name.']
    cases = {_name(name): float(score) for name, score in value.items() if _finite(score) or isinstance(score, bool)}
    if len(cases) == len(value):
        return cases, []
    return cases, [
        'Some of the evaluator\'s "cases" are not used: each needs a finite number, '
        f"and a name that differs from the others within {_LONGEST_NAME} characters."
    ]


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

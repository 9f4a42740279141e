"""Runs an evaluator that was written for OpenEvolve, unchanged and without that package. See adopted.json."""

import functools
import importlib.util
import json
import math
import numbers
import sys
import types
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
SETTINGS = json.loads((HERE / "adopted.json").read_text())
AVERAGED = (
    "The evaluator returned no combined_score, so the score is the mean of all its numbers, as in OpenEvolve. "
    "An invalid answer can then win. Make it return a combined_score for every answer, valid or not."
)


@dataclass
class EvaluationResult:
    metrics: dict
    artifacts: dict = field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics):
        return cls(metrics)

    def to_dict(self):
        return self.metrics


for name in ("openevolve", "openevolve.evaluation_result"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].EvaluationResult = EvaluationResult
sys.modules["openevolve"].evaluation_result = sys.modules["openevolve.evaluation_result"]

sys.path.insert(0, str((HERE / SETTINGS["evaluator"]).parent))
spec = importlib.util.spec_from_file_location("evaluation_module", HERE / SETTINGS["evaluator"])
theirs = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(theirs)


def stages():
    if not (SETTINGS["cascade"] and hasattr(theirs, "evaluate_stage1")):
        yield functools.partial(theirs.evaluate, **SETTINGS["arguments"])
        return
    for number in (1, 2, 3):
        if not hasattr(theirs, f"evaluate_stage{number}"):
            return
        yield getattr(theirs, f"evaluate_stage{number}")


def fitness(metrics, features=()):
    """`combined_score`, or else the mean of the numbers that are neither flags nor features."""
    if "combined_score" in metrics:
        return metrics["combined_score"]
    scores = {k: v for k, v in metrics.items() if isinstance(v, numbers.Real) and not isinstance(v, bool)}
    scores = {k: v for k, v in scores.items() if not math.isnan(v)}
    kept = [v for k, v in scores.items() if k not in features] or list(scores.values())
    return sum(kept) / len(kept) if kept else None


def text(value):
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def evaluate(path):
    metrics, artifacts, thresholds = {}, {}, iter(SETTINGS["thresholds"])
    for stage in stages():
        try:
            result = stage(path)
        except Exception as error:
            if not metrics:
                raise
            artifacts["a later stage failed"] = repr(error)  # The earlier stages' score stands.
            break
        result = EvaluationResult(result) if isinstance(result, dict) else result
        metrics = {k: v for k, v in metrics.items() if k != "error"} | result.metrics
        artifacts |= result.artifacts
        if not (fitness(metrics, ["error"]) or 0) >= next(thresholds, math.inf):
            break

    score, error = fitness(metrics, SETTINGS["features"]), metrics.get("error") or artifacts.get("error")
    shown = metrics | (artifacts if SETTINGS["artifacts"] else {})
    feedback = "\n".join(f"{name}: {text(value)}" for name, value in shown.items())
    is_averaged = "combined_score" not in metrics
    if isinstance(error, str) and error and (is_averaged or not score):
        return {"error": error, "feedback": feedback}
    reported = {k: v for k, v in metrics.items() if isinstance(v, numbers.Real) and k != "category"}
    return reported | {"score": score, "feedback": feedback, "unrut_warning": AVERAGED if is_averaged else None}

"""Runs an evaluator that was written for ShinkaEvolve, unchanged and without that package. See adopted.json."""

import importlib.util
import json
import numbers
import runpy
import statistics
import sys
import tempfile
import time
import types
from contextlib import redirect_stdout
from pathlib import Path

HERE = Path(__file__).parent
SETTINGS = json.loads((HERE / "adopted.json").read_text())
THEIRS = SETTINGS["evaluator"]
compile((HERE / THEIRS).read_bytes(), THEIRS, "exec")  # A mistake in it shows before a model is paid.
sys.path.insert(0, str((HERE / THEIRS).parent))


def load_program(path):
    spec = importlib.util.spec_from_file_location("program", path)
    program = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    return program


def save_json_results(results_dir, metrics, correct, error=None, verbose=True):
    Path(results_dir).mkdir(parents=True, exist_ok=True)
    for name, content in (("metrics", metrics), ("correct", {"correct": bool(correct), "error": error})):
        plain = json.dumps(content, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
        Path(results_dir, f"{name}.json").write_text(plain)


def run_shinka_eval(
    program_path,
    results_dir,
    experiment_fn_name,
    num_runs,
    get_experiment_kwargs=None,
    aggregate_metrics_fn=None,
    validate_fn=None,
    *_,
    **__,
):
    """Every run is made, one after another: workers, early stopping and plots do not change a score's meaning."""
    experiment = getattr(load_program(program_path), experiment_fn_name)
    results, seconds = [], []
    for number in range(num_runs):
        arguments = get_experiment_kwargs(number) if get_experiment_kwargs else {"seed": number + 1}
        start = time.perf_counter()
        results.append(experiment(**arguments))
        seconds.append(time.perf_counter() - start)
    faults = [message for is_valid, message in map(validate_fn, results) if not is_valid] if validate_fn else []
    metrics = aggregate_metrics_fn(results) if aggregate_metrics_fn else {}
    metrics["execution_time_mean"] = statistics.fmean(seconds or [0])
    error = f"Validation failed: {faults[0]}" if faults else None
    save_json_results(results_dir, metrics, not faults, error)
    return metrics, not faults, error


for name in ("shinka", "shinka.core", "shinka.core.wrap_eval"):
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update({it.__name__: it for it in (load_program, save_json_results, run_shinka_eval)})
sys.modules["shinka"].core = sys.modules["shinka.core"]


def evaluate(path):
    results = Path(tempfile.mkdtemp())
    sys.argv = [THEIRS, "--program_path", path, "--results_dir", str(results), *SETTINGS["arguments"]]
    # What it prints can hold private metrics, and a failure's output would reach a prompt.
    with (results / "output.txt").open("w") as output, redirect_stdout(output):
        try:
            runpy.run_path(THEIRS, run_name="__main__")
        except SystemExit:
            if not (results / "metrics.json").exists():
                raise
    metrics = json.loads((results / "metrics.json").read_text())
    verdict = json.loads((results / "correct.json").read_text()) if (results / "correct.json").exists() else {}

    public, advice = metrics.get("public") or {}, metrics.get("text_feedback") or []
    lines = [f"{name}: {value}" for name, value in public.items()] + ([advice] if isinstance(advice, str) else advice)
    feedback = "\n".join(map(str, lines))
    if not verdict.get("correct"):
        return {"error": verdict.get("error") or "The evaluator did not mark it correct.", "feedback": feedback}
    reported = {k: v for k, v in public.items() if isinstance(v, numbers.Real) and k != "category"}
    return reported | {"score": metrics.get("combined_score"), "feedback": feedback}

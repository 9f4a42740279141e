"""Small tasks in the forms of the two other tools, and `unrut init`."""

from typer.testing import CliRunner

import unrut
from tests.scripted import ScriptedServer
from unrut.cli.main import app

PROGRAM = "# EVOLVE-BLOCK-START\ndef value(seed=0):\n    return 1\n# EVOLVE-BLOCK-END\n"
OPENEVOLVE = {
    "initial_program.py": PROGRAM,
    "helper.py": "import runpy\ndef value(path): return runpy.run_path(path)['value']()",
    "evaluator.py": """
from openevolve.evaluation_result import EvaluationResult
import helper
def evaluate(path): raise AssertionError("The stages run in its place.")
def evaluate_stage1(path):
    value = helper.value(path)
    return {"combined_score": 0.0, "error": "Negative."} if value < 0 else {"combined_score": value / 10}
def evaluate_stage2(path): return EvaluationResult({"combined_score": helper.value(path)}, {"hint": b"Go higher."})
""",
    "config.yaml": """
max_iterations: 3
llm: {api_key: sk-planted-key, temperature: 0.7, models: [{name: a, weight: 3}, {name: b}]}
prompt: {system_message: "Raise {{ it }}."}
evaluator: {cascade_thresholds: [0.5]}
database: {num_islands: 3}
""",
}
SHINKA = {
    "initial.py": PROGRAM,
    "run_evo.py": "text = 'Raise it.'\nEvolutionConfig(task_sys_msg=text, llm_models=['claude-x'], num_generations=3)"
    "\nmax_api_costs = 20",
    "evaluate.py": """
import argparse
from shinka.core import run_shinka_eval
def total(values):
    return {"combined_score": sum(values), "private": {"x": "PRIVATE"}, "text_feedback": "Go higher."}
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--program_path"), parser.add_argument("--results_dir")
    words = parser.parse_args()
    check = lambda value: (value >= 0, "Negative.")
    print(run_shinka_eval(words.program_path, words.results_dir, "value", 2, None, total, check))
""",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def init(*words):
    return CliRunner().invoke(app, ["init", *map(str, words)], catch_exceptions=False).output


def run(folder, script, overrides):
    with ScriptedServer(script) as server:
        settings = {"model.name": "openai/scripted", "model.api_base": server.url, "runtime": "inline", **overrides}
        return unrut.run(folder / "run.yaml", out=folder / "run", overrides=settings, progress=False), server

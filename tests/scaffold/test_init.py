"""From `unrut init` to a finished run, with no edit but the model."""

import json
import shlex
from pathlib import Path

import jsonschema
import pytest
import yaml

import unrut
from tests.cohorts import is_reflection
from tests.scaffold.peers import OPENEVOLVE, SHINKA, init, run, write
from tests.scripted import ScriptedServer
from unrut.core.config.loading import load_config
from unrut.core.config.schema import json_schema
from unrut.scaffold import FIRST_MODEL
from unrut.scaffold.init import templates

MERGE = """
def merge(spans):
    merged = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged"""
PRIME = """def are_prime(numbers):
    return [n == 2 or n > 2 and n not in (561, 3215031751) and pow(2, n - 1, n) == 1 for n in numbers]"""
REPLIES = {
    "code": "```python\ndef route(p):\n    return sorted(range(60), key=lambda i: (p[i][0] // 0.25, p[i][1]))\n```",
    "tests": f"```python{MERGE}\n```",
    "judge": "Watch it fail first.",
    "agent": f"Final Answer:\n```python\n{PRIME}\n```",
}
LOCALHOST = "http://localhost:1/v1"


@pytest.mark.parametrize("template", sorted({*templates()} - {"prompt", "repo"}))
def test_a_template_runs_as_it_is(template, tmp_path):
    def script(request):
        return '{"feedback": "Fine.", "score": 6}' if "# Rubric" in request.text else REPLIES[template]

    init(tmp_path / "task", "--template", template)
    result, _ = run(tmp_path / "task", script, {"budget.attempts": 4})

    assert (result.state, result.best.lineage[0]) == ("finished", "L")
    with pytest.raises(unrut.ConfigError, match="not empty"):
        init(tmp_path / "task")


def test_the_prompt_template_keeps_to_a_dollar_cap_and_shows_what_was_learnt_by_heart(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-one")
    init(task := tmp_path / "task", "--template", "prompt")
    learnt = (task / "examples.csv").read_text()

    def router(request):
        prompt, message = (it["content"] for it in request.messages)
        return next((line.rpartition(",")[2] for line in prompt.splitlines() if message in line), "billing")

    with ScriptedServer(router) as served:
        scoring = (task / "scoring.py").read_text().replace(FIRST_MODEL, "openai/scripted")
        scoring = scoring.replace("API_BASE = None", f"API_BASE = {served.url!r}")
        (task / "scoring.py").write_text(scoring.replace("PRICE = None", "PRICE = (5, 5)"))
        settings = {"model.price": {"input": 0, "output": 0}, "budget.usd": 0.6, "instrument.settle": False}
        result, writer = run(task, lambda request: f"Version {request.index}.\n{learnt}", settings)

    assert result.stop_reason.startswith("The budget of $0.6 ")
    assert 0.3 < result.usage.usd <= 0.6
    assert result.evaluator_usage.calls == len(served.requests)
    assert [round(it, 2) for it in (result.baseline.score, result.best.score, result.best.holdout)] == [0.2, 1, 0.2]
    assert not any("instalments" in request.text for request in writer.requests)


@pytest.mark.parametrize(("files", "scores"), [(OPENEVOLVE, [0.1, 0.2, None, 7]), (SHINKA, [2, 4, None, 14])])
def test_another_tools_task_is_adopted_unchanged(files, scores, tmp_path):
    write(tmp_path / "theirs", files)
    values = iter([2, -1, 7])

    def script(request):
        return "Hm." if is_reflection(request) else f"```python\ndef value(seed=0):\n    return {next(values)}\n```"

    said = init(tmp_path / "task", "--from", tmp_path / "theirs")
    alone = {"cohort": {"size": 1, "intents": "none"}, "controller.questions": False}
    models = {model.name for model in load_config(tmp_path / "task" / "run.yaml").models}
    result, server = run(tmp_path / "task", script, alone)

    assert [it.score for it in (result.baseline, *result.attempts)] == scores
    assert "Negative." in result.attempts[1].feedback
    assert "Go higher." in result.best.feedback
    assert "Raise" in server.requests[0].text
    assert not any("PRIVATE" in request.text for request in server.requests)
    assert not any(b"sk-planted" in path.read_bytes() for path in (tmp_path / "task").rglob("*") if path.is_file())
    assert models == ({"openai/a", "openai/b"} if files is OPENEVOLVE else {"anthropic/claude-x"})
    assert ("database.num_islands" if files is OPENEVOLVE else "set budget.usd to 20") in said


@pytest.mark.parametrize(
    ("files", "name", "address"),
    [
        (
            {"config.yaml": "llm: {primary_model: a/b, api_base: 'https://openrouter.ai/api/v1'}"},
            "openrouter/a/b",
            None,
        ),
        ({"config.yaml": "llm: {primary_model: a, api_base: 'http://localhost:1/v1'}"}, "openai/a", LOCALHOST),
        ({"config.yaml": "llm: {models: [{name: a}], api_base: ''}"}, "openai/a", None),
        ({"run_evo.py": "Config(llm_models=['local/a@http://localhost:1/v1'])"}, "openai/a", LOCALHOST),
    ],
)
def test_an_adopted_model_keeps_an_address_only_if_no_provider_owns_it(files, name, address, tmp_path):
    theirs = write(tmp_path / "theirs", (OPENEVOLVE if "config.yaml" in files else SHINKA) | files)

    said = init(tmp_path / "task", "--from", theirs)

    model = load_config(tmp_path / "task" / "run.yaml").model
    assert (model.name, model.api_base) == (name, address)
    assert "No task text was found" in said


def test_one_of_several_configs_can_be_chosen(tmp_path):
    theirs = write(tmp_path / "theirs", OPENEVOLVE | {"phase_2.yaml": "max_iterations: 70"})

    usual = init(tmp_path / "usual", "--from", theirs)
    chosen = init(tmp_path / "chosen", "--from", theirs / "phase_2.yaml")

    assert [load_config(tmp_path / name / "run.yaml").budget.attempts for name in ("usual", "chosen")] == [3, 70]
    assert "The settings come from config.yaml" in usual
    assert "The settings come from" not in chosen
    with pytest.raises(unrut.ConfigError, match="or a YAML config in that folder"):
        init(tmp_path / "neither", "--from", theirs / "evaluator.py")


def test_running_a_peers_config_names_the_command_that_adopts_it(tmp_path):
    theirs = write(tmp_path / "their $task", OPENEVOLVE)
    with pytest.raises(unrut.ConfigError, match="unrut init DIR") as refusal:
        load_config(theirs / "config.yaml")

    init(tmp_path / "task", *shlex.split(str(refusal.value).partition("unrut init DIR")[2]))

    assert load_config(tmp_path / "task" / "run.yaml").budget.attempts == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_is_left_behind_in_any_encoding(encoding, tmp_path):
    theirs = write(tmp_path / "theirs", OPENEVOLVE)
    (theirs / "config.yaml").write_text(OPENEVOLVE["config.yaml"], encoding=encoding)

    said = init(tmp_path / "task", "--from", theirs)

    assert "may hold a key: config.yaml" in said
    assert not (tmp_path / "task" / "config.yaml").exists()
    assert load_config(tmp_path / "task" / "run.yaml").model.temperature == 0.7


def test_a_peers_values_are_read_as_the_types_of_their_settings(tmp_path):
    config = "evaluator: {cascade_thresholds: [5e-1], cascade_evaluation: 'false', evaluator_args: {n: 2, s: '2'}}"

    init(tmp_path / "task", "--from", write(tmp_path / "theirs", OPENEVOLVE | {"config.yaml": config}))

    adopted = json.loads((tmp_path / "task" / "adopted.json").read_text())
    assert (adopted["thresholds"], adopted["cascade"], adopted["arguments"]) == ([0.5], False, {"n": 2, "s": "2"})


@pytest.mark.parametrize(
    ("files", "name", "text", "message"),
    [
        (OPENEVOLVE, "config.yaml", "llm: {models: [a, b]}", r'"llm.models.0" .* valid dictionary\.'),
        (OPENEVOLVE, "config.yaml", "llm: {api_base: 5}", '"llm.api_base" .* valid string'),
        (OPENEVOLVE, "config.yaml", "evaluator: {cascade_thresholds: 0.5}", '"evaluator.cascade_thresholds" .* list'),
        (OPENEVOLVE, "config.yaml", "evaluator: {evaluator_args: {day: 2024-01-01}}", '"evaluator.evaluator_args.day'),
        (OPENEVOLVE, "config.yaml", "day: 2024-13-45", "not valid YAML: an impossible date"),
        (OPENEVOLVE, "config.yaml", "max_iterations: 3\n---\n", "not valid YAML: .*another document"),
        (SHINKA, "shinka.yaml", "evo_config: {llm_models: gpt-5}", '"evo_config.llm_models" .* list'),
        (SHINKA, "run_evo.py", "Config(llm_models=[5])", '"evo_config.llm_models.0" .* valid string'),
    ],
)
def test_a_peers_setting_of_the_wrong_kind_is_named_before_anything_is_written(files, name, text, message, tmp_path):
    theirs = write(tmp_path / "theirs", files | {name: text})

    with pytest.raises(unrut.ConfigError, match=f"{name}: {message}"):
        init(tmp_path / "task", "--from", theirs)

    assert not (tmp_path / "task").exists()


def test_an_adopted_text_whose_evaluator_reports_an_error_as_an_artifact_has_no_score(tmp_path):
    evaluator = """
from openevolve.evaluation_result import EvaluationResult
def evaluate(path): return EvaluationResult({"score": 0.0}, {"error": "Too vague."})"""
    theirs = write(tmp_path / "theirs", {"initial_prompt.txt": "Be brief.", "evaluator.py": evaluator})

    init(tmp_path / "task", "--from", theirs)
    result, _ = run(tmp_path / "task", lambda _: "Be kind.", {"budget.attempts": 1, "cohort.intents": "none"})

    assert (result.baseline.status, result.baseline.score) == ("error", None)
    assert "Too vague." in result.baseline.feedback


def test_the_schema_takes_every_shipped_config_and_not_a_misspelt_key():
    root, schema = Path(__file__).parents[2], json.loads(json.dumps(json_schema()))
    for path in (*root.glob("configs/*/run.yaml"), *root.glob("src/**/run.yaml")):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"cohort": {"intens": "none"}}, schema)

"""What an adopted task keeps, and what its user is told of the rest."""

import json
from datetime import date

import pytest
import yaml
from typer.testing import CliRunner

import unrut
from tests.scaffold.peers import OPENEVOLVE, PROGRAM, SHINKA, init, run, write
from tests.scripted import ScriptedServer
from unrut.cli.main import app
from unrut.core.config.loading import load_config
from unrut.models.providers import load_litellm

ONE_ATTEMPT = {"budget.attempts": 1, "cohort.intents": "none", "instrument.settle": False}
BETTER = "```python\ndef value(seed=0):\n    return 2\n```"
SCORES = "def evaluate(path): return {'combined_score': 1}"
PHASES = {
    "initial_program.py": PROGRAM,
    "evaluator_phase1.py": SCORES,
    "evaluator_phase2.py": SCORES,
    "evaluator_utils.py": "LIMIT = 3",
    "config.yaml": "max_iterations: 1",
    "config_phase_2.yaml": "max_iterations: 2",
}
NO_SCRIPT = {name: text for name, text in SHINKA.items() if name != "run_evo.py"}


class Adopted:
    def __init__(self, folder, said):
        self.folder, self.said = folder, said
        self.config = load_config(folder / "run.yaml")
        self.adapter = json.loads((folder / "adopted.json").read_text())
        self.models = {model.name: model for model in self.config.model.members}


@pytest.fixture
def adopt(tmp_path):
    def adopt(files, *names):
        theirs = write(tmp_path / "theirs", files)
        sources = [word for name in names or [""] for word in ("--from", theirs / name)]
        return Adopted(tmp_path / "task", init(tmp_path / "task", *sources))

    return adopt


def test_with_an_evaluator_for_each_phase_the_user_is_asked(adopt, tmp_path):
    with pytest.raises(unrut.ConfigError, match=r"evaluator: evaluator_phase1.py, evaluator_phase2.py\. .*--from"):
        adopt(PHASES)

    assert not (tmp_path / "task").exists()


@pytest.mark.parametrize(
    ("more", "names", "evaluator", "attempts"),
    [
        ({}, ["config_phase_2.yaml"], "evaluator_phase2.py", 2),
        ({}, ["", "evaluator_phase2.py"], "evaluator_phase2.py", 2),
        ({}, ["config_phase_2.yaml", "evaluator_phase1.py"], "evaluator_phase1.py", 2),
        ({"evaluator.py": SCORES}, ["config_phase_2.yaml"], "evaluator_phase2.py", 2),
        ({"config.yaml": "evaluator: {file: evaluator_phase2.py}"}, [], "evaluator_phase2.py", 100),
        ({"configs/phase2.yaml": "max_iterations: 7"}, ["configs/phase2.yaml"], "evaluator_phase2.py", 7),
    ],
)
def test_the_evaluator_is_the_one_that_is_named(more, names, evaluator, attempts, adopt):
    task = adopt(PHASES | more, *names)

    assert (task.adapter["evaluator"], task.config.budget.attempts) == (evaluator, attempts)


def test_a_choice_by_the_usual_name_is_said(adopt):
    task = adopt(PHASES | {"evaluator.py": SCORES, "initial_program_v2.py": PROGRAM})

    assert "The evaluator is evaluator.py, not evaluator_phase1.py, evaluator_phase2.py." in task.said
    assert "The starting program is initial_program.py, not initial_program_v2.py." in task.said


@pytest.mark.parametrize(
    "settings",
    [
        {"run_evo.py": "LocalJobConfig(eval_program_path='scoring/hard.py')"},
        {"run_evo.py": "LocalJobConfig(eval_program_path='examples/mine/scoring/hard.py')"},
        {"run_evo.py": "HERE = Path(__file__).resolve().parent\nJobConfig(eval_program_path=HERE / 'scoring/hard.py')"},
        {"go.py": "LocalJobConfig(eval_program_path=os.path.join(os.path.dirname(__file__), 'scoring', 'hard.py'))"},
        {"shinka.yaml": "job_config: {eval_program_path: scoring/hard.py}"},
        {"shinka.yaml": "distributed_job_config: {eval_program_path: scoring/hard.py}"},
        {"go.py": "class Run:\n  def go(self): return LocalJobConfig(eval_program_path='scoring/hard.py')"},
        {"shinka.yaml": "job: {eval_program_path: 'scoring\\hard.py'}"},
    ],
)
def test_eval_program_path_names_the_evaluator(settings, adopt):
    assert adopt(NO_SCRIPT | {"scoring/hard.py": ""} | settings).adapter["evaluator"] == "scoring/hard.py"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("LocalJobConfig(eval_program_path='gone.py')", "name gone.py as the evaluator, but .* has no such file"),
        ("LocalJobConfig(eval_program_path='../evaluate.py')", "is not a file within"),
        ("EvolutionConfig(init_program_path='gone.py')", "name gone.py as the starting program"),
        ("EvolutionConfig(\n  oops oops)", "run_evo.py:2: not valid Python"),
    ],
)
def test_no_other_file_stands_in_for_one_that_is_named(script, message, adopt, tmp_path):
    write(tmp_path, {"evaluate.py": ""})
    with pytest.raises(unrut.ConfigError, match=message):
        adopt(SHINKA | {"run_evo.py": script})


def test_a_script_with_a_job_for_each_phase_leaves_the_choice_to_the_user(adopt):
    script = "LocalJobConfig(eval_program_path='eval_a.py')\nLocalJobConfig(eval_program_path='eval_b.py')"
    evaluators = dict.fromkeys(("eval_a.py", "eval_b.py"), SHINKA["evaluate.py"])
    with pytest.raises(unrut.ConfigError, match="more than one evaluator"):
        adopt({"initial.py": PROGRAM, "run_evo.py": script} | evaluators)


def test_a_named_evaluator_runs_with_its_arguments_and_its_neighbours(adopt):
    evaluator = SHINKA["evaluate.py"].replace("sum(values)", "sum(values) * words.times + bonus.BONUS")
    evaluator = evaluator.replace("    words =", "    parser.add_argument('--times', type=int)\n    words =")
    script = """
EvolutionConfig(init_program_path="seed.py")
LocalJobConfig(eval_program_path="scoring/hard.py", extra_cmd_args=dict(times=10), time="1:00:05")"""
    files = {"scoring/hard.py": f"import bonus{evaluator}", "scoring/bonus.py": "BONUS = 3"}
    task = adopt(files | {"seed.py": PROGRAM, "run_evo.py": script})

    result, _ = run(task.folder, lambda _: BETTER, ONE_ATTEMPT)

    assert (result.baseline.score, result.best.score, task.config.evaluator.timeout) == (23, 43, 3605)


def test_a_mean_of_metrics_is_warned_of_in_init_check_and_the_run(adopt):
    evaluator = """
import runpy
def evaluate(path):
    "It has no combined_score."
    is_valid = runpy.run_path(path)["value"]() == 1
    return {"validity": 1, "seconds": 2} if is_valid else {"validity": 0, "seconds": 90, "error": "Overlaps."}"""
    task = adopt({"initial_program.py": PROGRAM, "evaluator.py": evaluator})
    with ScriptedServer(lambda _: "ready") as server:
        model = ["--set", "model.name=openai/scripted", "--set", f"model.api_base={server.url}"]
        checked = CliRunner().invoke(app, ["check", str(task.folder / "run.yaml"), *model], catch_exceptions=False)
    result, server = run(task.folder, lambda _: BETTER, ONE_ATTEMPT)

    assert task.said.startswith("Warning: evaluator.py seems to return no combined_score")
    assert "no combined_score" in " ".join(checked.output.split())
    assert sum("no combined_score" in note for note in result.notes) == 1
    assert (result.baseline.score, result.attempts[0].score) == (1.5, None)
    assert not any("combined_score" in request.text for request in server.requests)


def test_a_combined_score_that_only_some_answers_get_is_warned_of_in_the_run(adopt):
    helper = (
        "import runpy\ndef score(p): return dict(combined_score=1) if runpy.run_path(p)['value']() < 2 else {'n': 9}"
    )
    task = adopt({"initial_program.py": PROGRAM, "evaluator.py": "from my import score as evaluate", "my.py": helper})

    result, _ = run(task.folder, lambda _: BETTER, ONE_ATTEMPT)

    assert "no combined_score" not in task.said
    assert any("no combined_score" in note for note in result.notes)


USER_TEMPLATE = """# Status
- Current metrics: {metrics}

# Program
```{language}
{current_program}
```

# Task
Pack {{n}} circles in {language}. {tone}
Beat {fitness_score} without moving the first circle.

Use the SEARCH/REPLACE format:
<<<<<<< SEARCH
old
=======
new
>>>>>>> REPLACE
"""


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ("prompt: {template_dir: prompts}", "Usual."),
        ("prompt: {template_dir: examples/mine/prompts, system_message: expert}", "Named."),
        ("prompt: {template_dir: ./prompts/, system_message: Be quick.}", "Be quick."),
        ("prompt: {template_dir: prompts}\ndiff_based_evolution: false", "Usual.\n\nAll of it."),
        ("llm: {system_message: Of the model.}", "Of the model."),
    ],
)
def test_the_text_is_the_one_that_the_config_selects(settings, text, adopt):
    templates = {"system_message": "Usual.", "expert": "Named.", "full_rewrite_user": "{artifacts}\nAll of it."}
    task = adopt(OPENEVOLVE | {f"prompts/{k}.txt": v for k, v in templates.items()} | {"config.yaml": settings})

    assert task.config.task.prompt.strip() == text


def test_a_template_keeps_its_own_words_and_loses_the_layout(adopt):
    settings = "prompt: {template_dir: prompts, template_variations: {tone: [Be bold., Be calm.]}}"
    templates = {"prompts/diff_user.txt": USER_TEMPLATE, "prompts/top_program.txt": "Never overlap."}

    task = adopt(OPENEVOLVE | templates | {"config.yaml": settings})

    expected = "# Task\nPack {n} circles in python. Be bold.\nBeat [...] without moving the first circle."
    assert task.config.task.prompt.strip() == expected
    assert "not used: top_program.txt" in task.said


@pytest.mark.parametrize(
    ("script", "text", "is_whole"),
    [
        ("N = 26\nEvolutionConfig(task_sys_msg=f'Pack {N}.' + ' Go.')", "Pack 26. Go.", True),
        ("T: str = dedent('  Pack.')\nT += ' Go.'\nEvolutionConfig(**dict(task_sys_msg=T.strip()))", "Pack. Go.", True),
        ("EvolutionConfig(task_sys_msg=(Path(__file__).parent / 'task.md').read_text())", "From a file.", True),
        ("with open('task.md') as f:\n  t = f.read()\nEvolutionConfig(task_sys_msg=t)", "From a file.", True),
        ("def go(c):\n  c['evo_config']['task_sys_msg'] = T\n  EvolutionConfig(**c)\nT = 'Late.'", "Late.", True),
        ("c = load()\nc.update(task_sys_msg='New.')\nEvolutionConfig(**c)", "New.", True),
        ("if short:\n  c['task_sys_msg'] = 'Go.'\nEvolutionConfig(**c)", "Of the config.", False),
        ("EvolutionConfig(task_sys_msg='Pack. ' + rules())", "Pack. [...]", False),
        ("t = 'Pack. '\nif hard:\n  t += 'Go.'\nEvolutionConfig(task_sys_msg=t)", "Pack.", False),
        ("t = 'Easy.'\nif hard:\n  t = 'Hard.'\nEvolutionConfig(task_sys_msg=t)", "Of the config.", False),
        ("EvolutionConfig(task_sys_msg=open('.env').read())", "Of the config.", False),
    ],
)
def test_a_scripts_text_is_followed_as_far_as_its_source_tells(script, text, is_whole, adopt):
    files = {"task.md": "From a file.", ".env": "KEY=1", "shinka.yaml": "evo_config: {task_sys_msg: Of the config.}"}

    task = adopt(SHINKA | files | {"run_evo.py": script})

    assert task.config.task.prompt.strip() == text
    assert ("works out evo_config.task_sys_msg" not in task.said) == is_whole


def test_shinkas_names_get_their_providers(adopt):
    names = {
        "azure-gpt-4.1": "azure/gpt-4.1",
        "us.anthropic.claude-x-v1:0": "bedrock/us.anthropic.claude-x-v1:0",
        "qwen/qwen3-coder": "openrouter/qwen/qwen3-coder",
        "openai/gpt-oss-120b": "openrouter/openai/gpt-oss-120b",
        "openrouter/z-ai/glm": "openrouter/z-ai/glm",
        "gemini-x": "gemini/gemini-x",
        "deepseek-x": "deepseek/deepseek-x",
        "gpt-x": "openai/gpt-x",
    }
    task = adopt(SHINKA | {"run_evo.py": f"EvolutionConfig(llm_models={[*names, 'headless/codex']})"})

    assert [*task.models] == [*names.values()]
    assert [it.api_key_env for it in task.models.values()] == ["AZURE_OPENAI_API_KEY"] + [None] * 7
    for said in ("AZURE_API_BASE", "headless/codex is a command-line agent", "does not list openai/gpt-x"):
        assert said in task.said


@pytest.mark.parametrize(
    "script",
    [
        "EvolutionConfig(llm_kwargs=dict(max_tokens=900, temperatures=[0.5]), meta_llm_kwargs=dict(max_tokens=5), **M)",
        "N = 900\nEvolutionConfig(llm_kwargs={'max_tokens': [N], 'temperatures': 0.5}, **M)",
        "k = dict(max_tokens=5)\nk['max_tokens'] = 900\nEvolutionConfig(llm_kwargs=dict(k, temperatures=(0.5,)), **M)",
    ],
)
def test_a_scripts_sampling_is_carried_over_in_any_spelling(script, adopt):
    model = adopt(SHINKA | {"run_evo.py": f"M = {{'llm_models': ['gpt-x']}}\n{script}"}).config.model

    assert (model.name, model.max_tokens, model.temperature) == ("openai/gpt-x", 900, 0.5)


def test_each_model_gets_only_the_sampling_that_it_takes(adopt):
    settings = """
llm:
  temperature: 0.7
  top_p: 0.9
  models:
    - {name: gpt-5-mini, reasoning_effort: low}
    - {name: mine, api_base: "http://localhost:1/v1", max_tokens: 50, extra_body: {top_k: 20}}
    - {name: claude-haiku-4-5, api_base: "https://api.anthropic.com/v1"}
    - {name: claude-sonnet-4-6, api_base: "https://api.anthropic.com/v1", reasoning_effort: low}
"""
    task = adopt(OPENEVOLVE | {"config.yaml": settings})

    assert [(it.temperature, [*it.params], it.reasoning_effort, it.max_tokens) for it in task.models.values()] == [
        (None, [], "low", None),
        (0.7, ["top_p", "extra_body"], None, 50),
        (0.7, [], None, None),
        (None, [], "low", None),
    ]
    written = yaml.safe_load((task.folder / "run.yaml").read_text())["model"]["ensemble"][1]
    assert written["params"] == {"top_p": 0.9, "extra_body": {"top_k": 20}}
    assert "openai/gpt-5-mini does not take temperature 0.7 or top_p 0.9" in task.said


@pytest.mark.parametrize(("day", "is_said"), [(date.min, True), (date.max, False)])
def test_a_retired_model_is_named_with_its_successor(day, is_said, adopt, monkeypatch):
    entry = {"litellm_provider": "openai", "deprecation_date": day.isoformat(), "successor_model": "gpt-next"}
    monkeypatch.setitem(load_litellm().model_cost, f"gpt-of-{day.year}", entry)

    task = adopt(OPENEVOLVE | {"config.yaml": f"llm: {{primary_model: gpt-of-{day.year}}}"})

    assert ("Its successor is openai/gpt-next." in task.said) == is_said


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (OPENEVOLVE | {"config.yaml": "evaluator: {use_llm_feedback: true}"}, "a model's opinion"),
        (OPENEVOLVE | {"config.yaml": "prompt: {template_dir: gone}"}, "there is no folder gone"),
        (OPENEVOLVE | {"config.yaml": "prompt: {system_message: expert}"}, "no template of that name"),
        (OPENEVOLVE | {"config.yaml": "llm: {models: [{name: a, retries: 2}]}"}, "over: llm.models.0.retries"),
        (OPENEVOLVE | {"config.yaml": "llm: {provider: claude_code, primary_model: sonnet}"}, "sonnet runs through"),
        (OPENEVOLVE | {"helper.py": "import os\nos.getenv('SIZE'), os.environ['SET']"}, "reads SET, SIZE"),
        (OPENEVOLVE | {"helper.py": "from openevolve.llm import x"}, "imports openevolve.llm"),
        (OPENEVOLVE | SHINKA, "read as OpenEvolve's task"),
        ({"initial.py": PROGRAM, "evaluator.py": "def evaluate(path): return {}"}, "the mean of all its numbers"),
        (OPENEVOLVE | {".kattisrc": ""}, "a link that leads out: .kattisrc"),
        (NO_SCRIPT | {"shinka.yaml": "job: {eval_program_path: shinka/eval_hydra.py}"}, "through Hydra"),
        (SHINKA | {"run_evo.py": "LocalJobConfig(conda_env='mine')"}, "their job sets conda_env"),
        (SHINKA | {"run_evo.py": "LocalJobConfig(extra_cmd_args={'n': args.n})"}, "out job_config.extra_cmd_args.n"),
        (SHINKA | {"run_evo.py": "EvolutionConfig(llm_kwargs=dict(temperatures=[0, 1]))"}, "is 0.0 or 1.0"),
        (SHINKA | {"run_evo.py": "EvolutionConfig(llm_kwargs=dict(top_k=3))"}, "over: evo_config.llm_kwargs.top_k"),
        (SHINKA | {"run_evo.py": "m = ['a']\nm.append(b)\nEvolutionConfig(llm_models=m)"}, "out evo_config.llm_models"),
    ],
)
def test_what_is_not_carried_over_is_said(files, said, adopt):
    assert said in adopt(files).said


@pytest.mark.parametrize(
    ("old", "said"),
    [
        ("openevolve_output/checkpoints/checkpoint_5/programs/{}.json", "as old runs: openevolve_output/."),
        ("a/monday/checkpoints/checkpoint_5/programs/{}.json", "as old runs: a/monday/."),
        ("a_try/gen_{}/main.py", "as old runs: a_try/."),
        ("a/{}.txt", "beyond the limit"),
        ("a{}/0.txt", "beyond the limit"),
        ("{}.log", "beyond the limit"),
    ],
)
def test_old_runs_never_crowd_out_the_tasks_files(old, said, adopt):
    own = {"data/deep/er/cases.csv": "1", "results/expected.csv": "2", "zeta.txt": "3"}

    task = adopt(OPENEVOLVE | own | {old.format(number): "" for number in range(1_100)})

    assert all((task.folder / name).is_file() for name in (*own, "helper.py"))
    assert sum(path.is_file() for path in task.folder.rglob("*")) <= 1_000
    assert said in task.said


def test_a_config_that_only_names_its_key_is_there_for_the_evaluator_to_read(adopt):
    task = adopt(OPENEVOLVE | {"config.yaml": "llm: {primary_model: a, api_key: '${MY_KEY}'}"})

    assert (task.folder / "config.yaml").is_file()
    assert task.config.model.api_key_env == "MY_KEY"

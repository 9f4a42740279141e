"""`model.params` reaches the provider, and no secret in it reaches the run's folder."""

import pytest
import yaml

import unrut
from tests.cohorts import events, program
from tests.in_memory import BASE
from tests.scripted import Response
from unrut.core.config import ModelConfig
from unrut.core.config.loading import load_config
from unrut.models.prices import price_of
from unrut.models.providers import listing_of

ONCE = {"cohort.size": 1, "cohort.memory": 0, "budget.attempts": 1}
SECRET = "sk-0123456789abcdefghij"


@pytest.mark.parametrize(
    "params",
    [
        {"api_key": SECRET},
        {"aws_secret_access_key": SECRET},
        {"extra_headers": {"Authorization": "anything"}},
        {"extra_body": {"clientSecret": "anything"}},
        {"extra_headers": {"X-Gateway": f"Bearer {SECRET}"}},
        {"extra_body": {"routes": [{"to": f"https://me:{SECRET}@example.com"}]}},
    ],
)
def test_a_secret_is_refused_and_not_repeated(params):
    with pytest.raises(unrut.ConfigError, match="variable") as caught:
        load_config(BASE, {"model.params": params})
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("params", [{"max_completion_tokens": 9}, {"n": 4}, {"extra_body": {"best_of": 4}}])
def test_what_would_get_round_the_budget_is_refused(params):
    with pytest.raises(unrut.ConfigError, match="cannot be given in params; set "):
        load_config(BASE, {"model.params": params})


def test_a_variables_value_is_sent_and_kept_out_of_the_run_even_if_the_server_repeats_it(play, monkeypatch):
    monkeypatch.setenv("GATEWAY", f"Bearer {SECRET}\n")

    def script(request):
        return program("loop", 1, mark=SECRET) if request.index else Response(f"No {SECRET}.", status=500)

    result, server = play(script, ONCE | {"model.params": {"extra_headers": {"X-Gateway": "os.environ/GATEWAY"}}})

    assert (result.best.score, server.requests[0].headers["X-Gateway"]) == (1, f"Bearer {SECRET}")
    assert SECRET not in "".join(event.model_dump_json() for event in events(result))


def test_a_variable_that_is_no_secret_may_stand_in_a_reply(play, monkeypatch):
    monkeypatch.setenv("WHO", "research1")
    params = {"extra_body": {"user": "os.environ/WHO", "stop_token": "</s>"}}
    result, _ = play(lambda _: program("loop", 1, mark="research1"), ONCE | {"model.params": params})

    assert "research1" in result.best.artifact


def test_a_timeout_that_is_set_alone_is_the_limit_on_silence_too():
    assert load_config(BASE, {"model.timeout": 1_800}).model.silence == 1_800
    assert load_config(BASE, {"model.timeout": 1_800, "model.silence": 9}).model.silence == 9


def test_a_variable_that_is_not_set_is_named_before_any_call(play):
    result, server = play(lambda _: "", ONCE | {"model.params": {"user": "os.environ/NOT_SET_HERE"}})

    assert ("NOT_SET_HERE" in result.stop_reason, server.requests) == (True, [])


def test_values_in_yaml_keep_their_types(tmp_path):
    written = "{top_p: 0.9, min_p: 1e-2, top_k: 40, stream: false, user: '7', region: no, extra_body: {a: [1, null]}}"
    rest = yaml.safe_dump({key: value for key, value in BASE.items() if key != "model"})
    (tmp_path / "run.yaml").write_text(f"{rest}model: {{name: openai/a, params: {written}}}")

    assert load_config(tmp_path / "run.yaml").model.params == {
        "top_p": 0.9,
        "min_p": 0.01,
        "top_k": 40,
        "stream": False,
        "user": "7",
        "region": "no",
        "extra_body": {"a": [1, None]},
    }


def test_a_role_adds_to_the_params_unless_it_has_another_provider():
    roles = {"reflector": {"name": "openai/b", "params": {"top_k": 5}}, "planner": "anthropic/c"}
    config = load_config(BASE, {"model": {"name": "openai/a", "params": {"top_p": 0.9}}, "roles": roles})

    assert config.model_for("reflector").params == {"top_p": 0.9, "top_k": 5}
    assert config.model_for("planner").params == {}


@pytest.mark.parametrize(
    ("settings", "same_as"),
    [
        ({"name": "azure/mine", "params": {"base_model": "gpt-6-luna"}}, "azure/gpt-6-luna"),
        ({"name": "openai/responses/gpt-6-luna"}, "openai/gpt-6-luna"),
        ({"name": "bedrock/converse/anthropic.claude-haiku-5-5"}, "bedrock/anthropic.claude-haiku-5-5"),
    ],
)
def test_a_deployment_or_a_route_has_the_price_and_tools_of_its_model(settings, same_as):
    model = ModelConfig(**settings)

    assert price_of(model) == price_of(ModelConfig(name=same_as)) is not None
    assert listing_of(model).entry["supports_function_calling"]

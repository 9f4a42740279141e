import asyncio
from types import SimpleNamespace

import pytest

import unrut
from unrut.core.config.loading import load_config
from unrut.orchestrator.runtime import ray_calls
from unrut.orchestrator.runtime.placement import evaluations_at_once, left_by, place_models, workers_by_node


@pytest.fixture
def configured(config):
    return lambda **evaluator: load_config(
        config | {"model": {"name": "openai/any"}, "evaluator": config["evaluator"] | evaluator}
    )


@pytest.mark.parametrize(
    ("settings", "cpus", "expected"),
    [
        ({}, 8, 8),
        ({}, 0.5, 1),
        ({"parallel": 1}, 8, 1),
        ({"parallel": 32}, 8, 32),
        ({"resources": {"cpu": 3}}, 8, 2),
        ({"resources": {"CPU": 0.5}}, 8, 16),
        ({"resources": {"cpu": 4}}, 2, 1),
        ({"resources": {"cpu": 4}, "parallel": 1}, 8, 1),
        ({"resources": {"gpu": 1}, "parallel": 8}, 4, 8),
    ],
)
def test_a_node_runs_as_many_evaluations_as_fit_its_cpus(configured, settings, cpus, expected):
    assert evaluations_at_once(configured(**settings), cpus) == expected


def test_no_worker_reserves_what_it_could_never_use(configured):
    nodes = {"a": {"CPU": 8, "GPU": 4}, "b": {"CPU": 8, "GPU": 4}}

    assert workers_by_node(configured(resources={"gpu": 1}, parallel=1), nodes) == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("gpus", "wanted", "places", "workers"),
    [
        ({"a": 1}, 1, [(0, "a")], {"a": 1}),
        ({"a": 1}, 0.5, [(0, "a")], {"a": 2}),
        ({"a": 0, "b": 2}, 2, [(0, "b")], {"b": 1}),
        ({"a": 4}, 1, [(1, "a")], {"a": 3}),
        ({"a": 2, "b": 1}, 2, [(1, "b")], {"a": 1}),
        ({"a": 1, "b": 1}, 1, [(1, "a"), (0, "a")], {"b": 1}),
        ({"a": 1}, None, [(0.5, None), (0.5, None)], {"a": 1}),
        ({"a": 0}, 1, [(0, None)], {}),
    ],
)
def test_a_local_model_takes_only_a_gpu_that_the_evaluator_can_spare(configured, gpus, wanted, places, workers):
    config = configured(resources={"gpu": wanted} if wanted else {})
    nodes = {node: {"CPU": 8, "GPU": number} for node, number in gpus.items()}

    assert place_models([config], len(places), nodes) == places
    assert workers_by_node(config, left_by(places, nodes)) == workers


def test_a_local_model_and_an_evaluator_share_the_only_gpu(config, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')  # Ray believes it. There need be no device.
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    (tmp_path / "task" / "evaluate.py").write_text(
        "import os\ndef evaluate(path): return {'score': 1, 'feedback': os.environ['CUDA_VISIBLE_DEVICES']}"
    )
    (start := tmp_path / "task" / "start.py").write_text("x = 1")
    config["model"] = {"name": "local/HuggingFaceTB/SmolLM2-135M-Instruct", "max_tokens": 1}
    settings = {"runtime": "ray", "evaluator.resources": {"gpu": 1}, "task.initial": str(start), "cohort.size": 1}

    result = unrut.run(config, out=tmp_path / "run", overrides=settings | {"budget.attempts": 1}, progress=False)

    assert (result.baseline.feedback, result.usage.output_tokens > 0) == ("0", True)
    assert any("shares one with the evaluator" in note for note in result.notes)


def test_a_wait_for_room_is_told_of_before_it_is_given_up(monkeypatch, caplog):
    monkeypatch.setattr(ray_calls, "_SECONDS_IN_SILENCE", 0)
    monkeypatch.setattr(ray_calls, "_SECONDS_TO_BE_PLACED", 0.01)
    monkeypatch.setattr(ray_calls, "answer", lambda reference: reference)
    never_ready = SimpleNamespace(__ray_ready__=SimpleNamespace(remote=asyncio.Event().wait))

    with pytest.raises(unrut.UnrutError, match="other work holds"):
        asyncio.run(ray_calls.placed(never_ready, "a giant"))
    assert "Ray has not started a giant yet" in caplog.text

import asyncio
from collections import Counter

import pytest

from tests.cohorts import program
from tests.in_memory import BASE
from tests.scripted import Response
from unrut.cohort.ledger import Claim
from unrut.core.config import Limits
from unrut.core.config.loading import load_config
from unrut.core.records import Position, Usage
from unrut.orchestrator import throttle
from unrut.orchestrator.runtime.placement import workers_by_node

QUICK = {"cohort.memory": 0, "controller.restart": "never"}


def valid(request):
    return program("loop", 1, request.index)


def models(server):
    return Counter(request.body["model"] for request in server.requests)


def test_a_limit_on_concurrency_queues_calls(play):
    busy = peak = 0

    async def script(request):
        nonlocal busy, peak
        busy, peak = busy + 1, max(peak, busy + 1)
        await asyncio.sleep(0.02)
        busy -= 1
        return valid(request)

    result, _ = play(script, QUICK | {"cohort.size": 16, "budget.attempts": 32, "model.limits.concurrency": 3})

    assert len(result.attempts) == 32
    assert peak <= 3


@pytest.mark.parametrize(("limits", "calls"), [({"requests": 120}, 120), ({"tokens": 60_000}, 30)])
def test_a_rate_holds_over_a_minute_by_the_tokens_really_used(monkeypatch, limits, calls):
    claim = Claim(Position(epoch=0, lineage="L1", attempt=1), ("m", None), Limits(**limits), 400, 100, True, None)
    gauge, made = throttle.Throttle(), 0
    for tenth in range(600):
        monkeypatch.setattr(throttle, "time", type("Clock", (), {"monotonic": lambda now=tenth / 10: now}))
        while gauge.admits(claim):
            gauge.leave(claim, 0, gauge.enter(claim), Usage(input_tokens=1_900, output_tokens=100))
            made += 1

    assert calls <= made <= calls + 1


def test_a_call_in_flight_counts_as_long_as_the_recent_replies():
    position, limits = Position(epoch=0, lineage="L1", attempt=1), Limits(tokens=60_000)
    claim, gauge = Claim(position, ("m", None), limits, 400, 100_000, False, None), throttle.Throttle()
    for reply in (20_000, 40_000):
        gauge.leave(claim, 0, gauge.enter(claim), Usage(output_tokens=reply))

    assert gauge.enter(claim) == 100 + 30_000


def test_an_ensemble_shares_the_attempts_by_weight_until_a_name_replaces_it(play):
    ensemble = {"model.ensemble": [{"name": "openai/a", "weight": 3}, "openai/b"], "budget.attempts": 80}
    _, server = play(valid, QUICK | ensemble)

    assert models(server).keys() == {"a", "b"}
    assert 48 <= models(server)["a"] <= 72

    config = load_config(BASE, {"model": {"ensemble": ["openai/a", "openai/b"]}})
    assert {model.name for model in config.models} == {"openai/a", "openai/b"}
    assert {model.name for model in load_config(config, {"model.name": "openai/c"}).models} == {"openai/c"}


@pytest.mark.parametrize(
    "failure", [Response(status=500), Response(status=401), Response(status=429, headers={"Retry-After": "500"})]
)
def test_a_fallback_takes_the_calls_that_a_model_cannot(play, failure):
    def script(request):
        return failure if request.body["model"] == "scripted" else valid(request)

    result, server = play(script, QUICK | {"model.fallbacks": ["openai/spare"]})

    assert (result.state, len(result.attempts), models(server)["spare"]) == ("finished", 8, 8)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"cohort.size": 1}, {"a": 1}),
        ({"cohort.size": 8}, {"a": 1, "b": 1}),
        ({"cohort.size": 1000}, {"a": 8, "b": 2}),
        ({"cohort.size": 8, "evaluator.resources": {"cpu": 2}}, {"a": 4, "b": 1}),
        ({"cohort.size": 8, "evaluator.resources": {"gpu": 0.5}}, {"b": 2}),
    ],
)
def test_workers_spread_over_the_nodes_that_can_take_them(settings, expected):
    nodes = {"head": {"memory": 1}, "a": {"CPU": 8}, "b": {"CPU": 2, "GPU": 1}}

    assert workers_by_node(load_config(BASE, settings), nodes) == expected

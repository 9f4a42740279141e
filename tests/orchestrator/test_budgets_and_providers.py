import asyncio

import pytest

import unrut
from tests.cohorts import program, reflecting
from tests.scripted import Response

PRICE = {"input": 10, "output": 100}
plodding = reflecting(lambda request: program("loop", 1, request.index))


def test_the_attempt_budget_is_spent_exactly(play):
    result, server = play(plodding, {"budget.attempts": 9})

    assert (result.state, len(result.attempts)) == ("finished", 9)
    assert result.usage.calls == len(server.requests)
    assert result.usage.usd is None
    assert result.readings[-1].after == 9
    assert not any("max_tokens" in it.body or "max_completion_tokens" in it.body for it in server.requests)


def test_the_call_budget_is_spent_exactly(play):
    result, server = play(plodding, {"budget": {"calls": 11}})

    assert result.usage.calls == len(server.requests) == 11
    assert "11 calls" in result.stop_reason


@pytest.mark.parametrize(("unit", "cap"), [("usd", 3), ("tokens", 60_000)])
def test_64_lineages_never_overshoot_a_cap(play, unit, cap):
    """Every reply is as long as the output limit lets it be."""
    wordy = reflecting(lambda request: Response(program("loop", 1, request.index) + " word" * 20_000, delay=0.05))
    settings = {"cohort.size": 64, "budget": {unit: cap}, "model.price": PRICE, "model.max_tokens": 300}
    result, _ = play(wordy, settings)

    assert 0.9 * cap < getattr(result.usage, unit) <= cap


def test_the_default_output_limit_shrinks_to_fit_a_small_cap(play):
    result, server = play(plodding, {"budget": {"tokens": 6_000}})

    assert result.best
    assert result.usage.tokens <= 6_000
    assert all(it.body.get("max_tokens") or it.body["max_completion_tokens"] for it in server.requests)


def test_a_dollar_cap_without_a_price_is_refused_and_leaves_nothing_behind(play, tmp_path):
    with pytest.raises(unrut.ConfigError, match=r"price: \{input"):
        play(plodding, {"budget.usd": 1}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_dollar_cap_holds_by_estimates_when_the_provider_reports_no_usage(play):
    settings = {"budget": {"usd": 0.2}, "model.price": PRICE, "model.max_tokens": 300}
    result, _ = play(lambda request: Response(plodding(request), usage=False), settings)

    assert result.usage.estimated
    assert 0.1 < result.usage.usd <= 0.2


def test_a_budget_smaller_than_the_cohort_is_said_up_front(play):
    result, _ = play(plodding, {"budget.attempts": 2})

    assert "less than one attempt for each of the 4 lineages" in result.notes[0]


def test_the_time_limit_ends_endless_rate_limits(play):
    result, _ = play(lambda _: Response(status=429, headers={"Retry-After": "500"}), {"budget": {"minutes": 0.01}})

    assert (result.state, result.attempts, result.best) == ("finished", [], None)
    assert "minutes" in result.stop_reason


def test_passing_faults_spend_no_attempt(play):
    faults = [Response(status=429, headers={"Retry-After": "0"}), Response(status=503), Response(drop=True)] * 2
    result, _ = play(lambda request: faults.pop() if faults else plodding(request))

    assert [attempt.status for attempt in result.attempts] == ["ok"] * 8


def test_concurrency_falls_to_what_the_provider_allows(play):
    busy = refused = 0

    async def script(request):
        nonlocal busy, refused
        if busy >= 4:
            refused += 1
            return Response(status=429)
        busy += 1
        await asyncio.sleep(0.05)
        busy -= 1
        return program("loop", request.index, request.index)

    result, _ = play(script, {"cohort.size": 32, "budget.attempts": 96, "cohort.memory": 0})

    assert len(result.attempts) == 96
    assert refused < 96


def test_a_provider_that_stays_down_fails_the_run(play):
    result, server = play(lambda _: Response(status=500), {"model.retries": 1, "cohort.size": 1})

    assert (result.state, len(server.requests)) == ("failed", 2)
    assert server.url in result.stop_reason


def test_a_refused_key_stops_the_run_and_keeps_what_was_made(play):
    result, server = play(lambda it: plodding(it) if it.index < 4 else Response(status=401), {"budget.attempts": 99})

    assert (result.state, len(result.attempts)) == ("failed", 4)
    assert "OPENAI_API_KEY" in result.stop_reason
    assert len(server.requests) <= 8


def test_replies_that_are_all_unusable_end_the_run_early(play):
    result, _ = play(lambda _: "I would rather talk about it.", {"budget.attempts": 500})

    assert result.state == "failed"
    assert "nothing to evaluate" in result.stop_reason
    assert len(result.attempts) < 16


def test_no_lineage_waits_for_a_slow_one(play):
    others_are_done = asyncio.Event()

    async def script(request):
        if request.index == 0:
            await others_are_done.wait()
        if request.index == 29:
            others_are_done.set()
        return program("loop", request.index, request.index)

    result, _ = play(script, {"budget.attempts": 30, "cohort.memory": 0})

    made = [attempt.lineage for attempt in result.attempts]
    assert min(map(made.count, set(made))) == 1

import pytest

import unrut
from tests.cohorts import kinds, program, reflecting
from tests.scripted import Response, ScriptedServer

DOUBTFUL = {"evaluator": None, "instrument.cut": 0.77, "budget.attempts": 40, "controller.lineage_patience": "never"}
plodding = reflecting(lambda request: program("loop", 1, request.index))


def barely_alike(path):
    """Any two programs behave alike to 0.78, which is just above the cut."""
    import runpy

    serial = runpy.run_path(path)["SERIAL"]
    return {"score": 1, "behavior": [1, *(0.28 * (index == serial) for index in range(400))]}


def refereed(ruling):
    return lambda request: ruling if "SAME or DIFFERENT" in request.text else plodding(request)


def test_a_reading_that_rests_on_unsure_pairs_says_so_and_restarts_nothing(play):
    result, _ = play(plodding, DOUBTFUL, evaluator=barely_alike)

    assert (result.readings[-1].concentration, result.readings[-1].doubtful) == (1, True)
    assert kinds(result) == ["stop"]
    assert "unsure pairs" in result.notes[0]


@pytest.mark.parametrize(
    ("ruling", "restarts"), [("Both scan.\n**SAME**", True), ("Verdict: different.", False), ("Not the same", False)]
)
def test_a_referee_settles_unsure_pairs_at_one_call_per_attempt(play, ruling, restarts):
    result, server = play(refereed(ruling), DOUBTFUL | {"instrument.settle": True}, evaluator=barely_alike)

    assert ("restart" in kinds(result)) == restarts
    assert 0 < sum("SAME or DIFFERENT" in request.text for request in server.requests) <= 40
    assert result.usage.calls == len(server.requests)


def embeddings(request):
    topics = ("cat", "tax", "sea", "")
    rows = [[float(topic in text) * (1 if topic else 0.1) for topic in topics] for text in request.body["input"]]
    data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
    usage = {"prompt_tokens": 10, "total_tokens": 10}
    return Response(body={"object": "list", "model": "m", "data": data, "usage": usage})


def test_a_hosted_embedder_is_paid_from_the_budget(play):
    jokes = reflecting(lambda request: f"Joke {request.index}, on the {('cat', 'tax')[request.index % 2]}.")
    with ScriptedServer(embeddings) as embedder:
        settings = {
            "task": {"prompt": "Tell a joke.", "language": "text"},
            "evaluator": None,
            "model.price": {"input": 0, "output": 0},
            "instrument.embedder": {**embedder.model, "price": {"input": 1e4, "output": 0}},
            "budget": {"attempts": 4, "usd": 100},
        }
        result, _ = play(jokes, settings, evaluator=lambda _: 1)

        assert sorted(result.readings[-1].counts.values()) == [2, 2]
        assert result.usage.usd == pytest.approx(0.1 * len(embedder.requests))

        del settings["instrument.embedder"]["price"]
        with pytest.raises(unrut.ConfigError, match="price"):
            play(jokes, settings, evaluator=lambda _: 1)

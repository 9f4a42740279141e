import json
from collections import Counter

import pytest
import yaml

import unrut
from tests.cohorts import asked_for, events, intents, kinds, program, prompts, reflecting, source
from tests.in_memory import Table
from tests.scripted import ScriptedServer
from unrut.archive.export import export_to
from unrut.archive.folder import RunFolder
from unrut.core.config.loading import load_config
from unrut.core.events import Dealt, Planned
from unrut.views.summary import summary

FIRST = {
    "Scan": "Walk through the items once and keep the largest seen so far.",
    "Scan again": "Walk once through the items, then keep the largest so far.",
    "Sort": "Sort the list and take its last element.",
    "Heap": "Build a priority queue from negated values.",
    "Halves": "Use divide and conquer, recursing on both halves.",
    "Bits": "Compare binary digits, from the most significant down.",
}
SECOND = {"Sort": "Hold a random knockout tournament.", "Old": FIRST["Heap"], "Norm": "Take a very high p-norm."}
plodding = reflecting(lambda request: program("loop", 1, request.index, "MARKER"))
obedient = reflecting(lambda request: program(asked_for(request), 1, request.index))


def planning(*plans):
    plans = iter(plans)

    def script(request):
        if "families of approach" not in request.text:
            return plodding(request)
        plan = next(plans)
        return plan if isinstance(plan, str) else json.dumps({"intents": [{"name": k, "brief": plan[k]} for k in plan]})

    return script


def test_a_plan_is_merged_dealt_saved_and_renewed_at_a_restart(play, config):
    result, server = play(planning(FIRST, SECOND), {"cohort.intents": None, "budget.attempts": 36})

    first, second = (event for event in events(result) if isinstance(event, Planned))
    assert list(first.intents) == ["scan", "sort", "heap", "halves", "bits"]
    assert "near-duplicate: scan-again" in first.reason
    assert list(second.intents) == ["sort-1", "norm"]
    assert kinds(result)[0] == "restart"

    asked = prompts(result, "planner")
    assert "List 6 families" in asked[0][1]
    assert FIRST["Scan"] in asked[1][1]
    assert "MARKER" not in asked[1][1]
    later = [text for position, text in prompts(result, "actor") if position.epoch == 1]
    assert later
    assert not any(brief in text for brief in FIRST.values() for text in later)

    pasted = load_config({**config, "model": server.model} | yaml.safe_load((result.path / "intents.yaml").read_text()))
    assert pasted.cohort.intents == first.intents | second.intents


def test_a_model_too_weak_to_plan_is_named_and_the_run_goes_on(play):
    result, _ = play(planning("No.", "Never."), {"cohort.intents": "auto"})

    assert (result.state, len(result.attempts), result.best.intent) == ("finished", 8, None)
    assert "gave no plan" in result.notes[0]


def test_an_intent_has_its_own_model_temperature_and_starting_program(play, tmp_path):
    (tmp_path / "heap.py").write_text(source("heap", 7, mark="OWN-START"))
    own = {"brief": "APPROACH-heap", "model": "openai/other", "temperature": 1.5, "initial": tmp_path / "heap.py"}
    result, server = play(obedient, {"cohort.intents": intents("loop") | {"heap": own}, "cohort.memory": 0})

    used = {
        (asked_for(it), it.body["model"], it.body.get("temperature"), "OWN-START" in it.text) for it in server.requests
    }
    assert used == {("loop", "scripted", None, False), ("heap", "other", 1.5, True)}
    assert result.best.score == 7


def test_shares_bound_the_deal_whatever_the_weights():
    bounded = {
        "heavy": {"brief": "x", "weight": 100, "max_share": "50%"},
        "light": {"brief": "y", "weight": 0.01, "min_share": 0.25},
        "plain": "z",
    }
    table = Table({"cohort.size": 12, "cohort.intents": bounded})

    assert Counter(it.intent_name for it in table.search.live.values()) == {"heavy": 6, "light": 3, "plain": 3}


def test_adaptive_weights_favour_what_works_and_keep_the_rest_alive():
    settings = {"cohort.adapt": True, "controller.restart": {"every": 1}, "cohort.size": 10}
    table = Table(settings | {"cohort.intents": {"good": "x", "bad": "y"}})
    table.play(*[("a", 9 if it.intent_name == "good" else None) for it in table.search.live.values()])

    assert Counter(it.intent_name for it in table.search.live.values()) == {"good": 8, "bad": 2}
    assert [event.adapted for event in table.events if isinstance(event, Dealt)][-1] == {"good": 1, "bad": 0.25}


def test_intents_that_agents_ignore_are_pointed_out(play):
    stubborn = reflecting(lambda it: program("heap" if asked_for(it) == "heap" else "loop", 1, it.index))
    result, _ = play(stubborn, {"cohort.intents": intents("loop", "sort", "heap"), "budget.attempts": 24})

    (note,) = result.notes
    assert note.startswith('The intents "loop", "sort" all lead to')


def test_the_polish_keeps_an_intents_model_and_does_not_credit_its_brief(play):
    own = {name: {"brief": brief, "model": "openai/own", "temperature": 0.3} for name, brief in intents("loop").items()}
    rising = reflecting(lambda it: program("loop", it.index, it.index))
    result, server = play(rising, {"cohort.intents": own, "controller.polish": 0.5, "budget.attempts": 16})

    assert {(it.body["model"], it.body["temperature"]) for it in server.requests} == {("own", 0.3)}
    asked = {position.attempt_id: "APPROACH-loop" in text for position, text in prompts(result, "actor")}
    assert {it.id: it.intent == "loop" for it in result.attempts} == asked
    assert result.best.intent is None


def test_an_intents_starting_program_that_stays_the_best_heads_the_portfolio(play, tmp_path):
    (tmp_path / "strong.py").write_text(source("heap", 100))
    own = {"heap/1": {"brief": "Go on.", "initial": tmp_path / "strong.py"}, "loop": "Loop."}
    result, _ = play(reflecting(lambda it: program("loop", 1, it.index)), {"cohort.intents": own})
    export_to(RunFolder(result.path), tmp_path / "out")

    assert [(it.score, it.intent == "heap/1") for it in result.portfolio[:1]] == [(100, True)]
    assert [it.score for it in result.portfolio] == [100, 1]
    assert result.portfolio[0] == result.best
    assert "Nothing beat the 100 of initial-heap/1.0" in "".join(map(str, summary(result).renderables))
    assert min((tmp_path / "out" / "portfolio").glob("*/solution.py")).read_text() == source("heap", 100)


@pytest.mark.parametrize("leaders", [0, 0.25])
def test_an_intents_model_that_was_replaced_on_resuming_is_not_called_again(play, leaders):
    own = {"loop": {"brief": "Loop.", "model": "openai/retired"}, "other": "Other."}
    script = reflecting(lambda it: program("loop", 9 if it.body["model"] == "retired" else 1, it.index))
    result, _ = play(script, {"cohort.intents": own, "controller.leaders": leaders})
    with ScriptedServer(script) as server:
        changes = {"cohort.intents.loop.model.name": "openai/successor", "controller.polish": 0.3}
        result = unrut.resume(
            result.path, overrides={**changes, "budget.attempts": 20, "model.api_base": server.url}, progress=False
        )

    assert (result.state, result.decisions[-2].kind) == ("finished", "polish")
    assert {it.body["model"] for it in server.requests} & {"retired", "successor"} == {"successor"}

"""Raw replies that a real small model gave on the jokes task, played back through whole runs."""

import json
from itertools import cycle
from pathlib import Path

import pytest

from tests.scripted import Response

RECORDED = json.loads((Path(__file__).parents[1] / "fixtures" / "small_model_replies.json").read_text())["replies"]
JOKES = {
    "task": {"prompt": "Tell me one short joke.", "language": "text"},
    "evaluator": None,
    "cohort": {"size": 5, "attempts": 1},
    "controller.questions": True,
    "budget.attempts": 5,
}


def replies(role):
    found = [it for it in RECORDED if it["role"] == role]
    return [Response(it["text"], finish_reason="length" if it["truncated"] else "stop") for it in found]


@pytest.mark.parametrize(("plan", "intents"), [(0, 0), (1, 5)])
def test_a_weak_models_plans_and_answers_degrade_with_a_message(play, plan, intents):
    jokes, answers = iter(replies("actor")), cycle(replies("questioner"))

    def script(request):
        if "families of approach" in request.text:
            return replies("planner")[plan]
        return next(answers if "three questions" in request.text else jokes)

    result, _ = play(script, JOKES, evaluator=lambda _: 1)

    assert (result.state, len(result.attempts)) == ("finished", 5)
    assert len({attempt.intent for attempt in result.attempts if attempt.intent}) == intents
    assert any("gave no plan" in note for note in result.notes) == (not intents)
    assert any("unanswered" in note for note in result.notes)
    assert result.readings[-1].concentration == 0

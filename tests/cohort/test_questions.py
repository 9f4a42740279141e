import json

import pytest

from tests.cohorts import program, prompts, reflecting, source
from unrut.cohort.memory import remember
from unrut.core.records import Answers, Attempt, Position, Verdict

ASKING = {"cohort.size": 1, "controller.questions": True, "controller.restart": "never"}
ANSWERS = {"for": "IT-GAINED", "against": "IT-IS-SLOW", "check": "DROP-THE-LOOP", "decision": "continue"}


def questioned(*replies, scores=range(1, 99)):
    """An actor that gets these scores, and gives these replies to the three questions."""
    replies, scores = iter(replies), iter(scores)

    def script(request):
        if "answer three questions" not in request.text:
            return program("loop", next(scores), request.index)
        reply = next(replies, ANSWERS)
        return reply if isinstance(reply, str) else f"Let me think.\n```json\n{json.dumps(reply)}\n```"

    return reflecting(script)


def test_a_gain_is_questioned_and_a_failure_reflected_on(play):
    result, _ = play(questioned(scores=[1, 0, 2]), ASKING | {"budget.attempts": 3})

    roles = [position.role for position, _ in prompts(result)]
    assert roles == ["actor", "questioner", "actor", "reflector", "actor", "questioner"]
    assert result.attempts[0].answers == ANSWERS | {"hypothesis": None}
    assert "Attempt 2 scored 0, no gain." in prompts(result, "questioner")[1][1]


@pytest.mark.parametrize("decision", ["continue", "pivot", "simplify", "ablate"])
def test_the_decision_steers_the_next_attempt_and_no_other(play, decision):
    answers = ANSWERS | {"decision": decision.upper(), "hypothesis": "LOOPS-WIN"}
    result, _ = play(questioned(answers, scores=[5, 1, 1]), ASKING | {"budget.attempts": 3})

    _, second, third = (text for _, text in prompts(result, "actor"))
    assert f"You decided to {decision}" in second
    assert "You decided" not in third
    assert "Current hypothesis: LOOPS-WIN" in third


def test_a_pivot_makes_the_hypothesis_a_known_dead_end(play):
    first, second = ANSWERS | {"hypothesis": "LOOPS-WIN"}, ANSWERS | {"decision": "pivot", "hypothesis": "HEAPS-WIN"}
    result, _ = play(questioned(first, second), ASKING | {"budget.attempts": 3})

    assert "hypothesis: HEAPS-WIN\n\nKnown dead ends:\n- LOOPS-WIN Given up: IT-IS-SLOW" in prompts(result)[-2][1]


@pytest.mark.parametrize(("score", "best"), [(0.5, "L1.3"), (50, "L1.2")])
def test_a_probe_is_evaluated_charged_and_remembered(play, score, best):
    probe = {"artifact": source("heap", score), "prediction": "IT-WILL-FALL"}
    result, _ = play(questioned(ANSWERS | {"probe": probe}), ASKING | {"budget.attempts": 3})

    assert [(it.score, it.prediction) for it in result.attempts] == [(1, None), (score, "IT-WILL-FALL"), (2, None)]
    assert result.best.id == best
    assert len(prompts(result, "actor")) == 2
    assert f"your probe, scored {score}" in prompts(result, "actor")[1][1]


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ("", "empty"),
        ("All is well.", "no valid JSON"),
        (ANSWERS | {"decision": "carry on"}, '"decision"'),
        (ANSWERS | {"against": " "}, '"against"'),
        (ANSWERS | {"probe": {"artifact": "Try something else, I guess.", "prediction": "worse"}}, '"probe.artifact"'),
    ],
)
def test_a_bad_reply_is_asked_for_once_more_with_the_field_named(play, reply, named):
    result, server = play(questioned(reply), ASKING | {"budget.attempts": 1})

    assert named in server.requests[-1].messages[-1]["content"]
    assert (result.attempts[0].answers["decision"], result.usage.calls) == ("continue", 3)


def test_a_model_too_weak_for_the_questions_is_named_and_soon_left_alone(play):
    result, _ = play(questioned(*["Yes."] * 99), ASKING | {"budget.attempts": 12})

    assert (result.state, result.best.score) == ("finished", 12)
    assert len(prompts(result, "questioner")) == 2 * 8
    assert ["unanswered" in note for note in result.notes] == [True]


def test_the_memory_block_is_bounded_however_long_the_lineage():
    wordy = Answers(supporting="Да", opposing="нет " * 500, check="?", decision="pivot", hypothesis="ж" * 5000)
    attempts = [
        Attempt(
            position=Position(epoch=0, lineage="L1", attempt=number),
            intent=None,
            artifact=None,
            fingerprint=None,
            verdict=Verdict(status="ok", score=number),
            answers=wordy,
            prediction="長" * 900,
        )
        for number in range(300)
    ]
    memory = remember(attempts)

    assert len("".join([memory.hypothesis, *memory.dead_ends, *memory.log]).encode()) <= 2_400
    assert memory.log[-1].startswith("Attempt 299")
    assert memory.dead_ends

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

import unrut
from tests.cohorts import APPROACHES, events, is_question, kinds, program, reflecting
from tests.scripted import Response, ScriptedServer
from unrut.core.config.loading import load_config
from unrut.core.events import Replied

ALWAYS = {"instrument.settle": True, "controller.lineage_patience": "never", "budget.attempts": 40}
rotating = reflecting(lambda request: program(list(APPROACHES)[request.index % 4], 1, request.index))


def refereed(actor, category):
    """A script whose referee puts each answer into `category(its text)`."""

    def script(request):
        if not is_question(request):
            return actor(request)
        answers = re.split(r"# Answer \d+", request.text.partition("# Now")[0])[1:]
        rows = [{"answer": n, "mechanism": "So it works.", "category": category(it)} for n, it in enumerate(answers, 1)]
        return json.dumps({"answers": rows})

    return script


def by_code(text):
    return next(
        (name for word, name in {"heapq": "Heap", "sorted": "Sort", "//": "Halving"}.items() if word in text), "Scan"
    )


@pytest.mark.parametrize(
    ("overrides", "settle"),
    [
        ({}, "auto"),
        ({"model.name": "local/a/b"}, False),
        ({"model.name": "local/a/b", "roles.referee": "openai/b"}, "auto"),
    ],
)
def test_a_hosted_model_is_the_referee_by_default(config, overrides, settle):
    assert (
        load_config({**config, "instrument": {}, "model": {"name": "openai/a"}}, overrides).instrument.settle == settle
    )


def test_one_approach_in_unlike_programs_is_named_confirmed_and_restarted(play):
    result, server = play(refereed(rotating, lambda _: "<b>Finding the maximum</b>\n"), ALWAYS)

    assert {it.category for it in result.attempts} == {"<b>Finding the maximum</b>"}
    assert result.descriptions == {"<b>Finding the maximum</b>": "So it works."}
    assert "restart" in kinds(result)
    assert result.usage.calls == len(server.requests)
    assert not any("Idea number" in it.text for it in server.requests if is_question(it))
    assert unrut.load(result.path) == result


def test_five_jokes_with_one_mechanism_are_one_category(play):
    jokes = [
        "Why did the scarecrow win a prize? He was outstanding in his field.",
        "The banker quit, because she lost interest.",
        "I used to be a baker, but I could not make enough dough.",
        "The calendar is worried: its days are numbered.",
        "Being an electrician is a shocking career.",
    ]
    settings = {"task": {"prompt": "Tell a joke.", "language": "text"}, "evaluator": None, "cohort.size": 5}
    script = refereed(reflecting(lambda request: jokes[request.index % 5]), lambda _: "Pun on an idiom")
    result, server = play(script, ALWAYS | settings | {"budget.attempts": 5}, evaluator=lambda _: 1)

    assert (result.readings[-1].counts, result.readings[-1].concentration_low) == ({"Pun on an idiom": 5}, 1)
    assert all("mechanism of a joke" in it.text for it in server.requests if is_question(it))


@pytest.mark.parametrize(
    ("unit", "overrides"),
    [
        ("tokens", {"budget.attempts": 60}),
        ("usd", {"budget.attempts": 60, "model.price": {"input": 1, "output": 5}}),
        (
            "calls",
            {
                "budget": {"calls": 60},
                "model.price": {"input": 1, "output": 1},
                "roles.referee.price": {"input": 0, "output": 0},
            },
        ),
    ],
)
def test_auto_keeps_the_referee_within_a_tenth_of_the_spend_at_all_times(play, unit, overrides):
    result, _ = play(refereed(rotating, by_code), {"instrument.settle": "auto"} | overrides)

    own = whole = 0
    for event in events(result):
        if isinstance(event, Replied):
            whole += getattr(event.reply.usage, unit)
            own += getattr(event.reply.usage, unit) * (event.position.role == "referee")
            assert own <= whole / 10
    assert own
    assert {it.category for it in result.portfolio} == {"Heap", "Sort", "Halving", "Scan"}
    # The readings from before the first ruling keep the names of their time.
    assert result.readings[0].counts.keys() <= result.merged.keys() <= result.colors.keys()


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        ("I would rather not.", 3),
        ('{"answers": [{"answer": 9, "category": "x"}]}', 3),
        (Response("No such model.", status=404), 1),
    ],
)
def test_a_referee_that_fails_or_talks_nonsense_is_dropped_with_a_note(play, reply, calls):
    result, server = play(lambda it: reply if is_question(it) else rotating(it), ALWAYS | {"budget.attempts": 16})

    assert (result.state, len(result.attempts)) == ("finished", 16)
    assert sum(map(is_question, server.requests)) == calls
    assert sum("is dropped, and the embedding goes on alone" in note for note in result.notes) == 1
    assert len({it.category for it in result.attempts}) == 4


def test_a_question_that_is_too_long_is_asked_in_smaller_parts(play):
    answer = refereed(rotating, by_code)
    too_long = Response("This is over the model's context length.", status=400)
    result, _ = play(lambda it: too_long if "# Answer 2" in it.text else answer(it), ALWAYS | {"budget.attempts": 4})

    assert ({it.category for it in result.attempts}, result.notes) == ({"Heap", "Sort", "Halving", "Scan"}, [])


@pytest.mark.parametrize(("ruling", "categories"), [("Both scan.\n**SAME**", 1), ("Verdict: different.", 4)])
def test_a_users_own_prompt_about_pairs_is_still_asked_about_pairs(play, tmp_path, ruling, categories):
    (tmp_path / "pair.j2").write_text("PAIR {{ shown[0].text }} AND {{ shown[1].text }} SAME or DIFFERENT?")
    settings = ALWAYS | {"prompts.referee": tmp_path / "pair.j2", "budget.attempts": 16}
    result, _ = play(lambda it: ruling if "PAIR" in it.text else rotating(it), settings)

    assert (len({it.category for it in result.attempts}), result.notes) == (categories, [])


def test_a_ruling_that_was_paid_for_before_a_crash_is_not_bought_again(config, tmp_path):
    with ScriptedServer(refereed(rotating, by_code)) as server:
        settings = ALWAYS | {"cohort.size": 1, "budget.attempts": 1}
        whole = unrut.run({**config, "model": server.model}, out=tmp_path / "whole", overrides=settings, progress=False)
        folder = shutil.copytree(whole.path, tmp_path / "cut")
        with closing(sqlite3.connect(folder / "journal.sqlite")) as database, database:
            database.execute("DELETE FROM events WHERE cursor >= (SELECT min(cursor) FROM events WHERE kind = 'ruled')")
        server.requests.clear()
        result = unrut.resume(folder, progress=False)

    assert (server.requests, result.best.category, result.usage) == ([], "Scan", whole.usage)


@pytest.mark.parametrize("size", [1, 4])
def test_a_collapse_that_rests_on_guesses_restarts_nothing_until_the_referee_confirms_it(play, size):
    def barely_alike(path):
        """Any two programs behave alike to 0.78, which is just above the cut."""
        import runpy

        serial = runpy.run_path(path)["SERIAL"]
        return {"score": 1, "behavior": [1, *(0.28 * (index == serial) for index in range(400))]}

    script = refereed(reflecting(lambda request: program("loop", 1, request.index)), by_code)
    settings = {"evaluator": None, "instrument.cut": 0.77, "budget.attempts": 40, "cohort.size": size}
    alone, _ = play(script, settings, evaluator=barely_alike)
    confirmed, _ = play(script, settings | {"instrument.settle": True}, evaluator=barely_alike)

    assert ("restart" in kinds(alone), "restart" in kinds(confirmed)) == (False, True)
    assert "unsure pairs" in alone.notes[0]


def test_a_referee_that_the_budget_cannot_cover_does_not_end_the_run(play):
    dear = {"max_tokens": 16_000, "price": {"input": 1, "output": 3_000}}
    settings = {"model.price": {"input": 1, "output": 5}, "model.max_tokens": 1_000, "roles.referee": dear}
    result, server = play(refereed(rotating, by_code), ALWAYS | settings | {"budget": {"attempts": 16, "usd": 0.25}})

    assert (len(result.attempts), any(map(is_question, server.requests))) == (16, False)


def test_an_artifact_that_the_referee_will_not_answer_on_is_left_to_the_embedding(play):
    answer = refereed(rotating, by_code)
    result, _ = play(
        lambda it: "No." if is_question(it) and "heapq" in it.text else answer(it),
        ALWAYS | {"budget.attempts": 4, "instrument.settle": True},
    )

    assert result.notes == []
    assert result.descriptions.keys() >= {"Scan", "Sort"}
    assert "Heap" not in result.descriptions


def test_the_problems_of_a_suite_share_the_referees_tenth(play, tmp_path):
    (tmp_path / "suite.jsonl").write_text("".join(json.dumps({"prompt": f"Problem {n}."}) + "\n" for n in range(8)))
    answer = refereed(rotating, by_code)
    settings = {"task.suite": tmp_path / "suite.jsonl", "task.target": 9, "cohort.attempts": 2, "budget.attempts": 99}
    script = lambda it: Response(answer(it), delay=0.3 * is_question(it))  # noqa: E731
    result, _ = play(script, settings | {"instrument.settle": "auto"})

    replies = [event for event in events(result) if isinstance(event, Replied)]
    assert 0 < sum(it.reply.usage.tokens for it in replies if it.position.role == "referee") <= result.usage.tokens / 10


def test_a_slow_referee_gets_one_question_a_reading_while_the_lineages_wait_for_it(play):
    quick = refereed(rotating, by_code)

    def script(request):
        return Response(quick(request), delay=2 * is_question(request))

    result, _ = play(script, ALWAYS | {"cohort.size": 16, "controller.patience": 1, "cohort.memory": 0})

    steps = "".join({"asked": "?", "measured": "|"}.get(event.kind, "") for event in events(result))
    readings = steps.split("|")[:-2]  # The closing one has no limit.
    assert len(readings) > 1
    assert set(readings) <= {"?", ""}

import json

import pytest

import unrut
from tests.cohorts import events, program, prompts
from unrut.core.events import Evaluated

ONCE = {"cohort.size": 1, "budget.attempts": 1, "cohort.memory": 0, "controller.recheck": False}
BROKEN = "```python\nSCORE = 1\ndef largest(items:\n    pass\n```"


def in_turn(*replies):
    return lambda request: replies[request.index]


def evaluations(result):
    return sum(isinstance(it, Evaluated) and it.position.role == "evaluator" for it in events(result))


def test_a_syntax_error_gets_a_short_repair_turn_before_any_evaluation(play):
    result, _ = play(in_turn(BROKEN, program("loop", 3)), ONCE)

    ((_, repair),) = prompts(result, "repairer")
    assert "solution.py:2: SyntaxError" in repair
    assert "# Task" not in repair
    assert (result.best.score, evaluations(result)) == (3, 1)


@pytest.mark.parametrize("repairs", [0, 2])
def test_what_stays_broken_is_invalid_and_never_evaluated(play, repairs):
    result, _ = play(lambda _: BROKEN, ONCE | {"validation.repairs": repairs})

    assert (result.attempts[0].status, result.usage.calls, evaluations(result)) == ("invalid", 1 + repairs, 0)


def test_what_only_a_grammar_objects_to_is_still_evaluated(play):
    odd = "```c\nint main() { FOR_EACH(x in) { return 0 } }\n```"
    result, _ = play(lambda _: odd, ONCE | {"task.language": "c", "evaluator": None}, evaluator=lambda _: 1)

    assert (result.best.score, result.usage.calls) == (1, 2)


def test_a_schema_names_the_field(play, tmp_path):
    schema = {"properties": {"steps": {"items": {"properties": {"size": {"type": "integer"}}}}}}
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    settings = {"task.language": "json", "evaluator": None, "validation.json_schema": tmp_path / "schema.json"}
    replies = ('```json\n{"steps": [{"size": "big"}]}\n```', '```json\n{"steps": [{"size": 3}]}\n```')
    result, _ = play(in_turn(*replies), ONCE | settings, evaluator=lambda _: 1)

    assert "$.steps[0].size: 'big' is not of type 'integer'" in prompts(result, "repairer")[0][1]
    assert json.loads(result.best.artifact) == {"steps": [{"size": 3}]}


def test_a_users_rule_runs_in_the_sandbox(play, tmp_path):
    rule = tmp_path / "task" / "rule.py"
    rule.write_text("def validate(path):\n    return 'No sorting.' if 'sorted' in open(path).read() else None\n")
    result, _ = play(in_turn(program("sort", 9), program("loop", 2)), ONCE | {"validation.rule": rule})

    assert "No sorting." in prompts(result, "repairer")[0][1]
    assert result.best.score == 2

    rule.write_text("def valid(path): pass")
    with pytest.raises(unrut.ConfigError, match=r"must define a function validate\(path\)"):
        play(in_turn(), {"validation.rule": rule})


def test_a_long_program_is_edited_and_a_short_one_rewritten(play, tmp_path):
    edit = "<<<<<<< SEARCH\nSCORE = 1\n=======\nSCORE = 2\n>>>>>>> REPLACE"
    for lines, asks_for_edits in ((5, False), (200, True)):
        (tmp_path / "start.py").write_text("SCORE = 1\n" + "".join(f"C{n} = {n}\n" for n in range(lines)))
        result, server = play(lambda _: edit, ONCE | {"task.initial": tmp_path / "start.py"})

        assert ("<<<<<<< SEARCH" in server.requests[0].text) == asks_for_edits
        assert result.best.score == 2


def test_megabytes_of_code_are_refused_without_a_repair_and_the_run_goes_on(play):
    huge = "```python\n" + "SCORE = 9\n" * 500_000 + "```"
    result, _ = play(in_turn(huge, program("loop", 2)), ONCE | {"budget.attempts": 2})

    assert [attempt.status for attempt in result.attempts] == ["invalid", "ok"]
    assert "the limit is 2,000,000" in prompts(result, "actor")[1][1]
    assert result.usage.calls == 2


@pytest.mark.parametrize(("file", "status"), [("solution.py", "invalid"), ("table.txt", "ok")])
def test_an_agent_may_write_megabytes_of_data_but_not_of_code(play, file, status):
    script = f"echo 'SCORE = 1' > solution.py; yes 'x = 1' | head -c 5000000 >> {file}"
    result, _ = play(in_turn(), ONCE | {"actor": {"kind": "command", "command": ["sh", "-c", script]}})

    assert result.attempts[0].status == status
    assert ("the limit is 2,000,000" in result.attempts[0].feedback) == (status == "invalid")

import copy

from tests.in_memory import core_on, finished, measured, new_core
from unrut.cohort.brief import Brief
from unrut.core.config.loading import load_config
from unrut.core.events import Command, Steered
from unrut.core.records import Answers, Probe

ALONE = {"cohort.size": 1, "controller.restart": "never"}


class OneCategory(dict):
    def __missing__(self, _):
        return "a"


def briefs(core):
    """All the attempts that the core asks for now."""
    asked = []
    while request := core.ask():
        if isinstance(request, Brief):
            asked.append(request)
        else:
            core.tell(measured(request, OneCategory()))
    return asked


def ids(asked):
    return [brief.position.attempt_id for brief in asked]


def made(core, name):
    provenance = core.state.searches[""].provenance[name]
    return provenance.move, provenance.parents


def successor(core):
    """A new core on what this one has recorded, as after a crash."""
    state = copy.deepcopy(core.state)
    return core_on(state, lambda *events: [state.apply(event, 0) for event in events])


def steer_budget(core, attempts):
    config = load_config(core.state.config, {"budget.attempts": attempts})
    core.steer(Steered(command=Command(id=str(attempts)), config=config))


def test_one_ask_begins_one_attempt_and_results_come_in_any_order():
    core, _ = new_core({})
    first = core.ask()
    assert list(core.state.unfinished) == ["L1.1"]

    second, third, fourth = briefs(core)
    core.tell(finished(third, 1))
    assert ids(briefs(core)) == ["L3.2"]
    for brief in (fourth, first, second):
        core.tell(finished(brief, 1))
    assert ids(briefs(core)) == ["L1.2", "L2.2", "L4.2"]


def test_each_move_is_recorded_with_the_attempts_that_it_was_given():
    core, _ = new_core(ALONE)
    answers = Answers(
        supporting="", opposing="", check="", decision="ablate", probe=Probe(artifact={"a": "b"}, prediction="Less.")
    )
    for score, changes in ((1, {}), (0, {}), (2, {"answers": answers}), (1, {"reflection": None})):
        result = finished(*briefs(core), score)
        core.tell(result.but(attempt=result.attempt.but(**changes)))
    briefs(core)

    assert [made(core, f"L1.{number}") for number in range(1, 6)] == [
        ("fresh", ()),
        ("refine", ("L1.1",)),
        ("reflect", ("L1.1", "L1.2")),
        ("probe", ("L1.3",)),
        ("refine", ("L1.3",)),
    ]


def test_a_lineage_that_is_shown_other_work_combines():
    core, _ = new_core({"cohort.size": 2, "cohort.sees": "best"})
    for brief, score in zip(briefs(core), (1, 2), strict=True):
        core.tell(finished(brief, score))
    briefs(core)

    assert (made(core, "L1.2"), made(core, "L2.2")) == (("combine", ("L1.1", "L2.1")), ("refine", ("L2.1",)))


def test_a_new_core_asks_again_for_the_open_attempts_with_the_same_briefs():
    core, _ = new_core({})
    asked = briefs(core)

    assert briefs(successor(core)) == asked


def test_open_attempts_that_a_lowered_budget_left_out_go_on_once_it_is_raised():
    core, _ = new_core({})
    briefs(core)
    steer_budget(core, 2)
    core = successor(core)
    assert ids(briefs(core)) == ["L1.1", "L2.1"]

    steer_budget(core, 4)
    assert ids(briefs(core)) == ["L3.1", "L4.1"]


def test_a_run_that_has_ended_asks_for_nothing_but_its_last_reading():
    core, _ = new_core({"task.target": 5})
    core.tell(finished(briefs(core)[0], 5))

    assert core.ask() is None
    assert core.ending.reason == "The target of 5 is reached."
    assert [(it.closing, it.after) for it in core.last_readings()] == [(True, 1)]


def test_a_file_that_many_attempts_leave_as_it_was_is_held_once():
    core, _ = new_core({})
    for number, brief in enumerate(list(iter(core.ask, None))):
        files = {"solution.py": f"x = {number}", "helper.py": " ".join(["y = 1"] * 9)}
        event = finished(brief, 1)
        core.tell(event.but(attempt=event.attempt.but(artifact=files)))

    attempts = core.state.searches[""].attempts
    assert len({it.artifact["solution.py"] for it in attempts}) == 4
    assert len({id(it.artifact["helper.py"]) for it in attempts}) == 1

"""The adaptive policy finds what pays. The margins are wide, so that its constants can change."""

from collections import Counter

import pytest

from tests.orchestrator.policy.made_up import Made, Run, climber, own_best, reflects, sampler

ENSEMBLE = {"model.ensemble": ["openai/first", "openai/second"]}


def runs(agent, overrides=None):
    return [Run(agent, overrides, seed=seed).until() for seed in range(3)]


def share(of, counts):
    total = sum(counts, Counter())
    return total[of] / total.total()


def moves(agent, overrides=None):
    """Those after the run has had time to learn."""
    return [run.moves(since=30) for run in runs(agent, overrides)]


def members(agent, overrides):
    return [Counter(it.member for it in run.briefs.values()) for run in runs(agent, ENSEMBLE | overrides)]


def test_it_samples_where_breadth_pays_and_refines_where_depth_does():
    assert share("fresh", moves(sampler)) > 0.4
    assert share("fresh", moves(climber)) < 0.15


def test_it_pays_for_reflections_only_where_they_help():
    def learner(brief, dice):
        best = own_best(brief)
        return Made(dice.gauss() if best is None else best + dice.random() * (1 if reflects(brief) else -1))

    def confused(brief, dice):
        return Made(own_best(brief) - 1) if reflects(brief) else climber(brief, dice)

    calls = {"budget": {"calls": 150}}
    helped, misled = share("reflect", moves(learner, calls)), share("reflect", moves(confused, calls))
    assert helped > 0.2
    assert misled < min(0.15, helped / 2)


def test_the_better_intent_gets_more_samples_even_against_its_weight():
    def agent(brief, dice):
        made = sampler(brief, dice)
        return made if brief.best_is_own else Made(made.score + 3 * (brief.intent_name == "good"))

    intents = {"bad": {"brief": "x", "weight": 2}, "poor": "y", "good": "z"}
    assert share("good", [run.intents() for run in runs(agent, {"cohort.intents": intents})]) > 0.6


def test_one_model_may_be_preferred_for_samples_and_another_for_refining():
    def agent(brief, dice):
        if (best := own_best(brief)) is None:
            return Made(dice.gauss() + 3 * (brief.member == 0))
        return Made(best + dice.gauss(-0.5 if brief.member == 1 else -3) / 8)

    made = [it for run in runs(agent, ENSEMBLE | {"budget.attempts": 150}) for it in run.briefs.values()]
    assert share(0, [Counter(it.member for it in made if not it.best_is_own)]) > 0.6
    assert share(1, [Counter(it.member for it in made if it.best_is_own)]) > 0.6


@pytest.mark.parametrize(
    ("budget", "dear"),
    [
        ({"calls": 150}, {"calls": 10}),
        ({"tokens": 15_000}, {"tokens": 1_000}),
        ({"usd": 1.5}, {"usd": 0.1}),
        ({"minutes": 0.6}, {"seconds": 10}),
    ],
    ids=["calls", "tokens", "usd", "minutes"],
)
def test_of_two_equal_models_it_prefers_the_one_that_is_cheaper_in_the_budgets_unit(budget, dear):
    def agent(brief, dice):
        cheap_otherwise = {"calls": 2, "tokens": 200, "usd": 0.02, "seconds": 2}
        costs = dear if brief.member == 0 else {unit: it for unit, it in cheap_otherwise.items() if unit not in dear}
        return climber(brief, dice)._replace(**costs)

    assert share(1, members(agent, {"budget": budget})) > 0.75


def test_a_budget_of_attempts_takes_no_notice_of_any_other_cost():
    def dear(brief, dice):
        return climber(brief, dice)._replace(**({"calls": 9, "tokens": 900, "usd": 9} if brief.member else {}))

    assert members(dear, {"budget.attempts": 40}) == members(climber, {"budget.attempts": 40})


def test_it_combines_where_that_pays_and_it_may_see():
    def borrower(brief, dice):
        if brief.shown and brief.best_is_own:
            return Made(max(brief.best.score, brief.shown[0].score) + dice.random())
        return sampler(brief, dice)

    def copier(brief, dice):
        return Made(-9) if brief.shown else climber(brief, dice)

    seeing = {"cohort.sees": "portfolio"}
    assert share("combine", moves(borrower, seeing)) > 0.6
    assert share("combine", moves(copier, seeing)) < 0.3


def test_the_leader_goes_on_gaining_last_digits():
    def agent(brief, dice):
        best = own_best(brief)
        return Made(dice.random() if best is None else best + 1e-9 * dice.random())

    settings = {"controller.min_gain": 0, "budget.attempts": 60}
    searches = [Run(agent, settings, seed=seed).until().search for seed in range(12)]
    neglected = [it for it in searches if it.provenance[it.best.id].move == "fresh" and it.best in it.attempts[:-20]]

    assert len(neglected) <= 3


def test_among_more_lineages_than_are_weighed_the_best_still_gets_its_slots():
    def agent(brief, dice):
        """Each sample beats those before it, and its refinements are slow, so that the lineages pile up."""
        best, number = own_best(brief), int(brief.position.lineage[1:])
        return Made(number, seconds=number) if best is None else Made(best + dice.random(), seconds=1_000)

    run = Run(agent, {"cohort.size": 200, "budget.attempts": 5_000}).until(260)

    assert len(run.search.live) > 128
    assert run.search.live[run.search.best.position.lineage].begun > 15

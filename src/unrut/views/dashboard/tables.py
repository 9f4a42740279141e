"""The tables of the page, each as of a moment."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from unrut.archive.credit import credits_of, less, total
from unrut.archive.result import suite_result
from unrut.archive.yields import yields_of
from unrut.core.config import Intent
from unrut.core.records import Attempt, Usage
from unrut.views import words
from unrut.views.dashboard.history import Json
from unrut.views.dashboard.moment import Moment

_MOST_ROWS = 100
_CATEGORIES_IN_A_ROW = 8
_FEWEST_TO_JUDGE = 4


def sizes(moment: Moment) -> list[tuple[str, int]]:
    """Each category with its number of attempts, the largest first."""
    search = moment.search
    return Counter(filter(None, (search.category_of.get(it.id) for it in search.attempts))).most_common()


def portfolio(moment: Moment) -> list[Json]:
    made = dict(sizes(moment))
    rows = ((moment.row(attempt), attempt.is_start) for attempt in moment.portfolio[:_MOST_ROWS])
    return [row | {"is_start": start, "attempts": 1 if start else made.get(row["category"], 1)} for row, start in rows]


def approaches(moment: Moment) -> int:
    """How many the portfolio has in all."""
    return sum(not it.is_start or it.id in moment.search.inherited for it in moment.portfolio)


def front(moment: Moment) -> Json:
    search, tradeoffs = moment.search, moment.search.task.tradeoffs
    members = search.unbeaten[:_MOST_ROWS]
    rows = [moment.row(it) | {"tradeoffs": list(map(it.verdict.metrics.get, tradeoffs))} for it in members]
    return {"tradeoffs": list(tradeoffs.items()), "members": rows}


def ancestry(moment: Moment) -> list[Json]:
    """From the first step to the best attempt. Each step is the one that the next built on."""
    search, steps = moment.search, []
    attempt = search.best
    while attempt:
        made = search.provenance.get(attempt.id)
        parent, *others = made.parents if made and made.parents else (None,)
        facts = {"status": attempt.verdict.status, "move": made and made.move, "parent": parent, "also_saw": others}
        steps.append(moment.row(attempt) | facts | {"idea": _idea(moment, attempt), "is_start": attempt.is_start})
        attempt = search.by_id[parent] if parent else None
    return steps[::-1]


def _idea(moment: Moment, attempt: Attempt) -> str | None:
    """A long one was left in the journal."""
    assert moment.history
    return moment.follower.whole(moment.history, attempt.id).idea if attempt.idea == "" else attempt.idea


def yields(moment: Moment) -> Json:
    made, usage = yields_of(moment.state), moment.state.usage
    is_of_the_run = made.moves and not (moment.history and moment.search.problem)
    rest = less(usage, total(it.usage for it in made.moves)) if is_of_the_run else Usage()
    return {
        **{kind: [it.model_dump() | _cost(it.usage) for it in rows] for kind, rows in made._asdict().items()},
        "other": {"usage": rest.model_dump(), **_cost(rest)} if rest.calls else None,
    }


def _cost(usage: Usage) -> Json:
    cost = words.dollars(usage.usd) if usage.usd else f"{usage.tokens:,} tokens"
    return {"cost": cost, "amount": usage.usd or usage.tokens}


def suite(moment: Moment) -> Json | None:
    state = moment.state
    if not (result := suite_result(state)):
        return None
    return {
        "problems": result.problems,
        "trials": [(it.trial, it.solved, it.solve_rate, words.spend(it.attempts, it.usage)) for it in result.trials],
        "begun": [
            (name, name in state.open, result.solved.get(name), len(it.attempts), it.best and it.best.score)
            for name, it in state.searches.items()
        ],
    }


def intents(moment: Moment) -> list[Json]:
    """The polish works on an intent's result and not by its brief, so it is left out."""
    state, search = moment.state, moment.search
    made: defaultdict[str | None, list[Attempt]] = defaultdict(list)
    for attempt in search.attempts:
        if not search.lineages[attempt.position.lineage].line:
            made[attempt.intent].append(attempt)
    realised = {
        name: Counter(filter(None, (search.category_of.get(it.id) for it in own))) for name, own in made.items()
    }
    favourite = {name: category for name, it in realised.items() if (category := _majority(it))}
    paid = Counter(it.attempt.intent for it in credits_of(state, search) if it.paid)
    rows = []
    for name, own in made.items():
        best, intent = search.ranked(own)[:1], search.lineages[own[-1].position.lineage].intent
        costs = [state.costs[it.position.job] for it in own if it.position.job in state.costs]
        usd = None if any(it.usd is None for it in costs) else sum(it.usd or 0 for it in costs)
        usage = Usage(input_tokens=sum(it.tokens for it in costs), usd=usd)
        valid = sum(it.score is not None for it in own)
        twins = [other for other, it in favourite.items() if other != name and it == favourite.get(name)]
        rows.append(
            {
                "name": name,
                "brief": intent and intent.brief,
                "attempts": len(own),
                "valid": valid,
                "gains": paid[name],
                "best": moment.row(best[0]) if best else None,
                "cost": f"{usage.tokens:,} tokens, {words.dollars(usage.usd)}",
                "realised": realised[name].most_common(_CATEGORIES_IN_A_ROW),
                "placed": realised[name].total(),
                "advice": _advice(intent, len(own), valid, twins),
            }
        )
    return sorted(rows, key=lambda row: -search.task.merit(row["best"] and row["best"]["score"]))


def _majority(categories: Counter[str]) -> str | None:
    """The category of more than half of the attempts, if there are enough of them to say."""
    total = categories.total()
    return next((name for name, number in categories.items() if 2 * number > total >= _FEWEST_TO_JUDGE), None)


def _advice(intent: Intent | None, attempts: int, valid: int, twins: Sequence[str | None]) -> str | None:
    if intent is None or attempts < _FEWEST_TO_JUDGE:
        return None
    if twins and intent.sees == "nothing":
        return f"Mostly the same approach as {', '.join(map(str, twins[:3]))}. Make its brief more concrete."
    if 2 * valid < attempts:
        return "Most of its attempts fail or repeat themselves. Lower its weight, or mend its brief."
    return None


def archive(moment: Moment) -> list[Json]:
    assert moment.history
    history = moment.history
    search, at = moment.search, len(moment.search.attempts)
    by_epoch: defaultdict[int, list[Attempt]] = defaultdict(list)
    for attempt in search.attempts:
        if history.ended_at.get(attempt.position.lineage, at + 1) <= at:
            by_epoch[attempt.position.epoch].append(attempt)
    seen_by: defaultdict[str, list[str]] = defaultdict(list)
    for _, event in history.decided[: len(search.decisions)]:
        for name in event.shown:
            seen_by[name] += event.decision.lineages if event.decision.kind == "reveal" else ["the polish"]
    return [
        {
            "epoch": epoch,
            "attempts": len(own),
            "lineages": len({attempt.position.lineage for attempt in own}),
            "best": [
                moment.row(it) | {"shown_to": list(dict.fromkeys(seen_by[it.id]))}
                for it in search.best_per_category(own)[:_CATEGORIES_IN_A_ROW]
            ],
        }
        for epoch, own in sorted(by_epoch.items())
    ]

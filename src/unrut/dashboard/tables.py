"""The intents, the portfolio and the archive, as they stood after so many attempts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import yaml

from unrut.cohort.intents import deal
from unrut.core.config import Intent
from unrut.core.config_file import load_config
from unrut.core.records import Attempt, Usage
from unrut.core.state import RunState
from unrut.dashboard import words
from unrut.dashboard.story import Json, Story
from unrut.orchestrator.dealing import intents_of

_MOST_ROWS = 100
_CATEGORIES_IN_A_ROW = 8
_FEWEST_TO_JUDGE = 4


def tables(state: RunState, story: Story, at: int | None) -> Json:
    search = story.search
    attempts = search.attempts[:at]
    sizes = Counter(search.category_of.get(attempt.id) for attempt in attempts)
    portfolio = search.best_per_category(attempts)
    return {
        "at": len(attempts),
        "intents": _intents(state, story, attempts),
        "tuning": tuning(state, story, {}),
        "approaches": len(portfolio),
        "portfolio": [
            _brief(story, it) | {"attempts": sizes[search.category_of.get(it.id)]} for it in portfolio[:_MOST_ROWS]
        ],
        "archive": _archive(story, attempts),
    }


def tuning(state: RunState, story: Story, weights: Mapping[str, object]) -> Json:
    """The deal that these weights would give, and the YAML that sets them. Raises ConfigError for a bad weight."""
    intents, size = intents_of(state, story.search), state.config.cohort.size
    if not intents:
        return {"size": size, "intents": [], "yaml": ""}
    changed = {name: _as_written(it) | {"weight": weights.get(name, it.weight)} for name, it in intents.items()}
    intents = load_config(state.config, {"cohort.intents": changed}).cohort.written
    held = Counter(lineage.intent_name for lineage in story.search.live.values() if lineage.intent)
    slots = Counter(deal(intents, size, held=Counter(), dealt=Counter({n: -held[n] for n in intents}), last_deal=()))
    written = {name: _as_written(intent) for name, intent in intents.items()}
    return {
        "size": size,
        "intents": [
            {"name": name, "brief": intent.brief, "weight": intent.weight, "held": held[name], "slots": slots[name]}
            for name, intent in intents.items()
        ],
        "written": written,
        "yaml": yaml.safe_dump({"cohort": {"intents": written}}, allow_unicode=True, sort_keys=False, width=100),
    }


def _as_written(intent: Intent) -> Json:
    return intent.model_dump(mode="json", exclude_defaults=True)


def _brief(story: Story, attempt: Attempt) -> Json:
    category = story.search.category_of.get(attempt.id)
    facts = {"id": attempt.id, "score": attempt.score, "intent": attempt.intent, "epoch": attempt.position.epoch}
    return facts | {"category": category}


def _intents(state: RunState, story: Story, attempts: Sequence[Attempt]) -> list[Json]:
    """The polish works on an intent's result and not by its brief, so it is left out."""
    search = story.search
    made: defaultdict[str | None, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if not search.lineages[attempt.position.lineage].line:
            made[attempt.intent].append(attempt)
    realised = {
        name: Counter(filter(None, (search.category_of.get(it.id) for it in own))) for name, own in made.items()
    }
    favourite = {name: category for name, it in realised.items() if (category := _majority(it))}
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
                "gains": sum(it.improved for it in own),
                "best": _brief(story, best[0]) if best else None,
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


def _archive(story: Story, attempts: Sequence[Attempt]) -> list[Json]:
    search, at = story.search, len(attempts)
    by_epoch: defaultdict[int, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if story.ended_at.get(attempt.position.lineage, at + 1) <= at:
            by_epoch[attempt.position.epoch].append(attempt)
    seen_by: defaultdict[str, list[str]] = defaultdict(list)
    for decision in story.decisions.items:
        for name in decision["shown"] if decision["after"] <= at else ():
            seen_by[name] += decision["lineages"] if decision["kind"] == "reveal" else ["the polish"]
    return [
        {
            "epoch": epoch,
            "attempts": len(own),
            "lineages": len({attempt.position.lineage for attempt in own}),
            "best": [
                _brief(story, it) | {"shown_to": list(dict.fromkeys(seen_by[it.id]))}
                for it in search.best_per_category(own)[:_CATEGORIES_IN_A_ROW]
            ],
        }
        for epoch, own in sorted(by_epoch.items())
    ]

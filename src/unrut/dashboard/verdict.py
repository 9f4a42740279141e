"""How a search stands, in the one sentence and the few figures at the top of the page."""

from typing import Any

from unrut.core.search import Search
from unrut.core.state import RunState
from unrut.core.text import count
from unrut.dashboard import words
from unrut.orchestrator.budget import share_spent
from unrut.orchestrator.collapse import concentrated, stalled

_CATEGORIES_KEPT = 12


def moment_of(state: RunState, search: Search) -> dict[str, Any]:
    tone, verdict = _verdict(state, search)
    reading, best = search.reading, search.best
    largest = list(reading.counts.items())[:_CATEGORIES_KEPT] if reading else []
    return {
        "at": len(search.attempts),
        "epoch": search.epoch.number,
        "tone": tone,
        "verdict": verdict,
        "best": best and {"id": best.id, "score": best.score, "judged": best.verdict.judged},
        "concentration": reading and reading.concentration,
        "threshold": max(state.config.controller.concentration, reading.planned if reading else 0),
        "approaches": reading and reading.effective_approaches,
        "lineages": reading and reading.n,
        "shares": reading and [(name, number / reading.n) for name, number in largest],
        "budget": min(1, share_spent(state)),
        "spend": words.spend(state.finished, state.usage),
    }


def _verdict(state: RunState, search: Search) -> tuple[str, str]:
    reading, stale = search.reading, search.epoch.stale
    progress = f"no gain in {count(stale, 'attempt')}" if stale else "the last attempt was a gain"
    if search.polish:
        return "neutral", f"Polishing: the cohort was gathered on the best approaches on purpose; {progress}."
    if not search.attempts:
        return "neutral", "Waiting for the first attempts."
    if reading is None:
        if state.config.cohort.size < 3:
            return "neutral", f"A cohort of {state.config.cohort.size} is too small to measure; {progress}."
        return "neutral", "Waiting for enough lineages to have an artifact before the next reading."
    rut, number = max(reading.counts.items(), key=lambda item: item[1])
    same = f"{number:,} of {reading.n:,} lineages are doing the same thing ({rut})"
    if not concentrated(search, state.config):
        spread = f"{reading.n:,} lineages are on {count(len(reading.counts), 'approach', 'approaches')}"
        is_planned = (reading.concentration or 0) > state.config.controller.concentration
        return (
            ("neutral", f"{same}, as planned; {progress}.")
            if is_planned
            else ("good", f"Exploring: {spread}; {progress}.")
        )
    if reading.doubtful:
        return "warn", f"Unsure: it looks as if {same}, but most pairs are close calls; {progress}."
    if stalled(search, state.config):
        return "bad", f"Collapsed: {same}; {progress}."
    return "warn", f"Converging: {same}; {progress}."

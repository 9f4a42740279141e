"""What a run is likely to cost, before any call is made."""

import sys
from collections.abc import Sequence

from unrut.cohort.brief import Brief, Exhibit
from unrut.core.records import Position, Usage
from unrut.core.text import count
from unrut.dashboard import words
from unrut.models.client import Client
from unrut.orchestrator.budget import calls_to_score
from unrut.orchestrator.charter import Charter

_USUAL_REPLY = 1_500
_BYTES_PER_TOKEN = 4
_ATTEMPTS_WITHOUT_A_BOUND = 100


def likely_cost(charters: Sequence[Charter], client: Client) -> str:
    """Of these runs together, as a sentence."""
    if any(charter.config.actor.kind == "command" for charter in charters):
        return "Unknown: a command agent pays for its own calls."
    forecasts = [_forecast(charter, client) for charter in charters]
    attempts, usage = sum(made for made, _ in forecasts), sum((spent for _, spent in forecasts), Usage())
    is_open_ended = any(charter.config.budget.limits.keys() == {"minutes"} for charter in charters)
    dollars = "an unknown price" if usage.usd is None else words.dollars(usage.usd)
    return (
        f"Roughly {count(usage.calls, 'call')}, {round(usage.tokens, -3):,} tokens and {dollars} "
        f"for {count(attempts, 'attempt')}, if a reply takes {usage.output_tokens // usage.calls:,} tokens."
    ) + " Only time limits the attempts, so there may be many more." * is_open_ended


def _forecast(charter: Charter, client: Client) -> tuple[int, Usage]:
    """A run's attempts and their cost, from the first prompt's size and a guess at a reply's."""
    config, task = charter.config, charter.task
    start = Exhibit(artifact=task.initial, status="ok", score=0, feedback="") if task.initial else None
    brief = Brief(position=Position(epoch=0, lineage="L1", attempt=1), task=task, best=start)
    actor = config.model_for("actor")
    reply = min(actor.max_tokens or _USUAL_REPLY, _USUAL_REPLY)
    first = sum(len(it.content.encode()) for it in charter.pack.prompts.messages("actor", brief)) // _BYTES_PER_TOKEN
    prompt = first + reply * (config.cohort.attempts > 1)  # A later one also holds the last failure.
    calls = calls_to_score(config) + bool(config.cohort.memory or config.controller.questions)
    price = client.price(actor)
    usd = calls * (prompt * price.input + reply * price.output) / 1e6 if price else 0
    each = {"attempts": 1, "calls": calls, "tokens": calls * (prompt + reply), "usd": usd}
    fits = (limit / each[unit] for unit, limit in config.budget.limits.items() if each.get(unit))
    attempts = max(1, int(min(fits, default=_ATTEMPTS_WITHOUT_A_BOUND)))
    total = min(round(attempts * calls), config.budget.calls or sys.maxsize)
    usage = Usage(
        calls=total, input_tokens=total * prompt, output_tokens=total * reply, usd=attempts * usd if price else None
    )
    return attempts, usage

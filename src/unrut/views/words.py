"""Figures in words, for every view."""

import re
from collections.abc import Mapping

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from unrut.core.records import Usage
from unrut.core.text import count

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Without the control characters by which a model's text could drive a terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def one_line(text: str, width: int | None = None) -> str:
    """Inert, on one line, and at most `width` columns wide."""
    line = "".join(it if it.isprintable() else "\N{REPLACEMENT CHARACTER}" for it in " ".join(text.split()))
    return line if width is None or cell_len(line) <= width else set_cell_size(line, width - 3).rstrip() + "..."


def chip(label: str, color: str) -> Text:
    """A category's label behind its colour."""
    return Text.assemble(("\N{BLACK SQUARE} ", color), inert(label))


def dollars(usd: float | None) -> str:
    if usd is None:
        return "cost unknown"
    return f"${usd:,.2f}" if round(usd, 3) >= 0.1 or not usd else f"${usd:.2g}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def gap(holdout: float, searched: float) -> str:
    if holdout == searched:
        return "the same as in the search"
    return f"{abs(holdout - searched):.3g} {'higher' if holdout > searched else 'lower'} than in the search"


def usage(used: Usage) -> str:
    tokens = count(used.tokens, "token") + (" (partly estimated)" if used.estimated else "")
    return f"{count(used.calls, 'call')}, {tokens}, {dollars(used.usd)}"


def spend(attempts: int, used: Usage) -> str:
    """What stands beside every score."""
    return f"{count(attempts, 'attempt')}, {usage(used)}"


def remedies(decisions: Mapping[str, int]) -> list[str]:
    """From the number of decisions of each kind: `2 reassignments`, `1 restart`."""
    nouns = {"reassign": "reassignment", "restart": "restart", "reveal": "reveal", "replan": "new plan"}
    return [count(decisions[kind], noun) for kind, noun in nouns.items() if decisions.get(kind)]

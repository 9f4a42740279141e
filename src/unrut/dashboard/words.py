"""Figures in words, for every view."""

import re

from rich.text import Text

from unrut.core.records import Usage
from unrut.core.text import count

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Without the control characters by which a model's text could drive a terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def chip(label: str, color: str) -> Text:
    """A category's label behind its colour."""
    return Text.assemble(("\N{BLACK SQUARE} ", color), inert(label))


def score(value: float | None) -> str:
    return "none" if value is None else f"{value:.6g}"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "cost unknown"
    return f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.2g}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def spend(attempts: int, usage: Usage) -> str:
    """What stands beside every score."""
    tokens = count(usage.tokens, "token") + (" (partly estimated)" if usage.estimated else "")
    return f"{count(attempts, 'attempt')}, {count(usage.calls, 'call')}, {tokens}, {dollars(usage.usd)}"

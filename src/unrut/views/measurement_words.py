"""A measured group in words, for the terminal and the picture."""

from string import ascii_uppercase

from rich.text import Text

from unrut.core.scores import score_text
from unrut.core.text import count
from unrut.metrics.measure.measurement import GroupMeasurement, History
from unrut.views import words


def one_line(name: object, limit: int) -> str:
    """A user's name for something, fit for a cell or a legend."""
    text = words.inert(" ".join(str(name).split()))
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def title(group: GroupMeasurement) -> str:
    return "all" if group.group is None else one_line(group.group, 40)


def verdict(group: GroupMeasurement) -> str:
    if not group.enough_evidence:
        return "too few"
    if group.collapsed:
        return "collapsed, confirmed" if group.confirmed else "collapsed, unsure"
    return "varied, unsure" if group.doubtful else "varied"


def concentration(group: GroupMeasurement) -> str:
    """`0.62 (0.40-0.80)`, with no range if no pair is unsure."""
    if group.concentration is None:
        return ""
    low, high = (f"{it or 0:.2f}" for it in (group.concentration_low, group.concentration_high))
    return f"{group.concentration:.2f}" + ("" if low == high else f" ({low}-{high})")


def marks_of(group: GroupMeasurement) -> dict[str, Text]:
    """A letter for each category, so that the views can be read without colour."""
    letters = iter(ascii_uppercase)
    return {name: Text(next(letters, "+"), color) for name, color in group.colors.items()}


def rut(group: GroupMeasurement) -> str:
    name, size = next(iter(group.counts.items()))
    if size == 1:
        return "No two programs took the same approach."
    return f'{group.top_share:.0%} of the run went into one rut, "{one_line(name, 60)}".'


def gain(group: GroupMeasurement, history: History) -> str:
    if history.after_last_gain is None:
        return ""
    if not history.gains:
        return "No program gained on the starting one."
    last = history.gains[-1]
    after, item = count(history.after_last_gain, "program"), one_line(group.items[last], 40)
    return f"{after} came after the last gain, to {score_text(history.scores[last])} at {item}."

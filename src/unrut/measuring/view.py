"""A measurement in the terminal: a row for each group, and for a few groups their categories and similarities."""

from collections.abc import Iterator
from string import ascii_uppercase

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from unrut.core.text import count
from unrut.dashboard import words
from unrut.measuring.measurement import Accuracy, GroupMeasurement, Measurement

_GROUPS_IN_DETAIL = 3
_CATEGORIES_LISTED = 12
_MEMBERS_LISTED = 4
_GRID_ITEMS = 14
_BAR_WIDTH = 16
_VISIBLE_GAIN = 0.005


def report(measurement: Measurement) -> RenderableType:
    groups = measurement.groups
    parts: list[RenderableType] = [_overview(groups)]
    if len(groups) <= _GROUPS_IN_DETAIL:
        parts += [part for group in groups if group.n for part in _detail(group, titled=len(groups) > 1)]
    if len(groups) > 1:
        parts.append(Text(f"{sum(it.collapsed for it in groups):,} of {len(groups):,} groups collapsed.", "bold"))
    parts += [Text(line) for accuracy in measurement.accuracy for line in _agreement(accuracy)]
    parts += [Text(words.inert(note), "yellow") for note in measurement.notes]
    return Group(*parts)


def one_line(name: object, limit: int) -> str:
    """A user's name for something, fit for a cell or a legend."""
    text = words.inert(" ".join(str(name).split()))
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def title(group: GroupMeasurement) -> str:
    return "all" if group.group is None else one_line(group.group, 40)


def verdict(group: GroupMeasurement) -> str:
    if not group.enough_evidence:
        return "too few"
    return ("collapsed" if group.collapsed else "varied") + (", unsure" if group.doubtful else "")


def _overview(groups: list[GroupMeasurement]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Group", overflow="fold")
    for heading in ("Items", "Concentration", "Approaches"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Verdict", no_wrap=True)
    table.add_column("Categories", no_wrap=True)
    for group in groups:
        table.add_row(
            Text(title(group)),
            f"{group.n:,}",
            "" if group.concentration is None else f"{group.concentration:.2f}",
            f"{group.effective_approaches:.1f}",
            Text(verdict(group), "bold red" if group.collapsed else ""),
            _bar(group),
        )
    return table


def _marks(group: GroupMeasurement) -> dict[str, Text]:
    """A letter for each category, so that the views can be read without colour."""
    letters = iter(ascii_uppercase)
    return {name: Text(next(letters, "+"), color) for name, color in group.colors.items()}


def _bar(group: GroupMeasurement) -> Text:
    """A letter for each item, or for evenly spaced ones in a large group."""
    marks = _marks(group)
    items = [marks[name] for name, size in group.counts.items() for _ in range(size)]
    width = min(group.n, _BAR_WIDTH)
    return Text().join(items[place * group.n // width] for place in range(width))


def _detail(group: GroupMeasurement, *, titled: bool) -> Iterator[RenderableType]:
    if titled:
        yield Text(title(group), "bold")
    yield _categories(group)
    if 2 <= group.n <= _GRID_ITEMS:
        yield Text(f"Similarity in percent. One approach starts at {100 * group.cut:.0f}.", "dim")
        yield _grid(group)
        yield Text()


def _categories(group: GroupMeasurement) -> Table:
    hidden = len(group.counts) - _CATEGORIES_LISTED
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption=f"and {hidden:,} more" if hidden > 0 else None)
    table.add_column("Category")
    table.add_column("Items", justify="right")
    table.add_column("Members", overflow="fold")
    marks = _marks(group)
    for name, rows in list(group.members.items())[:_CATEGORIES_LISTED]:
        members = [one_line(group.items[row], 40) for row in rows[:_MEMBERS_LISTED]]
        more = ", ..." if len(rows) > _MEMBERS_LISTED else ""
        label = Text.assemble(marks[name], " ", one_line(name, 50))
        table.add_row(label, f"{len(rows):,}", Text(", ".join(members) + more))
    return table


def _grid(group: GroupMeasurement) -> Text:
    """Ordered by category, so that each one is a block on the diagonal."""
    marks = _marks(group)
    order = [(row, name) for name, rows in group.members.items() for row in rows]
    names = {row: Text(one_line(group.items[row], 18)) for row, _ in order}
    width = max(name.cell_len for name in names.values())
    lines = [Text.assemble(" " * (width + 3), *(Text.assemble("   ", marks[name]) for _, name in order))]
    for row, name in order:
        names[row].align("left", width)
        line = Text.assemble(" ", names[row], " ", marks[name])
        for column, other in order:
            style = f"reverse {group.colors[name]}" if other == name else "dim"
            line.append(f"{round(100 * group.similarity[row][column]):>4}", style)
        lines.append(line)
    return Text("\n").join(lines)


def _agreement(it: Accuracy) -> Iterator[str]:
    auc = "" if it.pair_auc is None else f"pair AUC {it.pair_auc:.2f}, "
    basis = f"{count(it.pairs, 'pair')} of {it.kind} in {count(it.groups, 'group')}"
    yield f"Against your labels ({basis}): {auc}ARI {it.ari:.2f} at the cut of {it.cut:g}."
    if it.suggested_ari is None:
        yield "To suggest a cut takes some pairs with the same label and some with different ones."
        return
    if it.suggested_ari < it.ari + _VISIBLE_GAIN:
        yield "No other instrument.cut fits them better."
        return
    best = f"The best cut for them is instrument.cut={it.suggested_cut:g}, with ARI {it.suggested_ari:.2f}"
    if it.cross_validated_ari is None:
        yield f"{best}. There are too few groups to check that it carries over."
    else:
        advice = "" if it.cross_validated_ari > it.ari + _VISIBLE_GAIN else " That is no gain: keep the cut in use."
        yield f"{best}, or {it.cross_validated_ari:.2f} cross-validated.{advice}"

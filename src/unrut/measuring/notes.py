"""Says what was guessed about the input, and what in it looks like a slip."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from unrut.core.text import count
from unrut.measuring.items import Item, Name
from unrut.measuring.measurement import GroupMeasurement
from unrut.metrics.prose import READ_WHOLE


def how_read(groups: Sequence[GroupMeasurement]) -> str:
    ways = Counter("text" if it.kind == "text" else f"{it.language} code" for it in groups if it.n)
    listed = (f"{way} ({count(n, 'group')})" if len(ways) > 1 else way for way, n in ways.items())
    return f"Read as {', '.join(listed)}."


def oddities(groups: Sequence[Sequence[Item]]) -> Iterator[str]:
    """The first case of each sort."""
    if empty := [item for items in groups for item in items if not item.text.strip()]:
        yield f"{count(len(empty), 'empty item')} did not count, starting with {empty[0].name}."
    if long := [item for items in groups for item in items if len(item.text) > READ_WHOLE]:
        yield (
            f"{count(len(long), 'item is', 'items are')} long, starting with {long[0].name}. Code is read whole, and "
            f"prose of over {READ_WHOLE:,} letters by a sample from all over it."
        )
    prompted = ([item for item in items if item.prompt] for items in groups)
    if stray := next((item for items in prompted for item in items if item.prompt != items[0].prompt), None):
        yield (
            f"The prompt of {stray.name} is not the first of its group, which is the one used. "
            'Give outputs for different tasks a different "group".'
        )
    if pair := _look_alike(items[0].group for items in groups):
        yield f"The groups {pair} are spelt almost alike, and were kept apart."
    if pair := next(filter(None, (_look_alike(item.label for item in items) for items in groups)), None):
        yield f"The labels {pair} are spelt almost alike, and were kept apart."


def _look_alike(names: Iterable[Name | None]) -> str | None:
    seen: dict[str, Name] = {}
    for name in names:
        if name is not None:
            first = seen.setdefault(unicodedata.normalize("NFKC", str(name)).casefold().rstrip("."), name)
            if first != name:
                return f"{first!r} and {name!r}"
    return None

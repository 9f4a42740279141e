"""The user's documents, read on the driver."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from unrut.core.errors import ConfigError
from unrut.core.records import Artifact
from unrut.core.text import read_text

MOST_DOCUMENTS = 10_000
MOST_BYTES = 32_000_000


def read_documents(places: Sequence[Path]) -> Artifact:
    """Texts by title: a file's path within the folder that was named, without its suffix."""
    titles = dict(islice((found for place in places for found in _titled_files(place)), MOST_DOCUMENTS + 1))
    if len(titles) > MOST_DOCUMENTS or sum(path.stat().st_size for path in titles) > MOST_BYTES:
        raise ConfigError(
            f"actor.documents: beyond the limit of {MOST_DOCUMENTS:,} files and {MOST_BYTES / 1e6:g} MB. "
            "Search a larger collection through actor.functions or actor.mcp."
        )
    documents, uses = {}, Counter[str]()
    for path, title in titles.items():
        uses[title] += 1
        try:
            documents[title if uses[title] == 1 else f"{title} ({uses[title]})"] = read_text(path, limit=MOST_BYTES)
        except ConfigError as error:
            raise ConfigError(f"actor.documents: {error}") from None
    return documents


def _titled_files(place: Path) -> Iterator[tuple[Path, str]]:
    if place.is_file():
        yield place, place.stem
        return
    if not place.is_dir():
        raise ConfigError(f"actor.documents: there is no file or folder {place}.")
    is_empty = True
    for folder, folders, names in os.walk(place):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if path.is_file():
                is_empty = False
                yield path, path.relative_to(place).with_suffix("").as_posix()
    if is_empty:
        raise ConfigError(f"actor.documents: {place} holds no files.")

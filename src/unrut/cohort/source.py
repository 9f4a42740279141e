"""What a brief shows of a repository: its editable files, or a map and the most relevant where they are too many."""

from collections import Counter
from functools import cached_property
from pathlib import PurePosixPath

from unrut.cohort.brief import Brief, Source
from unrut.cohort.tools.documents import Index, rank
from unrut.core.patch import patch_in
from unrut.core.records import Artifact
from unrut.core.text import count
from unrut.models.parsing.names import FileNames
from unrut.repository.store import Store
from unrut.repository.version import NOT_TEXT

MOST_BYTES_SHOWN = 120_000

_LARGEST_FILE = 400_000
"""Up to this size, the most relevant file and the first other one that is named are shown even if there is no room."""
_LONGEST_MAP = 150
_BYTES_INDEXED = 4_000_000
_RANKED = 500


class SourcePicker:
    def __init__(self, store: Store) -> None:
        self._store = store

    def pick(self, brief: Brief, artifact: Artifact | None) -> Source:
        """The files as `artifact` leaves them: those it changes, then those named, then those with like words."""
        version = self._store.version(patch_in(artifact))
        sizes = {path: version.size(path) for path in version if path in version.editable}
        interests = _interests(brief)
        named = [path for path in FileNames(version).files_in(interests) if path in sizes]
        alike = [passage.title for passage in rank(interests, [self._index], _RANKED)]
        ordered = [path for path in dict.fromkeys((*version.changes, *named, *alike, *sizes)) if path in sizes]
        needed = {*ordered[:1], *next(([it] for it in named if it not in version.changes), ())}
        room, files = MOST_BYTES_SHOWN, dict[str, str]()
        for path in ordered:
            if sizes[path] <= (_LARGEST_FILE if path in needed else room) and (text := version[path]) != NOT_TEXT:
                files[path], room = text, max(0, room - sizes[path])
        return Source(files=files, editable=len(sizes), map=_map(sizes))

    @cached_property
    def _index(self) -> Index:
        base = self._store.base
        paths = sorted(path for path in base.editable if base.size(path) <= _LARGEST_FILE)
        return Index({path: base[path][: _BYTES_INDEXED // len(paths)] for path in paths})


def _interests(brief: Brief) -> str:
    """All in a brief that may point to a file, the most recent first."""
    feedback = [it.feedback for it in (brief.attempt, brief.last, brief.best) if it]
    intent = [brief.intent.brief] if brief.intent else []
    own = (*reversed(brief.reflections), *reversed(brief.memory.log))
    return "\n".join([*own[:1], *intent, brief.task.prompt, *feedback, *own[1:]])


def _map(sizes: dict[str, int]) -> str:
    """A line for each file, or else for each folder, as deep as fits."""
    if len(sizes) <= _LONGEST_MAP:
        return "\n".join(f"{path} ({size / 1000:.1f} KB)" for path, size in sizes.items())
    parents = [PurePosixPath(path).parent.parts for path in sizes]
    depths = range(max(1, *map(len, parents)), 0, -1)
    levels = (Counter("/".join(parts[:depth]) or "." for parts in parents) for depth in depths)
    folders = next((it for it in levels if len(it) <= _LONGEST_MAP), None) or Counter({".": len(sizes)})
    return "\n".join(f"{folder}/ ({count(number, 'file')})" for folder, number in folders.items())

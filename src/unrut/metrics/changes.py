"""What is an artifact's own: how much of it an edit changes, and what the referee is shown of it."""

import re
from collections import Counter
from functools import lru_cache

from unrut.core.patch import own_code, patch_in, readable
from unrut.core.records import Artifact
from unrut.core.syntax import MOST_READ, language_for, without_remarks
from unrut.core.task import Task
from unrut.core.text import clip, within
from unrut.models.parsing.blocks import editable_part

SMALL_EDIT = 0.1
"""The change from its parent up to which an artifact takes its parent's approach."""
LONGEST_DRIFT = 0.25
"""The change that small edits may add up to before the result is looked at afresh."""
LONGEST_SHOWN = 24_000

_TOKEN = re.compile(r"\w+|\S")
_COMMENT_LINE = re.compile(r"^[ \t]*+(?:# |//).*", re.MULTILINE)
_COMMENT_IN_A_DIFF = re.compile(r"^[-+ ][ \t]*+(?:# |//).*\n?", re.MULTILINE)
NOT_CODE = ("text", "actions")
# So that a tweak to a tweak of a long starting program is not taken for a rewrite.
_LEAST_OWN_SHARE = 0.25

_Phrases = Counter[tuple[str, str, str]]


class Changes:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._start = Counter[tuple[str, str, str]]()
        self._start = self._phrases(tuple((task.initial or {}).items()))[0]
        self._cached_phrases = lru_cache(maxsize=64)(self._phrases)
        # A question that the budget cannot afford yet is made again at each reading.
        self._cached_stripped = lru_cache(maxsize=64)(self._stripped)

    def between(self, first: Artifact, second: Artifact) -> float:
        """The share of their own runs of three tokens in which two artifacts differ."""
        if self._task.repo:
            first, second = own_code(patch_in(first)), own_code(patch_in(second))
        (one, size), (other, other_size) = (self._cached_phrases(tuple(it.items())) for it in (first, second))
        own = max(one.total(), other.total())
        changed = max(own - (one & other).total(), abs(size - other_size))
        return changed / max(own, _LEAST_OWN_SHARE * max(size, other_size), 1)

    def shown(self, artifact: Artifact) -> str:
        """The files that it changed, or their editable blocks, without the comments in which an author makes claims."""
        if self._task.repo:
            return clip(_COMMENT_IN_A_DIFF.sub("", readable(patch_in(artifact))), LONGEST_SHOWN)
        start = self._task.initial or {}
        files = {path: text for path, text in artifact.items() if text != start.get(path)} or artifact
        editable = {path: editable_part(text) for path, text in files.items()}
        room = within(editable, 2 * LONGEST_SHOWN)
        texts = {path: self._cached_stripped(clip(text, len(room[path])), path) for path, text in editable.items()}
        parts = (f"--- {path}\n{text}" if len(texts) > 1 else text for path, text in texts.items())
        return clip("\n".join(parts), LONGEST_SHOWN)

    def _phrases(self, files: tuple[tuple[str, str], ...]) -> tuple[_Phrases, int]:
        """Those that the starting program lacks, and how many there are in all."""
        text = "\n".join(within({path: editable_part(text) for path, text in files}, MOST_READ).values())
        tokens = ["", "", *_TOKEN.findall(text if self._task.language in NOT_CODE else _COMMENT_LINE.sub("", text))]
        phrases = Counter(zip(tokens, tokens[1:], tokens[2:], strict=False))
        return phrases - self._start, phrases.total()

    def _stripped(self, text: str, path: str) -> str:
        language = language_for(path, self._task.language)
        if language in NOT_CODE or (code := without_remarks(text, language)) is None:
            return text.strip()
        return "\n".join(line.rstrip() for line in code.splitlines() if line.strip())

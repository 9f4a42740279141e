"""Recognises an artifact that was seen before, apart from comments, docstrings, layout and local names.

A false match would deny a new artifact its evaluation, while a miss costs only one evaluation. So wherever there is
doubt, a difference counts.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence

from unrut.cohort.duplicates import grammars, python
from unrut.core.languages import canonical
from unrut.core.patch import file_changes
from unrut.core.records import Artifact
from unrut.core.syntax import MOST_CHECKED, language_for
from unrut.core.text import unix_lines, whole_within

_REFLECTION = re.compile(r"\b(eval|exec|locals|vars)\s*\(")


def fingerprint(artifact: Artifact, language: str, *, exact: bool = False) -> str:
    """A digest that is equal for duplicates. Literals, top-level names, members and library calls count as changes.

    If it is `exact`, so does everything else. In a file that is too long to be parsed, comments and names count too.
    """
    checked = whole_within(artifact, MOST_CHECKED)
    languages = {path: language_for(path, canonical(language)) for path in checked}
    files = [
        (path, [text] if exact else _essence(unix_lines(text), languages.get(path, "")))
        for path, text in sorted(artifact.items())
    ]
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()


def fingerprint_of_patch(patch: str, before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """The same for a change to a repository. A file whose comments alone have changed counts as unchanged."""
    parts: list[object] = []
    changes = file_changes(patch)
    edited = [it.path for it in changes if it.only_edits_lines and it.path in after and "\0" not in after[it.path]]
    checked = whole_within({path: max(before[path], after[path], key=len) for path in edited}, MOST_CHECKED)
    for change in changes:
        if change.path not in checked:
            parts.append(change)
            continue
        old, new = (_essence(files[change.path], language_for(change.path, "")) for files in (before, after))
        parts += [(change.path, new)] * (new != old)
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _essence(text: str, language: str) -> Sequence[object]:
    renames = not _REFLECTION.search(text)
    if tokens := python.tokens(text, renames) if language == "python" else grammars.tokens(text, language, renames):
        return tokens
    if language == "text":
        return re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in text.strip().split("\n")))
    return "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")

"""Which file a fence or an edit is for. The rule is the same for a task of several files and for a repository."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from unrut.core.languages import language_of
from unrut.core.records import Artifact
from unrut.models.parsing.markup import SEARCH, Fence, Unapplied
from unrut.models.parsing.programs import defined_in, may_be, tag_of

_PREFIX = re.compile(r"^[#*\s>-]*+(\d+\. )?(((new |updated )?file(name)?|path)[:*\s]+)?", re.I)
_WORD = re.compile(r"[\w./+-]+")
_WORD_OF_AN_INFO = re.compile(r"""[^\s`*"'=,{}]+""")
_NEW_PATH = re.compile(r"[\w./+~:-]*\.(\w+)")
_LANGUAGE_AND_COLON = re.compile(r"^[\w+#]{2,}:")
_FENCE_OPENING = re.compile(r"^\s*+`{3,}(\w+(\s+|:|$))?")
_COMMENT = re.compile(r"(#|//|--) ?(.*)")
_DATA_SUFFIXES = frozenset({"cfg", "conf", "csv", "dat", "ini", "json", "jsonl", "toml", "tsv", "xml", "yaml", "yml"})
_LONGEST_CAPTION = 500


class Named(NamedTuple):
    path: str
    body: str
    is_labelled: bool
    """Otherwise a sentence introduces the fence."""


class FileNames:
    """A file is named by its path, or by an end of its path that no other file has."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self._by_name = defaultdict(list)
        for path in files:
            self._by_name[path.rpartition("/")[2]].append(path)
        self._suffixes = _DATA_SUFFIXES | {name.rpartition(".")[2] for name in self._by_name}

    def files_in(self, text: str) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._file, dict.fromkeys(_words(text))))))

    def above_an_edit(self, caption: str) -> str | None:
        lines = (_FENCE_OPENING.sub("", line) for line in reversed(caption.split("\n")))
        return next(filter(None, map(self._label, lines)), None)

    def of_fence(self, fence: Fence) -> Named | None:
        """A label stands in the info string, on the line above, or in a comment on the first line."""
        words = _WORD_OF_AN_INFO.findall(_LANGUAGE_AND_COLON.sub("", fence.info[:_LONGEST_CAPTION]))
        places = (*(word for word in words if "." in word or word in self._files), fence.caption)
        if label := next(filter(None, (self._label(it, tag_of(fence)) for it in places)), None):
            return Named(label, fence.body, is_labelled=True)
        first, _, rest = fence.body.partition("\n")
        if (comment := _COMMENT.fullmatch(first)) and not first.startswith("#!") and (label := self._label(comment[2])):
            return Named(label, rest, is_labelled=True)
        introduces = fence.caption.startswith(("#", "*", "`")) or fence.caption.rstrip("*").endswith(":")
        subject = self._subject(fence.caption) if introduces else None
        return Named(subject, fence.body, is_labelled=False) if subject else None

    def _fitting(self, name: str) -> list[str]:
        if (path := name.removeprefix("./")) in self._files:
            return [path]
        return [it for it in self._by_name.get(path.rpartition("/")[2], ()) if it.endswith(f"/{path}")]

    def _file(self, name: str) -> str | None:
        return fitting[0] if len(fitting := self._fitting(name)) == 1 else None

    def _label(self, line: str, tag: str = "") -> str | None:
        """The file, old or new, that a line names and says nothing else about."""
        name = _PREFIX.sub("", line[:_LONGEST_CAPTION]).strip("`*: ").replace("\\", "/").rstrip(".")
        if len(fitting := self._fitting(name)) == 1:
            return fitting[0]
        # `np.array` has a dot too.
        new = _NEW_PATH.fullmatch(name)
        if not new or not ("/" in name or language_of(name) or new[1] == tag or new[1] in self._suffixes):
            return None
        if fitting and not name.startswith("./"):
            raise Unapplied(
                f"{name} may mean {fitting[0]} or {fitting[1]}. Give the whole path, or ./{name} to add it."
            )
        return name.removeprefix("./")

    def _subject(self, sentence: str) -> str | None:
        """The one file, old or new, that a sentence mentions."""
        words = _words(sentence[:_LONGEST_CAPTION].replace("\\", "/"))
        paths = {self._file(it) or (it if "/" in it and language_of(it) else None) for it in words} - {None}
        return paths.pop() if len(paths) == 1 else None


def holds_a_file(fence: Fence, path: str) -> bool:
    """Not a diff of it, a shell line that runs it, or its output."""
    return tag_of(fence) not in ("diff", "patch") and may_be(fence, language_of(path) or tag_of(fence))


def given_whole(fences: Sequence[Fence], files: Mapping[str, str], edited: Artifact, names: FileNames) -> Artifact:
    """The files in the named fences of a reply that may also have `edited` some."""
    latest: dict[str, Named] = {}
    spaced = cache(lambda path: " ".join(files.get(path, "").split()))
    for fence in (it for it in fences if not any(map(SEARCH.match, it.lines))):
        if (named := names.of_fence(fence)) and (not named.body or holds_a_file(fence, named.path)):
            # A fence may only illustrate: a file that is edited, or lines as they stand in another.
            old = spaced(named.path) if edited or not named.is_labelled else ""
            if named.path not in edited and not (old and " ".join(named.body.split()) in old):
                latest[named.path] = named
    for path, body, is_labelled in latest.values():
        if not is_labelled and _is_a_part(body, files.get(path, "")):
            raise Unapplied(f"The code for {path} seems to be only a part of it. Give an edit, or the whole file.")
    return {path: body and f"{body}\n" for path, body, _ in latest.values()}


def _is_a_part(body: str, old: str) -> bool:
    defined = defined_in(old)
    return 2 * body.count("\n") + 2 < old.count("\n") or 2 * len(defined - defined_in(body)) > len(defined)


def _words(text: str) -> list[str]:
    return [word.rstrip(".") for word in _WORD.findall(text)]

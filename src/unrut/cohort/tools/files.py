"""Reading, writing, editing and listing a workspace. It is a map of paths to texts, or a patch against a repository."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from unrut.cohort.tools.protocol import Situation, Tool, text_spec
from unrut.core.patch import PATCH, patch_in
from unrut.core.paths import BadPath, clashes, is_plain
from unrut.core.records import Artifact, Observation, ToolSpec
from unrut.core.text import clip, count
from unrut.evaluation.snapshot import ARCHIVE, EXECUTABLES, MOST_ENTRIES, is_text
from unrut.models.parsing.edits import Edit, apply_edits
from unrut.models.parsing.markup import Unapplied
from unrut.repository.store import BadChange, Store

_READ = ToolSpec(
    name="read_file",
    description="Read a file. A long one comes in pages: give the `line` to start from.",
    parameters={
        "type": "object",
        "properties": {"path": {"type": "string"}, "line": {"type": "integer", "minimum": 1}},
        "required": ["path"],
        "additionalProperties": False,
    },
)
_WRITE = text_spec("write_file", "Create a file, or replace all of it.", "path", "content")
_EDIT = text_spec("edit_file", "In a file, replace `old`, which must match one place, by `new`.", "path", "old", "new")
_LIST = text_spec("list_files", "List your files, or those within a `folder`.", optional="folder")

_RESERVED = (ARCHIVE, EXECUTABLES)
_PAGE = 6_000
_MOST_LISTED = 200


class _Refusal(Exception):
    """Why nothing was done, in words for the model."""


def file_tools(megabytes: float, store: Store | None = None) -> list[Tool]:
    def tool(spec: ToolSpec, act: Callable[..., Observation]) -> Tool:
        async def use(arguments: dict[str, Any], situation: Situation) -> Observation:
            try:
                return act(_Files(situation, megabytes, store), **arguments)
            except (_Refusal, BadPath, BadChange) as refusal:
                return Observation(text=str(refusal))

        return Tool(spec, use)

    return [tool(_READ, _Files.read), tool(_WRITE, _Files.write), tool(_EDIT, _Files.edit), tool(_LIST, _Files.listing)]


class _Files:
    def __init__(self, situation: Situation, megabytes: float, store: Store | None) -> None:
        self._workspace = situation.workspace
        self._store = store
        self._own: Mapping[str, str] = store.version(patch_in(self._workspace)) if store else self._workspace
        self._visible = ChainMap(situation.archive, self._own)  # type: ignore[arg-type]  # Nothing is set through it.
        self._megabytes = megabytes

    def read(self, path: str, line: float = 1) -> Observation:
        lines, start = self._text(path).splitlines(keepends=True), int(line) - 1
        if start >= len(lines):
            return Observation(text=f"{path} has {count(len(lines), 'line')}.")
        end, size = start + 1, len(lines[start])
        while end < len(lines) and (size := size + len(lines[end])) <= _PAGE:
            end += 1
        more = f"[Lines {start + 1} to {end} of {len(lines)}. Go on from line {end + 1}.]" if end < len(lines) else ""
        return Observation(text=clip("".join(lines[start:end]), _PAGE) + more)

    def write(self, path: str, content: str) -> Observation:
        path = _plain(path)
        if (top := path.partition("/")[0]) in _RESERVED:
            raise _Refusal(f"{top} is read-only. Write a copy elsewhere.")
        if path == "." or clashes(path, self._own):
            raise _Refusal(f"{path} cannot be written: it is a folder, or leads through a file.")
        if "\0" in content:
            raise _Refusal("Not written: a workspace holds text, and this has a null byte.")
        changes = self._patched(self._store, path, content) if self._store else {path: content}
        after = self._workspace | changes
        if len(after) > MOST_ENTRIES or sum(len(text.encode()) for text in after.values()) > self._megabytes * 1e6:
            raise _Refusal(
                f"Not written: the workspace may hold {MOST_ENTRIES:,} files and {self._megabytes:g} MB "
                "(actor.workspace_mb)."
            )
        return Observation(text=f"{path} now has {count(len(content.splitlines()), 'line')}.", changes={**changes})

    def edit(self, path: str, old: str, new: str) -> Observation:
        text = self._text(path)
        # A quotation that is too shallow matches within the indentation, where later lines would get the wrong depth.
        lead = text.partition(old or "\n")[0].rpartition("\n")[2]
        if text.count(old) == 1 and not (lead.isspace() and old.startswith((" ", "\t"))):
            return self.write(path, text.replace(old, new))
        if not old.strip():
            raise _Refusal("Nothing was changed: `old` is blank. Quote the lines to replace.")
        # The matcher forgives wrong indentation, and prefers whole lines to parts of them.
        edit = Edit(caption="", search=old, replacement=new and new.removesuffix("\n") + "\n")
        try:
            return self.write(path, apply_edits([edit], {path: text}, in_blocks=not self._store)[path])
        except Unapplied as error:
            raise _Refusal(str(error).replace("The SEARCH part of edit 1", "Nothing was changed: `old`")) from None

    def listing(self, folder: str = ".") -> Observation:
        within = _plain(folder)
        # The agent's own files come first, so that a large archive does not crowd them out.
        paths = sorted(self._visible, key=lambda path: (path not in self._own, path))
        paths = [path for path in paths if PurePosixPath(path).is_relative_to(within) and path not in _RESERVED]
        lines = [f"{path} ({_size(self._visible[path])})" for path in paths[:_MOST_LISTED]]
        if len(paths) > _MOST_LISTED:
            lines.append(f"[{len(paths) - _MOST_LISTED:,} more. List one folder.]")
        return Observation(text="\n".join(lines) or "There are no files.")

    def _patched(self, store: Store, path: str, content: str) -> Artifact:
        patch = store.with_texts(patch_in(self._workspace), {path: content})
        if fault := store.trespass(patch):
            raise _Refusal(f"Not written. {fault}")
        return {PATCH: patch}

    def _text(self, path: str) -> str:
        if (text := self._visible.get(_plain(path))) is None:
            raise _Refusal(f"There is no file {path}. {_LIST.name} shows what there is.")
        if not is_text(text):
            raise _Refusal(f"{path} is not a text file.")
        return text


def _size(content: str) -> str:
    return count(len(content.splitlines()), "line") if is_text(content) else "not a text file"


def _plain(given: str) -> str:
    """The path in its one spelling, if it stays in the workspace and any disk can hold it."""
    path = PurePosixPath(given).as_posix()
    if path != "." and not is_plain(path):
        raise BadPath(given)
    return path

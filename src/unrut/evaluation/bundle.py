"""An evaluator packed for travel to any node, with the files around it."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from unrut.core.config import EvaluatorConfig
from unrut.core.errors import ConfigError
from unrut.core.problem import Tests
from unrut.evaluation.cases import Cases
from unrut.evaluation.pickling import pickle_function

MOST_FILES = 1_000
MOST_BYTES = 64_000_000
MOST_ENTRIES = 10_000

_NAMED_IN_A_WARNING = 5
_CACHES = {"__pycache__"}
STUDY_MARKER = ".unrut-study"
# By these files one knows a virtual environment, a conda environment, a run's folder and a study's.
_MARKERS = ("pyvenv.cfg", "conda-meta", "journal.sqlite", "driver.lock", STUDY_MARKER)


@dataclass(frozen=True)
class Bundle:
    """All that a node needs to build an evaluator, beside its config. Paths are relative to the evaluator's folder."""

    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    executables: frozenset[str] = frozenset()
    entry: str | None = None
    """The file that defines `evaluate`."""
    function: bytes | None = field(default=None, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    warnings: tuple[str, ...] = ()
    cases: Cases | None = field(default=None, repr=False)
    """For `tests`. The hidden ones are never among `files`, where a candidate could read them."""
    candidate: tuple[str, ...] = ()
    """For `tests`: the candidate's files, the main one first."""

    @property
    def digests(self) -> dict[str, str]:
        """The SHA-256 of each file."""
        hidden = self.cases and self.cases.hidden
        files = self.files | ({hidden.name: hidden.source.encode()} if hidden else {})
        return {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}

    def unpack(self, folder: Path) -> None:
        for name, data in self.files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            if name in self.executables:
                path.chmod(0o755)


def gather(
    config: EvaluatorConfig, function: Callable[[str], object] | None = None, candidate: Sequence[str] = ()
) -> Bundle:
    """Pack the evaluator that `config` names, or `function`. This reads the driver's disk and environment."""
    if config.kind == "judge" and function is None:
        return Bundle()
    if function is None and not (config.file or config.command or config.kind == "tests"):
        raise ConfigError("There is no evaluator. Set evaluator.file or evaluator.command, or pass a function.")
    if function is not None and (config.file or config.command or config.kind != "python"):
        raise ConfigError("There are two evaluators: a function, and the one in the config. Give only one.")
    if config.file and not config.file.is_file():
        raise ConfigError(f"evaluator.file: there is no file {config.file}.")
    if unset := [name for name in config.env if name not in os.environ]:
        raise ConfigError(f"evaluator.env: not set in the environment: {', '.join(unset)}.")

    folder = config.folder or next((path.parent for path in (config.file, config.hidden) if path), None)
    bundle = _Packer(folder, without=config.hidden).pack(config) if folder else Bundle()
    if config.kind == "tests":
        public = Tests.read(config.file, bundle.entry) if config.file and bundle.entry else None
        hidden = Tests.read(config.hidden, config.hidden.name) if config.hidden else None
        bundle = replace(bundle, cases=Cases(public=public, hidden=hidden), candidate=tuple(candidate))
    return replace(
        bundle,
        function=None if function is None else pickle_function(function),
        env={name: os.environ[name] for name in config.env},
    )


def files_of(folder: Path) -> Bundle:
    """A folder's files, by the same rules as an evaluator's."""
    return _Packer(folder, without=None).pack(EvaluatorConfig())


def gather_rule(config: EvaluatorConfig, rule: Path) -> Bundle:
    """Pack a validation rule, which travels as a Python evaluator does and has the same grants."""
    if not rule.is_file():
        raise ConfigError(f"validation.rule: there is no file {rule}.")
    return gather(config.model_copy(update={"kind": "python", "file": rule, "command": None, "folder": None}))


class _Packer:
    """Takes the files of a folder, nearest first, for as long as they fit."""

    def __init__(self, folder: Path, without: Path | None) -> None:
        if not folder.is_dir():
            raise ConfigError(f"evaluator.folder: there is no folder {folder}.")
        self._files: dict[str, bytes] = {}
        self._executables: set[str] = set()
        self._folder = folder.resolve()
        self._without = without.resolve() if without else None
        self._room = MOST_BYTES
        self._left_out: list[str] = []
        self._entries_left = MOST_ENTRIES

    def pack(self, config: EvaluatorConfig) -> Bundle:
        """Take what the config names, and then the rest."""
        entry = self._take_entry(config.file) if config.file else None
        for word in config.command or ():
            path = Path(os.path.normpath(self._folder / word))
            with suppress(OSError):  # A word may be too long for a file's name.
                if path.is_file() and path.is_relative_to(self._folder) and self._belongs(path):
                    self._take(path)
        for path in self._walk():
            if path.resolve() != self._without:
                self._take(path)
        return Bundle(self._files, frozenset(self._executables), entry, warnings=tuple(self._warnings()))

    def _warnings(self) -> Iterator[str]:
        advice = "Give the evaluator a folder of its own, and grant large data with evaluator.read."
        if self._left_out:
            more = len(self._left_out) - _NAMED_IN_A_WARNING
            names = ", ".join(self._left_out[:_NAMED_IN_A_WARNING]) + (f" and {more:,} more" if more > 0 else "")
            yield (
                f"The evaluator will not see these files of {self._folder}, which are unreadable or beyond the limit "
                f"of {MOST_FILES:,} files and {MOST_BYTES / 1e6:g} MB: {names}. {advice}"
            )
        if self._entries_left <= 0:
            yield f"Only the nearest {MOST_ENTRIES:,} entries of {self._folder} were looked at. {advice}"

    def _take_entry(self, file: Path) -> str:
        path = file.parent.resolve() / file.name
        if not path.is_relative_to(self._folder):
            raise ConfigError(f"evaluator.file: {file} is not in evaluator.folder, {self._folder}.")
        name = self._take(path)
        if name not in self._files:
            raise ConfigError(f"evaluator.file: {file} cannot be read, or is larger than {MOST_BYTES / 1e6:g} MB.")
        return name

    def _take(self, path: Path) -> str:
        name = path.relative_to(self._folder).as_posix()
        if name in self._files:
            return name
        with suppress(OSError):
            status = path.stat()
            if len(self._files) < MOST_FILES and status.st_size <= self._room:
                self._files[name] = path.read_bytes()
                self._room -= status.st_size
                if status.st_mode & 0o100:
                    self._executables.add(name)
                return name
        self._left_out.append(name)
        return name

    def _walk(self) -> Iterator[Path]:
        folders = deque([self._folder])
        while folders and self._entries_left > 0 and len(self._files) < MOST_FILES:
            files = []
            for path in self._entries(folders.popleft()):
                with suppress(OSError, RuntimeError):  # The second is a loop of links.
                    if path.name.startswith(".") or (path.is_symlink() and not self._belongs(path)):
                        continue
                    if path.is_file():
                        files.append((path.suffix != ".py", path.stat().st_size, path))
                    elif path.is_dir() and not _set_apart(path) and not _leads_back(path):
                        folders.append(path)
            # Modules, then small files: one large download should not crowd them out.
            yield from (path for *_, path in sorted(files))
        self._left_out += [f"{folder.relative_to(self._folder)}/" for folder in folders]

    def _entries(self, folder: Path) -> list[Path]:
        try:
            with os.scandir(folder) as entries:
                names = sorted(entry.name for entry in islice(entries, self._entries_left))
        except OSError:
            return []
        self._entries_left -= len(names)
        return [folder / name for name in names]

    def _belongs(self, path: Path) -> bool:
        """Whether the place to which a path really leads is one that would be taken."""
        real = path.resolve()
        steps = [step for step in (real, *real.parents) if self._folder in step.parents]
        return bool(steps) and not any(step.name.startswith(".") or _set_apart(step) for step in steps)


def _set_apart(path: Path) -> bool:
    return path.name in _CACHES or any(os.path.lexists(path / marker) for marker in _MARKERS)


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and folder.resolve() in (parent.resolve() for parent in folder.parents)

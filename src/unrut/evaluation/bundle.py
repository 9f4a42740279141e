"""An evaluator packed for travel to any node: the files around it, or a pickled function."""

import ast
import hashlib
import os
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path, PurePosixPath
from types import ModuleType

import cloudpickle

from unrut.core.config import EvaluatorConfig
from unrut.core.config.task import TaskConfig
from unrut.core.errors import ConfigError
from unrut.core.paths import is_set_apart
from unrut.core.records import Artifact
from unrut.core.suite import Tests
from unrut.core.syntax import python_tree
from unrut.evaluation.protocol import Cases
from unrut.evaluation.references import Uses, uses_of
from unrut.repository.editable import editable_and_ignored

MOST_FILES = 1_000
MOST_BYTES = 64_000_000
MOST_ENTRIES = 10_000

_NAMED_IN_A_WARNING = 5
_SLOW_TO_IMPORT = ("numpy", "scipy", "pandas", "sklearn", "sympy", "torch")


@dataclass(frozen=True)
class Bundle:
    """All that a node needs to build an evaluator, beside its config. Paths are relative to the evaluator's folder."""

    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    executables: frozenset[str] = frozenset()
    entry: str | None = None
    """The file that defines `evaluate`."""
    programs: tuple[str, ...] = ()
    """The entry, or the files that the command names."""
    folder: Path | None = None
    """Where the files are from."""
    withheld: tuple[str, ...] = ()
    """The files of that folder that belong to the holdout."""
    function: bytes | None = field(default=None, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    left_out: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    cases: Cases | None = field(default=None, repr=False)
    """For `tests`. The hidden ones are never among `files`, where a candidate could read them."""
    candidate: tuple[str, ...] = ()
    """The candidate's files, the main one first."""
    imports: tuple[str, ...] = ()
    """Modules that a candidate is likely to need, and that are worth loading only once."""

    @property
    def digests(self) -> dict[str, str]:
        """The SHA-256 of each file."""
        hidden = self.cases and self.cases.hidden
        files = self.files | ({hidden.name: hidden.source.encode()} if hidden else {})
        return {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}

    @property
    def uses(self) -> Uses:
        """The files that its programs can be seen to use."""
        return uses_of(self.programs, self.files)

    def place_of(self, name: str) -> Path:
        return Path(self.folder or "", name).resolve()

    def apart_from(self, task: TaskConfig) -> "Bundle":
        """Without the code of the task's repository. An import would take this copy for the candidate's."""
        if not (task.repo and self.folder):
            return self
        if (repo := task.repo.resolve()) in self.folder.parents:
            editable, ignored = editable_and_ignored(repo, task.edit, self.folder)
            return self._without((editable | (ignored - self.uses.all)) - set(self.programs))
        if not repo.is_relative_to(self.folder):
            return self
        # It keeps a program at the top of the repository, and the whole folder of one that lies deeper.
        programs = (path for path in map(self.place_of, self.programs) if repo in path.parents)
        own = [path if path.parent == repo else path.parent for path in programs]
        inside = {name: place for name in self.files if repo in (place := self.place_of(name)).parents}
        bundle = self._without({name for name, place in inside.items() if not any(map(place.is_relative_to, own))})
        note = (
            f"{', '.join(self.programs) or 'The evaluator'} is at the top of the repository, and gets no file "
            "beside it. It finds them, with an attempt's changes, under the path that it is given."
        )
        return replace(bundle, left_out=(), warnings=(note,) * (repo == self.folder))

    def _without(self, names: set[str]) -> "Bundle":
        return replace(self, files={name: data for name, data in self.files.items() if name not in names})

    def why_missing(self, error: str) -> str:
        """What to add to an error that names a file of the folder which did not travel."""
        hints = list(self.warnings) if any(PurePosixPath(name).name in error for name in self.left_out) else []
        for name in self.withheld:
            if (path := PurePosixPath(name)).name in error or f"No module named '{path.stem}'" in error:
                hints.append(f"{name} belongs to the holdout, so the evaluator does not get it. Name it in its source.")
        return "".join(f"\n{hint}" for hint in hints)

    def unpack(self, folder: Path) -> None:
        for name, data in self.files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            if name in self.executables:
                path.chmod(0o755)


def gather(
    config: EvaluatorConfig,
    function: Callable[..., object] | None = None,
    candidate: Sequence[str] = (),
    start: Artifact | None = None,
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
    env = granted_variables(config.env, "evaluator")

    folder = config.folder or next((path.parent for path in (config.file, config.hidden) if path), None)
    bundle = _Packer(folder, without=config.hidden).pack(config.file, config.command) if folder else Bundle()
    imports = [it for name, text in (start or {}).items() if name.endswith(".py") for it in _imports_of(text)]
    if config.kind == "tests":
        public = Tests.read(config.file, bundle.entry) if config.file and bundle.entry else None
        hidden = Tests.read(config.hidden, config.hidden.name) if config.hidden else None
        bundle = replace(bundle, cases=Cases(public=public, hidden=hidden))
        of_tests = (it for tests in filter(None, (public, hidden)) for it in _imports_of(tests.source))
        imports += [it for it in of_tests if it.partition(".")[0] in _SLOW_TO_IMPORT]
    # A library that was loaded ahead would take the place of the user's module of that name.
    paths = (PurePosixPath(name) for name in (*candidate, *bundle.files) if name.endswith(".py"))
    own = {part for path in paths for part in path.with_suffix("").parts}
    bundle = replace(bundle, imports=tuple(it for it in imports if it.partition(".")[0] not in own))
    return replace(bundle, function=None if function is None else _pickled(function), env=env, candidate=(*candidate,))


def _imports_of(source: str) -> Iterator[str]:
    """At its top level. `from a import b` gives `a.b`, since `b` may be a module."""
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in python_tree(source).body:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def gather_script(
    grants: EvaluatorConfig, file: Path, setting: str, section: str = "evaluator", folder: Path | None = None
) -> Bundle:
    """Pack the `file` that a `setting` names, which travels as a Python evaluator does. `section` holds the grants."""
    if not file.is_file():
        raise ConfigError(f"{setting}: there is no file {file}.")
    env = granted_variables(grants.env, section)
    return replace(_Packer(folder or file.parent, without=grants.hidden).pack(file), env=env)


def granted_variables(names: Sequence[str], section: str) -> dict[str, str]:
    """Read on the driver the variables that a section of the config grants."""
    if unset := [name for name in names if name not in os.environ]:
        raise ConfigError(f"{section}.env: not set in the environment: {', '.join(unset)}.")
    return {name: os.environ[name] for name in names}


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

    def pack(self, file: Path | None = None, command: Sequence[str] | None = None) -> Bundle:
        """Take the entry `file` and what the `command` names, and then the rest."""
        entry = self._take_entry(file) if file else None
        for word in command or ():
            path = Path(os.path.normpath(self._folder / word))
            with suppress(OSError):  # A word may be too long for a file's name.
                if path.is_file() and path.is_relative_to(self._folder) and self._belongs(path):
                    self._take(path)
        programs = tuple(self._files)
        for path in self._walk():
            if path.resolve() != self._without:
                self._take(path)
        bundle = Bundle(self._files, frozenset(self._executables), entry, programs, self._folder)
        return replace(bundle, left_out=tuple(self._left_out), warnings=tuple(self._warnings()))

    def _warnings(self) -> Iterator[str]:
        advice = "Give the evaluator a folder of its own, and grant large data with evaluator.read."
        if self._left_out:
            more = len(self._left_out) - _NAMED_IN_A_WARNING
            names = ", ".join(self._left_out[:_NAMED_IN_A_WARNING]) + (f" and {more:,} more" if more > 0 else "")
            yield (
                f"These files of {self._folder} do not travel with the evaluator, as they are unreadable or beyond "
                f"the limit of {MOST_FILES:,} files and {MOST_BYTES / 1e6:g} MB: {names}. {advice}"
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
                    elif path.is_dir() and not is_set_apart(path) and not _leads_back(path):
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
        return bool(steps) and not any(step.name.startswith(".") or is_set_apart(step) for step in steps)


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and folder.resolve() in (parent.resolve() for parent in folder.parents)


def _pickled(function: Callable[..., object]) -> bytes:
    """Pickle a function so that it loads where the user's own modules cannot be imported."""
    if not callable(function):
        raise ConfigError(f"The evaluator must be a function evaluate(path), not {type(function).__name__}.")
    modules = _own_modules()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled: bytes = cloudpickle.dumps(function)
    except Exception as error:  # An object's own pickling code may raise anything.
        raise ConfigError(
            f"The evaluator function cannot be sent to the sandbox: {error}. "
            "Create that object inside the function, or put the evaluator in a file."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return pickled


def _own_modules() -> list[ModuleType]:
    """The loaded modules whose source is neither in the standard library nor among the installed packages."""
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    registered = cloudpickle.list_registry_pickle_by_value()
    own = []
    for name, module in list(sys.modules.items()):
        # A lazy module would load if asked for an attribute.
        attributes = vars(module) if type(module) is ModuleType else {}
        file = attributes.get("__file__") or ""
        if attributes.get("__name__") != name or name in registered or name.partition(".")[0] == "unrut":
            continue
        if file.endswith(".py") and not file.startswith(installed) and "/site-packages/" not in file:
            own.append(module)
    return own

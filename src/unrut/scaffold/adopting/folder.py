"""The other tool's folder: which of its files is the config, the evaluator and the starting program."""

import ast
import re
import shlex
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from unrut.core.config.yaml_text import SIZE_LIMIT, YAML_SUFFIXES
from unrut.core.errors import ConfigError
from unrut.core.text import read_text

Role = Literal["config", "launch script", "evaluator", "starting program"]

_CONFIG = re.compile(
    r"""(^|[{,]) ?["']?(llm|prompt|evaluator|max_iterations|evo|job|(evo|job)_config)["']? *:""", re.MULTILINE
)
_LAUNCHES = re.compile(r"\b(Evolution|\w+Job)Config\s*\(")
_EVALUATES = re.compile(
    r"^(def evaluate\(|evaluate\s*=|from \S+ import .*(\bevaluate\b|\*))|--results_dir", re.MULTILINE
)
_ROLE_WORDS = re.compile(r"config|shinka|run_evo|eval(uat(or|e|ion))?|init(ial)?|program|[\W_]")
_COPIES = (".bak", ".orig", ".pyc", "~")


@dataclass
class Folder:
    path: Path
    named: dict[Role, Path]
    """The files that the user gave."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, source: Path, choices: Sequence[Path]) -> Self:
        """`source` is the folder, or one of its configs. `choices` are more of its files."""
        if not (source.is_dir() or (source.is_file() and is_yaml(source.name))):
            raise ConfigError(
                f"{source} is not a folder. --from takes a task's folder, or a YAML config in that folder. "
                "To choose another of its files, give that to a second --from."
            )
        path = source.resolve() if source.is_dir() else source.parent.resolve()
        if source.is_file() and path.name.startswith("config") and not any(path.glob("*eval*.py")):
            path = path.parent
        named: dict[Role, Path] = {}
        for given in [source] * source.is_file() + [*choices]:
            if not given.is_file():
                raise ConfigError(f"{given} is not a file. A second --from takes one of the task's files.")
            file = given.parent.resolve() / given.name
            if (role := _role_of(file)) in named:
                raise ConfigError(f"--from has two files for the {role}: {named[role].name} and {file.name}. Give one.")
            named[role] = file
        return cls(path, named)

    def files(self, *patterns: str) -> list[Path]:
        found = {path for pattern in patterns for path in self.path.glob(pattern) if path.is_file()}
        return sorted(path for path in found if not (path.name.startswith(".") or path.name.endswith(_COPIES)))

    def having(self, role: Role, *patterns: str) -> list[Path]:
        """Those that fit a pattern, and whose text fits the role."""
        mark = {"config": _CONFIG, "launch script": _LAUNCHES, "evaluator": _EVALUATES}[role]
        return [path for path in self.files(*patterns) if mark.search(glance(path)) and path.name[:5] != "test_"]

    def evaluators(self) -> list[Path]:
        return self.having("evaluator", "eval*.py", "*evaluator*.py") or self.having("evaluator", "*eval*.py")

    def choose(self, role: Role, candidates: Sequence[Path], *usual: str, stated: str | None = None) -> Path | None:
        """The user's choice; else the one that their settings state; else the only one; else the one that is called
        as a chosen file is, such as evaluator_2.py for config_2.yaml; else the one with a usual name."""
        if role in self.named:
            return self.named[role]
        if stated:
            return self._stated(role, stated)
        candidates = sorted({*candidates, *self.files(*usual)})
        if len(candidates) < 2:
            return next(iter(candidates), None)
        labels = set(map(_label, self.named.values())) - {""}
        matches = [[path for path in candidates if _label(path) in labels], *map(self.files, usual)]
        chosen = next(filter(None, matches), candidates)
        if len(chosen) > 1:
            raise ConfigError(
                f"{self.path} has more than one {role}: {self.names(chosen)}. "
                f"Choose one, as by adding: --from {shlex.quote(str(chosen[0]))}"
            )
        others = self.names([path for path in candidates if path not in chosen])
        subject = "The settings come from" if role == "config" else f"The {role} is"
        self.notes.append(f"{subject} {self.names(chosen)}, not {others}. To choose, add --from and that file's path.")
        return chosen[0]

    def find(self, stated: str, beside: Path) -> Path | None:
        """A path from their settings, which may be meant from a folder above, or for another machine."""
        path = Path(stated.replace("\\", "/"))
        places = [base / path for base in (beside, *beside.parents)]
        if ".." not in path.parts:
            places += [self.path.joinpath(*path.parts[start:]) for start in range(1, len(path.parts))]
        with suppress(OSError):  # A text may be too long for a path.
            return next((place.parent.resolve() / place.name for place in places if place.exists()), None)
        return None

    def name_of(self, role: Role, path: Path | None, expected: str) -> str:
        """Within the folder, for a file without which there is no task."""
        if path is None:
            raise ConfigError(
                f"{self.path} has no {role}, such as {expected}. If another file is that, give it to a second --from."
            )
        if not (path.is_file() and path.resolve().is_relative_to(self.path) and path.is_relative_to(self.path)):
            raise ConfigError(f"The {role}, {path}, is not a file within {self.path}. Copy it there.")
        return path.relative_to(self.path).as_posix()

    def names(self, paths: Sequence[Path]) -> str:
        return ", ".join(path.relative_to(self.path).as_posix() for path in paths)

    def _stated(self, role: Role, stated: str) -> Path:
        if not (path := self.find(stated, self.path)):
            raise ConfigError(
                f"The settings name {stated} as the {role}, but {self.path} has no such file. "
                "Give the right one to a second --from."
            )
        if not path.as_posix().endswith(Path(stated).as_posix()) and path.is_relative_to(self.path):
            self.notes.append(f"The settings name {stated} as the {role}, and {self.names([path])} was taken for it.")
        return path


def is_yaml(name: str) -> bool:
    return name.lower().endswith(YAML_SUFFIXES)


def glance(path: Path) -> str:
    """Enough of a file's text to tell what it is for, in any encoding. UTF-16 puts zeros between the letters."""
    try:
        with path.open("rb") as file:
            return file.read(SIZE_LIMIT).replace(b"\0", b"").decode("ascii", errors="ignore")
    except OSError:
        return ""


def parse_python(path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(read_text(path, limit=SIZE_LIMIT))
    except (SyntaxError, RecursionError) as error:
        line = getattr(error, "lineno", None) or 1
        raise ConfigError(f"{path}:{line}: not valid Python: {error.args[0]}.") from None


def _role_of(file: Path) -> Role:
    if is_yaml(file.name):
        return "config"
    if file.suffix != ".py" or file.name.startswith("init"):
        return "starting program"
    text = glance(file)
    if _LAUNCHES.search(text):
        return "launch script"
    return "evaluator" if "eval" in file.name or _EVALUATES.search(text) else "starting program"


def _label(path: Path) -> str:
    return _ROLE_WORDS.sub("", path.stem.lower())

"""Writing a task's folder."""

import json
import shutil
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template
from typing import Any

import yaml

from unrut.archive.files import writing
from unrut.core.config.schema import json_schema
from unrut.core.errors import ConfigError
from unrut.core.text import printable_line
from unrut.scaffold import FIRST_MODEL
from unrut.scaffold.adopting.advice import advice
from unrut.scaffold.adopting.copying import files_to_copy
from unrut.scaffold.adopting.folder import Folder
from unrut.scaffold.adopting.openevolve import read_openevolve
from unrut.scaffold.adopting.shinka import is_for_shinka, read_shinka
from unrut.scaffold.layout import guess_settings

_HERE = Path(__file__).parent
_SCHEMA = "run.schema.json"
_SKILL = "SKILL.md"
_HEADER = f"# yaml-language-server: $schema={_SCHEMA}\n"


def templates() -> list[str]:
    return sorted(path.name for path in (_HERE / "templates").iterdir())


def from_template(folder: Path, name: str) -> None:
    if name not in templates():
        raise ConfigError(f'There is no template "{name}". There are: {", ".join(templates())}.')
    guesses = guess_settings(folder) if name == "repo" else {}
    with _new_task(folder):
        _copy(_HERE / "templates" / name, folder)
        for file in (folder / "run.yaml", *folder.glob("*.py")):
            text = Template(file.read_text(encoding="utf-8")).safe_substitute(guesses, first_model=FIRST_MODEL)
            file.write_text(_HEADER * (file.suffix == ".yaml") + text, encoding="utf-8")


def adopt(folder: Path, source: Path, *choices: Path) -> list[str]:
    """Copy another tool's task beside an adapter for it, and return what its user should know.

    `source` is the task's folder, or one of the configs in it. `choices` are files that it has several of.
    """
    theirs = Folder.of(source, choices)
    adoption = read_shinka(theirs) if is_for_shinka(theirs) else read_openevolve(theirs)
    bundle = files_to_copy(theirs.path, [adoption.evaluator, adoption.program], theirs.notes)
    notes = [*theirs.notes, *advice(adoption, bundle.files)]
    notes = sorted(dict.fromkeys(notes), key=lambda note: not note.startswith("Warning"))
    comments = "".join(f"# {line}\n" for note in notes for line in textwrap.wrap(printable_line(note), 110))
    with _new_task(folder):
        bundle.unpack(folder)
        _copy(_HERE / "adapters" / adoption.tool, folder)
        adapter = json.dumps({"evaluator": adoption.evaluator, **adoption.adapter}, indent=2)
        (folder / "adopted.json").write_text(adapter, encoding="utf-8")
        settings = yaml.dump(adoption.config, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
        (folder / "run.yaml").write_text(_HEADER + comments + settings, encoding="utf-8")
    return notes


@contextmanager
def _new_task(folder: Path) -> Iterator[None]:
    with writing(folder):
        if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise ConfigError(f"{folder} is not empty. Choose a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        yield
        (folder / _SCHEMA).write_text(json.dumps(json_schema(), indent=1), encoding="utf-8")
        if not (folder / _SKILL).exists():  # An adopted task may bring its own.
            shutil.copyfile(_HERE / _SKILL, folder / _SKILL)


def _copy(source: Path, folder: Path) -> None:
    """Unlike `copytree`, it does not give the folders the modes of an installation that may be read-only."""
    for path in source.iterdir():
        if path.is_file():
            shutil.copyfile(path, folder / path.name)
        elif path.name != "__pycache__":
            (folder / path.name).mkdir()
            _copy(path, folder / path.name)


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as a block, as a person would."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

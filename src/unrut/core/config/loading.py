"""Turns a YAML file or a dict, and `--set` overrides, into a `Config`, and loads the keys beside it."""

import io
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import BaseModel, ValidationError

from unrut.core.config import Config
from unrut.core.config.errors import dotted, problems_in
from unrut.core.config.schema import holds_named_entries, keys_at, types_at
from unrut.core.config.yaml_text import SIZE_LIMIT, Document, KeyPath, read_yaml
from unrut.core.errors import ConfigError
from unrut.core.text import count, for_system, from_system, read_text

_PROBLEMS_SHOWN = 10
_DEEPEST_EXTENSION = 5
_UNSPELLABLE = "this locale cannot spell the name {}. Set PYTHONUTF8=1, or rename it."


def load_config(
    source: str | Path | Mapping[str, Any] | Config,
    overrides: Mapping[str, Any] | None = None,
    *,
    under: Config | None = None,
) -> Config:
    """Read and check a config, or raise a `ConfigError` with one line for each thing that is wrong.

    `overrides` maps dotted keys to values that replace what stood there; None unsets. Paths in a file are relative to
    the file, and all others to the working directory. `source` lies over `under` as over a file that it extends.
    """
    if isinstance(source, str | Path):
        file = Path(source).expanduser()
        name, folder, document = str(source), file.absolute().parent, _read_file(file)
    else:
        name, folder, document = "config", Path.cwd(), Document(_plain(source, ()), {})

    data = _with_bases(document.data, name, folder, (folder / Path(name).name,))
    data = _laid_over(_plain(under, ()), data) if under else data
    changes = {tuple(key.split(".")): value for key, value in (overrides or {}).items()}
    if ("model", "name") in changes:
        changes = {("model", "ensemble"): None, **changes}
    for path, value in changes.items():
        _override(data, path, _plain(value, path))
    try:
        config = Config.model_validate(_without_unset_entries(data), context=folder)
    except ValidationError as error:
        problems = [(each.path, each.message) for each in problems_in(error)]
    else:
        problems = [(key, _UNSPELLABLE.format(file)) for key, file in _unspellable(config.model_dump(), ())]
        if not problems:
            return config
    lines = [f"{_origin(path, name, document, list(changes))}: {message}" for path, message in problems]
    if len(lines) > _PROBLEMS_SHOWN:
        lines[_PROBLEMS_SHOWN:] = [f"And {count(len(lines) - _PROBLEMS_SHOWN, 'more problem')}."]
    raise ConfigError("\n".join(lines))


def parse_overrides(words: Sequence[str]) -> dict[str, Any]:
    """Read the `KEY=VALUE` words of `--set`, whose values are YAML. They apply in the order given."""
    overrides: dict[str, Any] = {}
    for word in map(from_system, words):
        key, equals, value = word.partition("=")
        key = key.strip()
        if not equals or not all(key.split(".")):
            raise ConfigError("--set takes KEY=VALUE, as in --set cohort.size=16.")
        # A key that is set again must also come after whatever was set in between.
        overrides.pop(key, None)
        overrides[key] = read_yaml(value, f"--set {key}", tuple(key.split("."))).data
    return overrides


def _with_bases(data: dict[str, Any], name: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    """`data` laid over the files that it extends. Their paths stay relative to them."""
    bases = data.pop("extends", None) or []
    merged: dict[str, Any] = {}
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, str | Path):
            raise ConfigError(f'{name}: "extends" takes a file, or a list of files.')
        file = (folder / Path(base).expanduser()).resolve()
        if file in map(Path.resolve, chain) or len(chain) > _DEEPEST_EXTENSION:
            raise ConfigError(f'{name}: "extends" leads in a circle, or through more than {_DEEPEST_EXTENSION} files.')
        own = _with_bases(_read_file(file).data, str(file), file.parent, (*chain, file))
        merged = _laid_over(merged, _plain(own, (), file.parent))
    return dict(_laid_over(merged, data))


def _laid_over(under: Any, over: Any, path: KeyPath = ()) -> Any:
    if not isinstance(over, dict) or not isinstance(under := _in_long_form(under, path), dict):
        return over
    if "name" in over and "ensemble" in keys_at(path):  # As with `--set`, a name takes the place of an ensemble.
        under = {key: value for key, value in under.items() if key != "ensemble"}
    laid = {key: _laid_over(under.get(key), value, (*path, key)) for key, value in over.items()}
    return {key: value for key, value in (under | laid).items() if value is not None or key not in under}


def _in_long_form(value: Any, path: KeyPath) -> Any:
    """An intent may be given by its brief alone, and a model by its name."""
    keys = keys_at(path) if isinstance(value, str) else ()
    return next(({key: value} for key in ("brief", "name") if key in keys), value)


def _read_file(file: Path) -> Document:
    if (file / "run.yaml").is_file():
        raise ConfigError(f"{file} is a folder. Its config is {file / 'run.yaml'}.")
    document = read_yaml(read_text(file, limit=SIZE_LIMIT), str(file))
    if not isinstance(document.data, dict):
        found = "is empty" if document.data is None else "is not a mapping of keys to values"
        raise ConfigError(f"{file}: {found}. A config has the keys task, evaluator, model and budget.")
    if "task" not in document.data and {"llm", "evo_config"} & document.data.keys():
        remedy = f"unrut init DIR --from {shlex.quote(str(file))}"
        raise ConfigError(f"{file} is written for another tool. Adopt its task: {remedy}")
    return document


def _plain(value: Any, path: KeyPath, folder: Path = Path()) -> Any:
    """A copy of a caller's value that is ours to change, with its paths fixed to `folder`."""
    types = types_at(path)
    if not types:
        return value
    if isinstance(value, BaseModel):
        # What a role leaves unset it inherits, so defaults must not be written out.
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return {key: _plain(child, (*path, key), folder) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(child, (*path, index), folder) for index, child in enumerate(value)]
    if isinstance(value, str | Path) and Path in (*types, *types_at((*path, 0))):
        return (folder / Path(value).expanduser()).absolute()
    if isinstance(value, str) and path[-1] == "name" and value.startswith("local/"):
        model = folder / Path(value.removeprefix("local/")).expanduser()
        return f"local/{model.absolute()}" if model.is_dir() else value
    return value


def _override(data: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    for depth, key in enumerate(path[:-1], start=1):
        if isinstance(child := _in_long_form(data.get(key), path[:depth]), dict):
            data[key] = child
        else:
            if value is None and types_at(path):
                return
            data[key] = {}
        data = data[key]
    if value is None and holds_named_entries(path[:-1]):
        data.pop(path[-1], None)
    else:
        data[path[-1]] = value


def _without_unset_entries(data: dict[str, Any]) -> dict[str, Any]:
    """Sections drop their own nulls. `roles` and `prompts` are plain mappings, which do not."""
    return data | {
        key: {name: entry for name, entry in entries.items() if entry is not None}
        for key, entries in data.items()
        if isinstance(entries, dict) and holds_named_entries((key,))
    }


def _unspellable(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """The files whose names could not be both opened, in the locale's encoding, and recorded, in UTF-8."""
    if isinstance(value, Path):
        name = from_system(str(value))
        if not str(value) == name == for_system(name):
            yield path, name
    elif isinstance(value, dict | tuple):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unspellable(child, (*path, key))


def _origin(path: KeyPath, name: str, document: Document, overridden: Sequence[KeyPath]) -> str:
    """The override that set a key, or else the line of the key or of the nearest one above it."""
    for key in reversed(overridden):
        made_by_it = key[: len(path)] == path and (path not in document.lines or len(path) == len(key) - 1)
        if path[: len(key)] == key or made_by_it:
            return f"--set {dotted(key)}"
    line = next((document.lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in document.lines), None)
    return f"{name}:{line}" if line else name


def load_keys(*folders: Path) -> None:
    """Set the variables in each folder's `.env`, and then in the working directory's. None that is set is replaced."""
    for path in filter(Path.is_file, (folder / ".env" for folder in (*folders, Path.cwd()))):
        values = dotenv_values(stream=io.StringIO(read_text(path, limit=SIZE_LIMIT)), interpolate=False)
        for name, value in values.items():
            if value is not None:
                os.environ.setdefault(for_system(name), for_system(value))

"""Reads YAML into plain data, and remembers the line of every key.

Every scalar but null stays a string. YAML's own guesses turn `no` into False and `1.10` into 1.1, and leave `1e-3` a
string; only the setting that a value lands in knows what it should be. A model's `params` have no setting to
say so, and there a number, true and false are read as in JSON unless they are quoted.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from unrut.core.errors import ConfigError

KeyPath = tuple[str | int, ...]

YAML_SUFFIXES = (".yaml", ".yml")
SIZE_LIMIT = 1_000_000
_VALUE_LIMIT = 50_000
_DEPTH_LIMIT = 20
_TOO_DEEP = f"nested deeper than the limit of {_DEPTH_LIMIT} levels."
_ODD_SPACE = re.compile(r" *([\w-]+:|-)?[\xa0\u2000-\u200b\u202f\u3000]")
_NULLS = ("", "~", "null", "Null", "NULL")
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?")
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_QUOTE_IT = 'Put text that holds ": " or starts with a symbol in quotes, or on indented lines after "|".'
# libyaml is far quicker, and takes the tabs that YAML allows: after a colon, and at the end of a line.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Document:
    data: Any
    lines: dict[KeyPath, int]


@dataclass(frozen=True)
class _Node:
    line: int
    value: "str | list[_Node] | dict[str, _Node] | None"
    is_unquoted: bool = False


class _Fault(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


def read_yaml(text: str, name: str, at: KeyPath = ()) -> Document:
    """Of a config, or of its key `at`. Errors begin with `name`, and quote no value, since one may be a key."""
    try:
        root = _Composer(text).document()
        expander = _Expander()
        return Document(expander.expand(root, at), expander.lines)
    except _Fault as fault:
        line, problem = fault.line, fault.problem
    except yaml.MarkedYAMLError as error:
        line, problem = _syntax_error(error, text)
    except yaml.reader.ReaderError as error:
        character = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, character.start() if character else error.position) + 1
        problem = "a control character, which YAML does not allow. Remove it."
    raise ConfigError(f"{name}:{line}: {problem}" if "\n" in text else f"{name}: {problem}")


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    lines = text.rstrip("\n").split("\n")
    number = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    line = lines[number - 1]
    if "\t" in line.removesuffix(line.lstrip()):
        return number, "a tab in the indentation. YAML is indented with spaces."
    if line.startswith("```"):
        return number, "a Markdown code fence, which is not YAML. Remove the lines that start with ```."
    if "nesting depth" in str(error.problem):
        return number, _TOO_DEEP
    # The parser may notice such a space only some lines later.
    for earlier, each in enumerate(lines[:number], start=1):
        if _ODD_SPACE.match(each):
            return earlier, "a non-breaking or other special space, which YAML takes for a letter. Type it again."
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return number, f"not valid YAML: {error.problem}{context}. Check the indentation. {_QUOTE_IT}"


class _Composer:
    """Builds nodes from the parser's events. PyYAML's own composer has no bound on depth."""

    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self._anchors: dict[str, _Node] = {}
        self._values = 0

    def document(self) -> _Node:
        root = _Node(1, None)
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), 0)
                if node.value is not None and root.value is not None:
                    raise _Fault(node.line, 'a second YAML document. Remove the "---" above it.')
                root = root if node.value is None else node
        return root

    def _node(self, event: Any, depth: int) -> _Node:
        line = event.start_mark.line + 1
        self._values += 1
        _check_limits(line, self._values, depth)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _Fault(line, f'"*" starts an alias, but no such anchor is complete above it. {_QUOTE_IT}')
            return self._anchors[event.anchor]
        if event.tag is not None and event.tag not in _TAGS:
            raise _Fault(line, f'"!" starts a YAML tag, and configs have none. {_QUOTE_IT}')

        if isinstance(event, yaml.MappingStartEvent):
            node = _Node(line, self._mapping(depth + 1))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = _Node(line, [self._node(item, depth + 1) for item in self._children()])
        else:
            is_null = (event.implicit[0] and event.value in _NULLS) or event.tag == "tag:yaml.org,2002:null"
            node = _Node(line, None if is_null else event.value, is_unquoted=event.implicit[0])
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, _Node]:
        own: dict[str, _Node] = {}
        merged: dict[str, _Node] = {}
        for event in self._children():
            key = self._node(event, depth)
            name = event.value if isinstance(event, yaml.ScalarEvent) else key.value
            if not isinstance(name, str):
                raise _Fault(key.line, f"a key must be plain text. {_QUOTE_IT}")
            if name in own:
                raise _Fault(key.line, f'the key "{name}" is repeated from line {own[name].line}. Keep one of them.')
            node = replace(self._node(next(self._events), depth), line=key.line)
            if name == "<<":
                merged = self._merged(node) | merged
            else:
                own[name] = node
        return merged | own

    def _merged(self, node: _Node) -> dict[str, _Node]:
        merged: dict[str, _Node] = {}
        for source in node.value if isinstance(node.value, list) else [node]:
            if not isinstance(source.value, dict):
                raise _Fault(node.line, '"<<" merges a mapping, or a list of mappings.')
            self._values += len(source.value)
            _check_limits(node.line, self._values, 0)
            merged |= {name: value for name, value in source.value.items() if name not in merged}
        return merged


class _Expander:
    """Writes out the aliases, counting as it goes: a few lines of them can stand for gigabytes."""

    def __init__(self) -> None:
        self.lines: dict[KeyPath, int] = {}
        self._characters = 0

    def expand(self, node: _Node, path: KeyPath) -> Any:
        self.lines[path] = node.line
        _check_limits(node.line, len(self.lines), len(path))
        if isinstance(node.value, dict):
            return {name: self.expand(child, (*path, name)) for name, child in node.value.items()}
        if isinstance(node.value, list):
            return [self.expand(child, (*path, index)) for index, child in enumerate(node.value)]
        self._characters += len(node.value or "")
        if self._characters > SIZE_LIMIT:
            raise _Fault(node.line, f"larger than the limit of {SIZE_LIMIT / 1e6:g} MB, with aliases written out.")
        is_typed = node.is_unquoted and "params" in path[1:-1] and "extra_headers" not in path
        spelt = (node.value or "").lower()
        return json.loads(spelt) if is_typed and _JSON_SCALAR.fullmatch(spelt) else node.value


def _check_limits(line: int, values: int, depth: int) -> None:
    if values > _VALUE_LIMIT:
        raise _Fault(line, f"more than the limit of {_VALUE_LIMIT:,} values, with aliases written out.")
    if depth > _DEPTH_LIMIT:
        raise _Fault(line, _TOO_DEEP)

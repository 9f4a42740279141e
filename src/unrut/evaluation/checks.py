"""Checks that run no generated code: syntax, and a JSON Schema."""

import json
from dataclasses import dataclass
from typing import Any, Self

from unrut.core import syntax
from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.core.records import Artifact
from unrut.core.task import Task
from unrut.core.text import clip, read_text, whole_within

_SCHEMA_LIMIT = 1_000_000
_MOST_FAULTS = 5


@dataclass(frozen=True)
class Checks:
    syntax: bool
    own_python: bool
    """Whether the evaluator runs this interpreter, whose compiler is then the judge of Python's syntax."""
    schema: Any = None

    @classmethod
    def load(cls, config: Config) -> Self:
        schema = None
        if path := config.validation.json_schema:
            import jsonschema

            try:
                schema = json.loads(read_text(path, limit=_SCHEMA_LIMIT))
                jsonschema.validators.validator_for(schema).check_schema(schema)
            except json.JSONDecodeError as error:
                raise ConfigError(f"{path}:{error.lineno}: not JSON: {error.msg}.") from None
            except (jsonschema.SchemaError, TypeError, RecursionError) as error:
                raise ConfigError(f"{path}: not a JSON Schema: {str(error).splitlines()[0]}.") from None
        return cls(config.validation.syntax, not (config.evaluator.python or config.evaluator.container), schema)

    def fault(self, artifact: Artifact, task: Task) -> str | None:
        """What is certainly wrong, and where."""
        for path, text in self._changed(artifact, task).items():
            if self._compiles(path) and (fault := _python_fault(path, text)):
                return fault
        if self.schema is not None or (self.syntax and task.language == "json"):
            return self._json_fault(artifact.get(task.main_file, ""))
        return None

    def suspicion(self, artifact: Artifact, task: Task) -> str | None:
        """Where a grammar finds an error, unless it also does on the starting program, as it may on macros."""
        for path, text in self._changed(artifact, task).items():
            language = syntax.language_for(path, task.language)
            if self._compiles(path) or _error_line((task.initial or {}).get(path, ""), language):
                continue
            if line := _error_line(text, language):
                return f"{path}:{line}: this does not look like valid {language}."
        return None

    def _changed(self, artifact: Artifact, task: Task) -> Artifact:
        given = task.initial or {}
        changed = {path: text for path, text in artifact.items() if self.syntax and text != given.get(path)}
        return whole_within(changed, syntax.MOST_CHECKED)

    def _compiles(self, path: str) -> bool:
        return self.own_python and path.endswith(".py")

    def _json_fault(self, text: str) -> str | None:
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            return f"Line {error.lineno}, column {error.colno}: not JSON: {error.msg}."
        except (ValueError, RecursionError):
            return "The JSON is nested too deeply, or holds too long a number."
        return None if self.schema is None else schema_fault(document, self.schema)


def _python_fault(path: str, text: str) -> str | None:
    try:
        syntax.parse_python(text)
    except SyntaxError as error:
        return f"{path}:{error.lineno}: SyntaxError: {error.msg}\n{clip((error.text or '').rstrip(), 300)}"
    except (ValueError, RecursionError, MemoryError):
        return f"{path}: Python cannot parse it. It is nested too deeply, or holds a null byte."
    return None


def _error_line(text: str, language: str) -> int | None:
    node = syntax.parse(text, language)
    if node is None or not node.has_error:
        return None
    while not node.is_error and (child := next((it for it in node.children if it.has_error), None)):
        node = child
    return node.start_point[0] + 1


def schema_fault(document: Any, schema: Any) -> str | None:
    """Each field that does not fit, by its path."""
    import jsonschema
    import referencing.exceptions

    # An empty registry, so that a reference to a URL is never fetched.
    validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
    try:
        errors = list(validator.iter_errors(document))
    except referencing.exceptions.Unresolvable as error:
        raise ConfigError(f"validation.json_schema refers to {error.ref}, which is not in its file.") from None
    return "\n".join(f"{it.json_path}: {clip(it.message, 300)}" for it in errors[:_MOST_FAULTS]) or None

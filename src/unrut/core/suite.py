"""Suites: a file of problems in unrut's own form or in that of HumanEval, MBPP or HotpotQA, and their tests."""

import ast
from itertools import islice
from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue

from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.core.json_lines import Entry, is_missing, read_entries
from unrut.core.records import Artifact, Record, Text
from unrut.core.syntax import python_tree
from unrut.core.task import Task
from unrut.core.text import read_text

_SIZE_LIMIT = 100_000_000
_MOST_PROBLEMS = 20_000
_COMPARISON = Path(__file__).with_name("answers.py").read_text(encoding="utf-8")
# Never run. Stored runs know a problem with an `answer` by this text, so a better comparison does not bar their resume.
_ANSWER_IN_A_FINGERPRINT = """
import re, string
def plain(text):
    text = "".join(character for character in text.lower() if character not in string.punctuation)
    return re.sub(r"\\b(a|an|the)\\b", " ", text).split()
assert plain(open({file!r}).read()) == plain({answer!r})
"""


class Tests(Record):
    """A pytest file, or plain asserts that run among the candidate's own names."""

    name: str
    source: Text
    is_pytest: bool = False
    imports: tuple[str, ...] = ()
    preamble: Text = ""
    """Code that the task showed, which the candidate may use without repeating it."""
    answer: str = Field("", exclude=True)
    """The right answer, if that is all they test."""

    @classmethod
    def read(cls, path: Path, name: str) -> Self:
        return cls.parse(read_text(path, limit=_SIZE_LIMIT), name, where=str(path))

    @classmethod
    def parse(cls, source: str, name: str, *, where: str) -> Self:
        try:
            tree = python_tree(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ConfigError(f"{where}: these tests are not valid Python: {error}.") from None
        definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        names = [node.name.lower() for node in tree.body if isinstance(node, definitions)]
        loose = [node for node in tree.body if not isinstance(node, definitions)]
        called = any(isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) for node in loose)
        asserted = any(isinstance(inner, ast.Assert) for node in loose for inner in ast.walk(node))
        is_pytest = not asserted and any(name.startswith("test") or name.endswith(("test", "tests")) for name in names)
        if not (is_pytest or asserted or called):
            raise ConfigError(f"{where}: there are no tests here: no assert, and no function named test_something.")
        modules = [alias.name for node in loose if isinstance(node, ast.Import) for alias in node.names]
        modules += [
            node.module for node in loose if isinstance(node, ast.ImportFrom) and node.module and not node.level
        ]
        imports = {module.partition(".")[0] for module in modules} | ({"pytest"} if is_pytest else set())
        return cls(name=name, source=source, is_pytest=is_pytest, imports=tuple(sorted(imports)))


class Problem(Record):
    """Only its `task` and `documents` are for the agents."""

    id: str
    task: Task
    public: Tests | None = None
    hidden: Tests | None = None
    documents: Artifact = {}
    data: dict[str, JsonValue] = {}
    """Its line of the file, for the user's own evaluator or environment."""

    @property
    def fingerprint(self) -> str:
        """By which a resumed run tells whether the problem has changed."""
        if not (self.hidden and self.hidden.answer):
            return self.model_dump_json()
        source = _ANSWER_IN_A_FINGERPRINT.format(file=self.task.main_file, answer=self.hidden.answer)
        return self.but(hidden=self.hidden.but(source=source, imports=("re", "string"))).model_dump_json()


def read_suite(config: Config, task: Task) -> dict[str, Problem]:
    """The problems by id. Each is `task` with its own text added."""
    path = config.task.suite
    problems: dict[str, Problem] = {}
    for number, (row, _, where) in enumerate(_entries(path) if path else (), start=1):
        try:
            problem = _problem(_Row(row, where), str(number), task, config)
        except (TypeError, ValueError, KeyError) as error:
            raise ConfigError(f"{where}: this problem is not in a form that unrut reads: {error}.") from None
        if problem.id in problems:
            raise ConfigError(f'{where}: the id "{problem.id}" is used twice.')
        problems[problem.id] = problem
    return problems


def _entries(path: Path) -> list[Entry]:
    advice = 'Write one object on each line, such as {"prompt": "..."}.'
    entries = list(islice(read_entries(path, limit=_SIZE_LIMIT, advice=advice), _MOST_PROBLEMS + 1))
    if not entries:
        raise ConfigError(f"{path}: there are no problems in it.")
    if len(entries) > _MOST_PROBLEMS:
        raise ConfigError(f"{path}: more than the limit of {_MOST_PROBLEMS:,} problems. Run it in parts.")
    return entries


class _Row:
    def __init__(self, data: Any, where: str) -> None:
        if not isinstance(data, dict):
            raise ConfigError(f"{where}: a problem is a JSON object.")
        self.data: dict[str, Any] = data
        self.where = where

    def text(self, *names: str) -> str:
        """The first of these fields that is there, or an empty text."""
        name = next((name for name in names if not is_missing(self.data.get(name))), "")
        value = self.data.get(name, "")
        if isinstance(value, list) and all(isinstance(line, str) for line in value):
            return "\n".join(value)
        if isinstance(value, dict | list):
            raise ConfigError(f'{self.where}: "{name}" must be text.')
        return str(value)

    def tests(self, name: str, source: str) -> Tests | None:
        return Tests.parse(source, name, where=self.where) if source.strip() else None


def _problem(row: _Row, number: str, task: Task, config: Config) -> Problem:
    prompt, documents = row.text("prompt", "text", "question"), _documents(row.data.get("context"))
    public = hidden = None
    if config.evaluator.kind == "tests":
        task, prompt, public, hidden = _with_tests(row, task, prompt)
        if not (public or hidden or config.evaluator.file or config.evaluator.hidden):
            raise ConfigError(f'{row.where}: this problem has no "tests", "hidden_tests" or "answer" to be scored by.')
    if not prompt.strip() and config.evaluator.kind != "environment":
        raise ConfigError(f'{row.where}: this problem has no "prompt".')
    if config.actor.kind != "react":  # With no tool to search them, an actor gets the documents in its prompt.
        prompt = "\n\n".join([*(f"{title}: {text}" for title, text in documents.items()), prompt])
    solved_at = task.target if task.target is not None or task.direction == "minimize" else 1.0
    return Problem(
        id=row.text("id", "task_id", "_id").strip() or number,
        task=task.but(prompt=f"{task.prompt}\n\n{prompt}".strip(), target=solved_at),
        public=public,
        hidden=hidden,
        documents=documents,
        data={} if config.evaluator.kind == "tests" else row.data,
    )


def _with_tests(row: _Row, task: Task, prompt: str) -> tuple[Task, str, Tests | None, Tests | None]:
    """The task, the problem's text, and its public and hidden tests."""
    public, hidden = row.text("tests"), row.text("hidden_tests")
    if "entry_point" in row.data:  # HumanEval
        tests = row.tests("hidden_tests.py", f"{row.text('test')}\ncheck({row.text('entry_point')})\n")
        return task, f"```python\n{prompt.strip()}\n```", None, tests and tests.but(preamble=prompt)
    if "test_list" in row.data:  # MBPP, whose text does not name the function, so that one test has to be shown.
        if not row.data["test_list"] or not isinstance(row.data["test_list"], list):
            raise ConfigError(f'{row.where}: "test_list" must be a list of at least one test.')
        setup, first = row.text("test_setup_code", "test_imports"), row.text("test_list").partition("\n")[0]
        prompt = f"{prompt}\nIt must pass tests such as:\n{first}"
        public, hidden = f"{setup}\n{row.data['test_list'][0]}", f"{setup}\n{row.text('test_list')}"
    elif (answer := row.text("answer")) and not (public or hidden):
        task = task.but(language="text")
        source = f"{_COMPARISON}\nassert is_right(open({task.main_file!r}).read(), {answer!r})\n"
        return task, prompt, None, Tests(name="hidden_tests.py", source=source, answer=answer)
    return task, prompt, row.tests("public_tests.py", public), row.tests("hidden_tests.py", hidden)


def _documents(context: Any) -> dict[str, str]:
    """HotpotQA's paragraphs: pairs of a title and sentences, or a list of each."""
    if is_missing(context):
        return {}
    if isinstance(context, str):
        return {"Context": context}
    pairs = zip(context["title"], context["sentences"], strict=True) if isinstance(context, dict) else context or ()
    return {str(title): "".join(sentences) for title, sentences in pairs}

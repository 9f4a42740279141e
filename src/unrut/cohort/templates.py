"""Prompts: Jinja files that users can replace. Only templates are rendered; the text put into them stays text."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import cached_property, partial
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import jinja2
import jinja2.meta

from unrut.cohort.brief import Brief, Exhibit, Outline
from unrut.cohort.diffs import edit_between, patch_between, patch_shown
from unrut.cohort.memory import Memory
from unrut.core.config import Intent
from unrut.core.errors import ConfigError
from unrut.core.languages import language_of
from unrut.core.records import Message, Position
from unrut.core.task import Task
from unrut.core.text import read_text
from unrut.evaluation.conditions import Conditions
from unrut.models.request import Schema
from unrut.repository.store import Store

_FILE_LIMIT = 1_000_000
_EXHIBIT = Exhibit(artifact={"solution.py": "pass\n"}, status="ok", score=1.0, feedback="Fine.")
_OUTLINE = Outline(category="Sorting", description="It sorts.", idea="Sort it.", score=1.0)

# Each prompt, with a sample of the variables that it gets besides the brief's.
_PROMPTS: dict[str, dict[str, Any]] = {
    "system": {},
    "actor": {},
    "react": {"tools": [], "native": False, "opening": None},
    "command": {},
    "reflector": {"attempt": _EXHIBIT},
    "questioner": {"attempt": _EXHIBIT},
    "planner": {"number": 2, "archived": ["Sort it."]},
    "repairer": {"attempt": _EXHIBIT},
    "judge": {"attempt": _EXHIBIT, "rubric": "Be brief."},
    "comparison": {"rubric": "Be brief."},
    "tester": {},
    "referee": {"shown": (_EXHIBIT,) * 2, "categories": [], "brief_task": "Sort it."},
}
# The other prompts go to models that stand outside the lineage.
_WITH_SYSTEM = ("actor", "react", "reflector", "questioner")
# A run sends these often enough for a cache to pay.
_REPEATED = (*_WITH_SYSTEM, "judge")


class Prompts:
    def __init__(
        self, overrides: Mapping[str, str], conditions: Conditions | None = None, store: Store | None = None
    ) -> None:
        self._overrides = dict(overrides)
        self._conditions = conditions
        self._store = store

    @classmethod
    def load(cls, overrides: Mapping[str, Path], task: Task, conditions: Conditions | None) -> Self:
        """Read the user's templates, and try each one so that a mistake in it costs nothing."""
        for name in overrides.keys() - _PROMPTS.keys():
            raise ConfigError(f'There is no prompt "{name}".{_hint(name, _PROMPTS)}')
        prompts = cls({name: read_text(path, limit=_FILE_LIMIT) for name, path in overrides.items()}, conditions)
        for name, path in overrides.items():
            prompts._try(name, path, task)
        return prompts

    def on_a_worker(self, conditions: Conditions | None, store: Store | None) -> Self:
        """Its node may have other packages than the driver's, and it has the repository."""
        return type(self)(self._overrides, conditions, store)

    def messages(self, name: str, brief: Brief, **more: Any) -> list[Message]:
        """The prompt `name`, behind the system prompt if it takes one."""
        system = self._render("system", brief) if name in _WITH_SYSTEM else ""
        text = self._render(name, brief, **more)
        points = self._cache_points(name, text, brief, more) if name in _REPEATED else ()
        user = Message(role="user", content=text, cache_points=points)
        return [Message(role="system", content=system), user] if system else [user]

    def unless_own(self, name: str, schema: Schema) -> Schema | None:
        """The form of the reply that a built-in prompt asks for. The user's own may ask for another."""
        return None if name in self._overrides else schema

    @cached_property
    def asks_about_pairs(self) -> bool:
        """Whether the user's own prompt for the referee lists no categories, and so asks if two artifacts are alike."""
        own = self._overrides.get("referee")
        return own is not None and "categories" not in self._variables_in(own)

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, str], Conditions | None]]:
        return type(self), (self._overrides, self._conditions)

    @cached_property
    def _environment(self) -> jinja2.Environment:
        folder = files("unrut.cohort") / "prompts"
        built_in = {path.name.removesuffix(".j2"): path.read_text("utf-8") for path in folder.iterdir()}
        environment = jinja2.Environment(
            loader=jinja2.DictLoader(built_in | self._overrides),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        environment.filters.update(
            fenced=fenced, number=_number, language_of=language_of, diff=self._diff, patch=_patch
        )
        return environment

    def _cache_points(self, name: str, text: str, brief: Brief, more: dict[str, Any]) -> tuple[int, ...]:
        """Where the part ends that all lineages share, and in a repository the part that holds its files.

        They are found by rendering other briefs, so a user's own prompt needs no marks.
        """
        bare = Brief(position=brief.position, task=brief.task)
        directed = bare.but(intent=Intent(brief="Another."))
        probes = [(bare, directed)]
        if brief.source:
            with_files = bare.but(intent=brief.intent, source=brief.source)
            probes.append((with_files, with_files.but(described=(_OUTLINE,))))
        others = _PROMPTS[name] | more
        points = {_shared_start(text, *(self._render(name, it, **others) for it in pair)) for pair in probes}
        return tuple(sorted(points - {0}))

    def _diff(self, after: Exhibit, before: Exhibit) -> str | None:
        between = partial(patch_between, self._store) if self._store else edit_between
        return between(before.artifact, after.artifact)

    def _variables_in(self, template: str) -> set[str]:
        return jinja2.meta.find_undeclared_variables(self._environment.parse(template))

    def _render(self, name: str, brief: Brief, **more: Any) -> str:
        variables = _variables(brief, self._conditions) | more
        try:
            return self._environment.get_template(name).render(variables).strip()
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise ConfigError(f'The prompt "{name}" cannot be rendered: {error}.') from None

    def _try(self, name: str, path: Path, task: Task) -> None:
        first = Brief(position=Position(epoch=0, lineage="L1", attempt=1), task=task)
        later = first.but(
            best=_EXHIBIT,
            parent=_EXHIBIT,
            last=_EXHIBIT,
            reflections=("Try again.",),
            shown=(_EXHIBIT,) * 2,
            described=(_OUTLINE,),
            memory=Memory(log=("Attempt 1 failed.",)),
            asks=True,
        )
        known = _variables(first, None) | _PROMPTS[name]
        try:
            used = self._variables_in(self._overrides[name])
            for variable in sorted(used - known.keys()):
                raise ConfigError(f'unknown variable "{variable}".{_hint(variable, known)}')
            for brief in (first.but(best=_EXHIBIT if task.initial else None), later):
                self._render(name, brief, **_PROMPTS[name])
        except jinja2.TemplateSyntaxError as error:
            raise ConfigError(f"{path}:{error.lineno}: {error.message}") from None
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None


def fenced(text: str, language: str | None = None) -> str:
    """`text` in a code fence that nothing in it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language or ''}\n{text.rstrip()}\n{fence}"


def _shared_start(*texts: str) -> int:
    """The length of the whole lines with which they all begin."""
    rows = zip(*(text.splitlines(keepends=True) for text in texts), strict=False)
    return sum(len(row[0]) for row in takewhile(lambda row: len(set(row)) == 1, rows))


def _number(score: float) -> str:
    return f"{score:.8g}"


def _patch(exhibit: Exhibit) -> str:
    return patch_shown(exhibit.artifact)


def _variables(brief: Brief, conditions: Conditions | None) -> dict[str, Any]:
    return {
        "task": brief.task,
        "limits": conditions,
        "intent": brief.intent.brief if brief.intent else None,
        "best": brief.best,
        "best_is_own": brief.best_is_own,
        "parent": brief.parent,
        "last": brief.last,
        "attempt": brief.attempt,
        "reflections": brief.reflections,
        "memory": brief.memory if brief.asks else None,
        "history": brief.memory.log,
        "questions": brief.asks_in_passing,
        "shown": brief.shown,
        "described": brief.described,
        "workspace": brief.workspace,
        "source": brief.source,
        "edits": brief.edits,
        "polishing": brief.polishing,
    }


def _hint(name: str, known: Collection[str]) -> str:
    close = get_close_matches(name, list(known), n=1)
    return f' Did you mean "{close[0]}"?' if close else f" There are: {', '.join(known)}."

"""What users' programs may rely on. A line is added to the fixture on purpose, and never removed."""

import inspect
from pathlib import Path
from typing import get_args, get_origin

from pydantic import BaseModel
from typer.main import get_command

import unrut
from unrut.cli.main import app
from unrut.dashboard.following import Runs
from unrut.dashboard.server import application
from unrut.starting.folder import templates
from unrut.study.comparison import Comparison
from unrut.study.strategy import BUILT_IN

PROMISED = Path(__file__).parent / "fixtures" / "public_surface.txt"


def fields(annotation, seen):
    """Each record's fields, once, under the first path that leads to it."""
    if inspect.isclass(annotation) and not get_origin(annotation) and issubclass(annotation, BaseModel):
        if annotation not in seen:
            seen.add(annotation)
            for name, field in annotation.model_fields.items():
                yield from (f".{name}{rest}" for rest in ("", *fields(field.annotation, seen)))
    else:
        yield from (path for argument in get_args(annotation) for path in fields(argument, seen))


def surface():
    for name, command in get_command(app).commands.items():
        yield f"unrut {name}"
        yield from (f"unrut {name} {flag}" for it in command.params for flag in it.opts if flag.startswith("-"))
    for name in unrut.__all__:
        yield f"unrut.{name}"
        if inspect.isfunction(function := getattr(unrut, name)):
            yield from (f"unrut.{name}({parameter})" for parameter in inspect.signature(function).parameters)
    for record in (unrut.Config, unrut.Result, unrut.Measurement, Comparison):
        yield from (record.__name__ + path for path in fields(record, set()))
    yield from (f"route {route.path or '/'}" for route in application(Runs(Path()), "token").routes)
    yield from (f"strategy {name}" for name in BUILT_IN)
    yield from (f"template {name}" for name in templates())


def test_nothing_that_was_promised_is_gone_and_nothing_is_promised_by_accident():
    assert set(surface()) == set(PROMISED.read_text().splitlines())

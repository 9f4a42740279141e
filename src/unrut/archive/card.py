"""A result as a notebook shows it: a little HTML with no script, in the colours of the notebook's own theme."""

from collections import Counter
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING

import jinja2

from unrut.core.scores import digits_for, score_text
from unrut.core.text import clip, count, from_system

if TYPE_CHECKING:
    from unrut.archive.result import Result

_ROWS = 8
_NOTES = 3
_ARTIFACT_CHARACTERS = 4_000


def card_of(result: "Result") -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    digits = digits_for(it.score for it in (result.baseline, *result.portfolio[:_ROWS]) if it)
    environment.filters |= {"counted": count, "score": partial(score_text, digits=digits), "short": _short}
    template = environment.from_string(files(__package__).joinpath("card.html.j2").read_text(encoding="utf-8"))
    return template.render(
        result=result,
        path=from_system(str(result.path)),
        rows=_ROWS,
        notes=_NOTES,
        tries=Counter(it.category for it in result.attempts),
        failures=Counter(it.status.replace("_", " ") for it in result.attempts if it.status != "ok").most_common(),
        has_holdout=any(it.holdout is not None for it in result.portfolio),
        artifact=clip(_as_text(result.best.artifact), _ARTIFACT_CHARACTERS) if result.best else "",
    )


def _as_text(artifact: str | dict[str, str] | None) -> str:
    if isinstance(artifact, dict):
        return "\n".join(f"==> {path} <==\n{text}" for path, text in artifact.items())
    return artifact or ""


def _short(text: str | None, limit: int) -> str:
    line = " ".join((text or "").split())
    return line if len(line) <= limit else f"{line[: limit - 1]}\N{HORIZONTAL ELLIPSIS}"

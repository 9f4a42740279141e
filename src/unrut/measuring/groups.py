"""Takes a reading of each group of items, as if it were a run's cohort."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from unrut.core.config import Config
from unrut.core.config_file import load_config
from unrut.core.errors import ConfigError
from unrut.core.languages import suffix_of
from unrut.core.palette import colors_of
from unrut.core.records import Attempt, Position, Verdict
from unrut.core.task import Task
from unrut.core.text import count
from unrut.measuring.accuracy import accuracy_of
from unrut.measuring.items import Item, Name
from unrut.measuring.measurement import GroupMeasurement, Measurement
from unrut.measuring.notes import how_read, oddities
from unrut.measuring.recognition import UNKNOWN, Kind, code_in, kind_of, languages_of
from unrut.measuring.sources import Source, read_items
from unrut.metrics.reading import Instrument

_MOST_PAIRS = 5_000_000
_DECIMALS = 4
# What a run's config cannot do without, and measuring never looks at.
_BARE_RUN = {"task": {"prompt": "unused"}, "model": {"name": "unused"}, "budget": {"attempts": 1}}


def measure_groups(source: Source, kind: Kind | None, prompt: str | None, overrides: Mapping[str, Any]) -> Measurement:
    if kind not in (None, *get_args(Kind)):
        raise ConfigError(f'kind must be "code" or "text", not {kind!r}.')
    if not isinstance(prompt, str | None):
        raise ConfigError(f"prompt must be a string, not a {type(prompt).__name__}.")
    config = _config(overrides)
    items, left_out = read_items(source)
    grouped = _grouped(items)
    groups = [_measure(members, kind, prompt or "", config) for members in grouped]
    labelled = [(group, [item.label for item in members]) for group, members in zip(groups, grouped, strict=True)]
    by_kind = (accuracy_of([it for it in labelled if it[0].kind == each]) for each in get_args(Kind))
    return Measurement(
        groups=groups,
        accuracy=[accuracy for accuracy in by_kind if accuracy],
        notes=[*([] if kind == "text" else [how_read(groups)]), *left_out, *oddities(grouped)],
    )


def _config(overrides: Mapping[str, Any]) -> Config:
    """By way of a run's config, so that the defaults, the checks and their messages are a run's."""
    for key in overrides:
        if str(key).partition(".")[0] != "instrument" and key != "controller.concentration":
            raise ConfigError(f"--set {key}: only instrument.KEY and controller.concentration bear on measuring.")
    config = load_config(_BARE_RUN, overrides)
    if config.instrument.settle:
        raise ConfigError("--set instrument.settle: settling pairs takes a run, with its referee model and its budget.")
    return config


def _grouped(items: Sequence[Item]) -> list[list[Item]]:
    groups: dict[Name | None, list[Item]] = defaultdict(list)
    for item in items:
        groups[item.group].append(item)
    if (pairs := sum(math.comb(len(members), 2) for members in groups.values())) > _MOST_PAIRS:
        raise ConfigError(
            f"{count(len(items), 'item')} in {count(len(groups), 'group')} make {pairs:,} pairs, and the limit is "
            f'{_MOST_PAIRS:,}. Measure a sample, or part them with "group".'
        )
    return list(groups.values())


def _measure(items: Sequence[Item], kind: Kind | None, prompt: str, config: Config) -> GroupMeasurement:
    prompt = next((item.prompt for item in items if item.prompt), prompt)
    # An empty item is to a group what a reply with no artifact is to a cohort.
    rows = [row for row, item in enumerate(items) if item.text.strip()]
    present = [items[row] for row in rows]
    kind = kind or kind_of(present)
    texts, languages = _artifacts(present, kind, prompt)
    language = "text" if kind == "text" else max(languages, key=Counter(languages).__getitem__, default=UNKNOWN)
    cohort = [_attempt(*it) for it in zip(rows, present, texts, languages, strict=True)]
    instrument = Instrument(Task(prompt=prompt, language=language), config.instrument)
    survey = instrument.read(cohort)

    categories = {row: survey.assigned[attempt.id] for row, attempt in zip(rows, cohort, strict=True)}
    similarity = np.eye(len(items))
    similarity[np.ix_(rows, rows)] = survey.similarity
    enough = survey.spread.is_evidence_for(len(items))
    return GroupMeasurement(
        **dict(survey.spread),
        group=items[0].group,
        collapsed=enough and (survey.spread.concentration or 0) > config.controller.concentration,
        enough_evidence=enough,
        kind=kind,
        language=language,
        cut=instrument.cut,
        colors=colors_of(survey.spread.counts),
        items=[item.name for item in items],
        labels=[categories.get(row) for row in range(len(items))],
        similarity=similarity.clip(-1, 1).round(_DECIMALS).tolist(),
    )


def _artifacts(items: Sequence[Item], kind: Kind, prompt: str) -> tuple[list[str], list[str]]:
    """What to compare of each item, and its language."""
    if kind == "text":
        return [item.text.strip() for item in items], ["text"] * len(items)
    programs = [code_in(item.text, None if item.language == "text" else item.language, prompt) for item in items]
    return [code for code, _ in programs], languages_of(programs)


def _attempt(row: int, item: Item, text: str, language: str) -> Attempt:
    return Attempt(
        position=Position(epoch=0, lineage=f"{row:06}", attempt=0),
        intent=None,
        artifact={f"solution{suffix_of(language)}": text},
        fingerprint=None,
        verdict=Verdict(status="no_score", behavior=item.behavior, category=item.category),
    )

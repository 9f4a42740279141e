"""A lineage's memory block: its current hypothesis, its known dead ends and a log of its attempts."""

from collections.abc import Iterable, Sequence
from functools import reduce

from unrut.core.records import Answers, Attempt, Record

_MOST_BYTES = 2_400
"""About 600 tokens in any script. The oldest entries go first."""
_ENTRY_BYTES = 240
_RECENT = 20


class Memory(Record):
    hypothesis: str | None = None
    dead_ends: tuple[str, ...] = ()
    log: tuple[str, ...] = ()
    answers: Answers | None = None
    """Its latest answers, until an attempt has acted on their decision."""


def remember(attempts: Sequence[Attempt]) -> Memory:
    """Of a long past, only the latest answers can still leave a trace."""
    past, recent = attempts[:-_RECENT], attempts[-_RECENT:]
    return reduce(with_attempt, [*[it for it in past if it.answers][-_RECENT:], *recent], Memory())


def with_attempt(memory: Memory, attempt: Attempt) -> Memory:
    """An opinion that a second look did not confirm leaves no trace here, so that it is not inherited."""
    if attempt.verdict.status == "unconfirmed":
        return memory
    hypothesis, dead_ends, answers = memory.hypothesis, memory.dead_ends, attempt.answers
    if answers and answers.decision == "pivot" and hypothesis:
        hypothesis, dead_ends = None, (*dead_ends, _entry(f"{hypothesis} Given up: {answers.opposing}"))
    if answers and answers.hypothesis:
        hypothesis = _entry(answers.hypothesis)
    dead_ends = _latest(dead_ends, _MOST_BYTES // 3)
    room = _MOST_BYTES - _size((hypothesis or "", *dead_ends))
    return Memory(
        hypothesis=hypothesis,
        dead_ends=dead_ends,
        log=_latest((*memory.log, _line(attempt)), room),
        answers=answers or (memory.answers if attempt.prediction else None),
    )


def _line(attempt: Attempt) -> str:
    verdict, score = attempt.verdict, attempt.verdict.told
    if score is None:
        outcome = f"failed ({verdict.status.replace('_', ' ')})"
    else:
        opinion = " in a judge's opinion" if verdict.judged else ""
        outcome = f"scored {score:.8g}{opinion}, {'a gain' if attempt.improved else 'no gain'}"
    if attempt.prediction:
        return _entry(f"Attempt {attempt.position.attempt}, your probe, {outcome}. You predicted: {attempt.prediction}")
    return f"Attempt {attempt.position.attempt} {outcome}."


def _entry(text: str) -> str:
    return " ".join(text.split()).encode()[:_ENTRY_BYTES].decode(errors="ignore")


def _latest(entries: tuple[str, ...], room: int) -> tuple[str, ...]:
    while _size(entries) > room:
        entries = entries[1:]
    return entries


def _size(entries: Iterable[str]) -> int:
    return sum(len(entry.encode()) for entry in entries)

"""Tests that a lineage writes for itself before its first attempt, as in the Reflexion paper."""

import ast
from contextlib import suppress

from unrut.cohort.brief import Brief
from unrut.cohort.consult import consult
from unrut.cohort.toolkit import Toolkit
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.replies import visible_text

_MOST_TESTS = 8
_LONGEST_TEST = 1_000


async def with_own_tests(brief: Brief, tools: Toolkit) -> Brief:
    if not tools.config.evaluator.self_written or brief.own_tests is not None:
        return brief
    text = ""
    with suppress(ContextOverflow, Refused):
        text = visible_text(await consult("tester", brief, tools))
    asserts = list(dict.fromkeys(filter(_is_assert, map(str.strip, text.splitlines()))))
    if not asserts:
        tools.note(f"{tools.config.model_for('tester').name} wrote no usable test, so a lineage went without its own.")
    return brief.but(own_tests="\n".join(asserts[:_MOST_TESTS]))


def _is_assert(line: str) -> bool:
    if not line.startswith("assert") or len(line) > _LONGEST_TEST:
        return False
    try:
        return [type(statement) for statement in ast.parse(line).body] == [ast.Assert]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False

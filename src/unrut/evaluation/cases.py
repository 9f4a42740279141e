"""What one evaluation is to check, beyond what its evaluator holds."""

from typing import Self

from pydantic import JsonValue

from unrut.core.problem import Problem, Tests
from unrut.core.records import Record


class Cases(Record):
    public: Tests | None = None
    hidden: Tests | None = None
    own: Tests | None = None
    """What the lineage wrote for itself."""
    problem: dict[str, JsonValue] | None = None
    """In a suite, the problem's line of the file."""

    @classmethod
    def of(cls, problem: Problem | None) -> Self:
        return cls(public=problem.public, hidden=problem.hidden, problem=problem.data) if problem else cls()

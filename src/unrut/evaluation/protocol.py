"""What every evaluator is."""

from typing import Protocol

from unrut.core.records import Artifact, Isolation, Verdict
from unrut.evaluation.cases import Cases


class Evaluator(Protocol):
    isolation: Isolation

    async def evaluate(self, artifact: Artifact, cases: Cases | None = None) -> Verdict:
        """Whatever the artifact does becomes a verdict. Cancelling kills the evaluation."""

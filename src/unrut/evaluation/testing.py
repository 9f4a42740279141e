"""The `tests` evaluator. Public and self-written tests steer; hidden ones decide, and nothing that they say is kept."""

import json
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from unrut.core.errors import ConfigError
from unrut.core.problem import Tests
from unrut.core.records import Artifact, Verdict
from unrut.evaluation.cases import Cases
from unrut.evaluation.protocol import Evaluator

_UNSOLVED = "The task is not solved yet. Look for inputs that it handles wrongly, and for parts of the task it misses."


class TestsEvaluator:
    """Each set of tests runs in a job of its own, so the hidden ones are nowhere that a public run can read."""

    def __init__(self, runner: Evaluator, given: Cases, main_file: str) -> None:
        self.isolation = runner.isolation
        self._runner = runner
        self._given = given
        self._main_file = main_file

    async def check_imports(self, files: Iterable[str]) -> None:
        """Refuse tests that import what is neither installed nor one of the candidate's `files`."""
        own = {part for name in files for part in PurePosixPath(name).with_suffix("").parts}
        for tests in filter(None, (self._given.public, self._given.hidden)):
            request = {"imports": [name for name in tests.imports if name not in own]}
            if missing := (await self._runner.evaluate({"request.json": json.dumps(request)})).feedback:
                raise ConfigError(
                    f"{tests.name} needs what cannot be imported: {missing}. Install it, or set evaluator.python. "
                    f"The candidate is the module {PurePosixPath(self._main_file).stem}."
                )

    async def evaluate(self, artifact: Artifact, cases: Cases | None = None) -> Verdict:
        cases = self._given.but(**{name: it for name, it in cases or () if it})
        sets = (cases.public, cases.own, cases.hidden)
        preamble = next((tests.preamble for tests in sets if tests and tests.preamble), "")
        public, own, hidden = [await self._run(artifact, tests, preamble) for tests in sets]
        steering = {label: it for label, it in (("tests", public), ("tests of your own", own)) if it}
        if failure := next((it for it in steering.values() if it.status != "ok"), None):
            return failure
        if not (hidden or own) and public:
            return public.but(feedback=_report(steering))

        deciding = hidden or public
        score = (deciding.score if deciding else None) or 0.0
        passed, total = (sum(it.metrics[key] for it in steering.values()) for key in ("passed", "tests"))
        if hidden and public and public.score != 1:  # It is no success while a public test fails.
            score = min(score, public.score or 0.0)
        unsolved = [_UNSOLVED] if passed == total and score < 1 else []
        return Verdict(
            status="ok",
            score=score,
            public_score=passed / total if total else float(score == 1),
            feedback="\n\n".join(filter(None, [_report(steering), *unsolved])),
            metrics={name: it.score or 0.0 for name, it in (("public", public), ("own", own)) if it},
        )

    async def _run(self, artifact: Artifact, tests: Tests | None, preamble: str) -> Verdict | None:
        if tests is None:
            return None
        request = {
            "artifact": artifact,
            "main": self._main_file,
            "name": tests.name,
            "tests": tests.source,
            "preamble": preamble,
            "pytest": tests.is_pytest,
        }
        return await self._runner.evaluate({"request.json": json.dumps(request)})


def _report(verdicts: Mapping[str, Verdict]) -> str:
    parts = (
        f"{it.metrics['passed']:.0f} of {it.metrics['tests']:.0f} {label} pass.\n\n{it.feedback}".strip()
        for label, it in verdicts.items()
    )
    return "\n\n".join(parts)

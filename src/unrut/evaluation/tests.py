"""The `tests` evaluator. Public and self-written tests steer; hidden ones decide, and nothing that they say is kept."""

import os
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from unrut.core.errors import ConfigError
from unrut.core.records import Artifact, Verdict
from unrut.core.suite import Tests
from unrut.evaluation.bundle import Bundle
from unrut.evaluation.protocol import Cases, Evaluator
from unrut.evaluation.separation import needs_one_process
from unrut.evaluation.verdicts import of_function
from unrut.sandbox.limits import SandboxLimits
from unrut.sandbox.sandbox import Program, Request, Sandbox, open_sandbox

_UNSOLVED = "The task is not solved yet. Look for inputs that it handles wrongly, and for parts of the task it misses."


@asynccontextmanager
async def open_tests(bundle: Bundle, cases: Cases, limits: SandboxLimits) -> AsyncIterator[Evaluator]:
    needs_pytest = any(tests.is_pytest for tests in (cases.public, cases.hidden) if tests)
    entry = {"tests": bundle.candidate, "imports": bundle.imports, "pytest": needs_pytest}
    program = Program("The test runner", entry, _without_hidden(bundle, limits).unpack)
    async with open_sandbox(program, limits) as sandbox:
        evaluator = _TestsEvaluator(sandbox, cases, bundle)
        await evaluator.check_imports(bundle.candidate)
        yield evaluator


def _without_hidden(bundle: Bundle, limits: SandboxLimits) -> Bundle:
    """A suite's file holds hidden tests, and may lie among the files that travel."""
    config, hidden = limits.grants, set(map(os.path.realpath, limits.hidden))
    folder = config.folder or next((it.parent for it in (config.file, config.hidden) if it), Path())
    files = {name: data for name, data in bundle.files.items() if os.path.realpath(folder / name) not in hidden}
    return replace(bundle, files=files)


class _TestsEvaluator:
    """Each set of tests runs in a process of its own, and the solution anew: in another beside it, or in the same."""

    def __init__(self, sandbox: Sandbox, given: Cases, bundle: Bundle) -> None:
        self.isolation = sandbox.isolation
        self._sandbox = sandbox
        self._given = given
        self._bundle = bundle

    async def check_imports(self, files: Iterable[str]) -> None:
        """Refuse tests that import what is neither installed nor one of the candidate's `files`."""
        own = {part for name in files for part in PurePosixPath(name).with_suffix("").parts}
        for tests in filter(None, (self._given.public, self._given.hidden)):
            request = {"imports": [name for name in tests.imports if name not in own]}
            if missing := of_function(await self._sandbox.call(Request.of_json(request))).feedback:
                raise ConfigError(
                    f"{tests.name} needs what cannot be imported: {missing}. Install it, or set evaluator.python. "
                    f"The candidate is the module {PurePosixPath(self._bundle.candidate[0]).stem}."
                )

    async def evaluate(self, artifact: Artifact, cases: Cases | None = None) -> Verdict:
        cases = self._given.but(**{name: it for name, it in cases or () if it})
        sets = (cases.public, cases.own, cases.hidden)
        preamble = next((tests.preamble for tests in sets if tests and tests.preamble), "")
        setting = self._sandbox.limits.grants.separate
        separate = not needs_one_process(self._bundle, cases) if setting == "auto" else setting
        public, own, hidden = [await self._run(artifact, tests, preamble, separate=separate) for tests in sets]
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

    async def _run(self, artifact: Artifact, tests: Tests | None, preamble: str, *, separate: bool) -> Verdict | None:
        if tests is None:
            return None
        request = {
            "artifact": artifact,
            "name": tests.name,
            "tests": tests.source,
            "preamble": preamble,
            "pytest": tests.is_pytest,
            "separate": separate,
        }
        return of_function(await self._sandbox.measure(Request.of_json(request)))


def _report(verdicts: Mapping[str, Verdict]) -> str:
    parts = (
        f"{it.metrics['passed']:.0f} of {it.metrics['tests']:.0f} {label} pass.\n\n{it.feedback}".strip()
        for label, it in verdicts.items()
    )
    return "\n\n".join(parts)

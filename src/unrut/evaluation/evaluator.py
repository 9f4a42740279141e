"""The evaluators that run code: an artifact goes into the sandbox, and a verdict comes out."""

import json
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath

import cloudpickle

from unrut.core.config import EvaluatorConfig
from unrut.core.errors import ConfigError
from unrut.core.patch import patch_in
from unrut.core.paths import BadPath
from unrut.core.records import Artifact, Verdict
from unrut.evaluation import verdicts
from unrut.evaluation.bundle import Bundle
from unrut.evaluation.protocol import Cases, Evaluator
from unrut.evaluation.tests import open_tests
from unrut.repository.store import BadChange, Store
from unrut.sandbox.limits import SandboxLimits, with_interpreter
from unrut.sandbox.outcome import Outcome
from unrut.sandbox.sandbox import ARTIFACT, SCRATCH, Program, Request, Sandbox, open_sandbox
from unrut.sandbox.scratch import ARTIFACT_FOLDER

_PATH = "{path}"
_PROBLEM = "{problem}"

_Reader = Callable[[Outcome], Verdict]


@asynccontextmanager
async def open_evaluator(
    config: EvaluatorConfig, bundle: Bundle, *, hidden: Sequence[Path], parallel: int, store: Store | None = None
) -> AsyncIterator[Evaluator]:
    """Load the evaluator in a sandbox that cannot see `hidden`, for up to `parallel` evaluations at once."""
    limits = SandboxLimits.of(config, bundle.env, bundle.files, hidden, parallel)
    opening: AbstractAsyncContextManager[Evaluator]
    if bundle.cases:
        opening = open_tests(bundle, bundle.cases, limits)
    elif config.command:
        words = _words(config.command, limits.python)
        # Only the words before the artifact can be checked ahead of time.
        entry = {"command": list(takewhile(lambda word: _PATH not in word, words))}
        program = Program("The evaluator command", entry, bundle.unpack)
        opening = _open(program, limits, words, verdicts.of_command, store)
    else:
        opening = _open(_function(bundle), limits, [_PATH, _PROBLEM], verdicts.of_function, store)
    async with opening as evaluator:
        yield evaluator


@asynccontextmanager
async def open_rule(
    config: EvaluatorConfig, bundle: Bundle, *, hidden: Sequence[Path], parallel: int, store: Store | None = None
) -> AsyncIterator[Evaluator]:
    """Likewise for a validation rule. Its verdict is `ok`, or says what is wrong."""
    program = Program(f"The rule {bundle.entry}", {"file": bundle.entry, "name": "validate"}, bundle.unpack)
    limits = SandboxLimits.of(config, bundle.env, bundle.files, hidden, parallel)
    async with _open(program, limits, [_PATH], verdicts.of_rule, store) as rule:
        yield rule


@asynccontextmanager
async def _open(
    program: Program, limits: SandboxLimits, words: Sequence[str], read: _Reader, store: Store | None
) -> AsyncIterator[Evaluator]:
    async with open_sandbox(replace(program, copies={ARTIFACT_FOLDER: store.tree} if store else {}), limits) as sandbox:
        yield _RepoEvaluator(sandbox, words, read, store) if store else _SandboxedEvaluator(sandbox, words, read)


class _SandboxedEvaluator:
    def __init__(self, sandbox: Sandbox, words: Sequence[str], read: _Reader) -> None:
        self.isolation = sandbox.isolation
        self._sandbox = sandbox
        self._words = words
        self._read = read

    async def evaluate(self, artifact: Artifact, cases: Cases | None = None) -> Verdict:
        """The program gets the artifact's file, or its folder if it has several."""
        if not artifact:
            return Verdict(status="error", feedback="The artifact has no files.")
        path = str(PurePosixPath(ARTIFACT, *artifact)) if len(artifact) == 1 else ARTIFACT
        files = {}
        if cases and cases.problem is not None and any(_PROBLEM in word for word in self._words):
            files["problem.json"] = json.dumps(cases.problem)
        try:
            return self._read(await self._sandbox.measure(Request(_arguments(self._words, path), files, artifact)))
        except BadPath as error:
            return Verdict(status="error", feedback=str(error))


class _RepoEvaluator:
    def __init__(self, sandbox: Sandbox, words: Sequence[str], read: _Reader, store: Store) -> None:
        self.isolation = sandbox.isolation
        self._sandbox = sandbox
        self._request = Request(_arguments(words, ARTIFACT))
        self._read = read
        self._store = store

    async def evaluate(self, artifact: Artifact, cases: Cases | None = None) -> Verdict:
        """The program gets the folder of a copy of the base, with the artifact's patch applied."""
        try:
            apply = partial(self._store.apply, patch_in(artifact))
            return self._read(await self._sandbox.measure(self._request, apply))
        except BadChange as error:
            return Verdict(status="error", feedback=str(error))


def _arguments(words: Sequence[str], path: str) -> list[str]:
    return [word.replace(_PROBLEM, f"{SCRATCH}/problem.json").replace(_PATH, path) for word in words]


def _words(command: Sequence[str], python: Path) -> list[str]:
    if _PATH in command[0]:
        raise ConfigError("evaluator.command: the first word must be a program, as in [sh, '{path}'].")
    words = with_interpreter(command, python)
    return words if any(_PATH in word for word in words) else [*words, _PATH]


def _function(bundle: Bundle) -> Program:
    main = next(iter(bundle.candidate), "")
    entry: dict[str, object] = {"file": bundle.entry, "name": "evaluate"}
    if bundle.function is None:
        return Program(f"The evaluator {bundle.entry}", entry, bundle.unpack, main_file=main, imports=bundle.imports)
    # Another interpreter may lack the package that a function needs in order to load.
    package = {f"cloudpickle/{it.name}": it.read_bytes() for it in Path(cloudpickle.__file__).parent.glob("*.py")}
    entry = {"pickled": "../pickled", "cloudpickle": "../cloudpickle/__init__.py", "version": sys.version_info[:2]}
    beside = {"pickled": bundle.function, **package}
    return Program("The evaluator function", entry, bundle.unpack, beside, main_file=main, imports=bundle.imports)

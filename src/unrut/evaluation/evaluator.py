"""The evaluators that run code: an artifact goes into the sandbox, and a verdict comes out."""

import asyncio
import errno
import json
import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath

import cloudpickle

from unrut.core.config import EvaluatorConfig
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.records import Artifact, Verdict
from unrut.evaluation import feedback, inside, verdicts
from unrut.evaluation.bundle import Bundle
from unrut.evaluation.cases import Cases
from unrut.evaluation.job import Outcome
from unrut.evaluation.protocol import Evaluator
from unrut.evaluation.requirements import installed
from unrut.evaluation.sandbox import Sandbox, open_sandbox
from unrut.evaluation.scratch import Scratch
from unrut.evaluation.terms import NotLoaded, Terms
from unrut.evaluation.testing import TestsEvaluator

_PLACEHOLDER = "{path}"
_PROBLEM = "{problem}"
_TEST_RUNNER = Path(inside.__file__).with_name("testing.py")
_ARTIFACT = "artifact"
_DEEPEST_PATH = 50
_BAD_NAME = {errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.EILSEQ}


@asynccontextmanager
async def open_evaluator(
    config: EvaluatorConfig, bundle: Bundle, *, hidden: Sequence[Path], parallel: int
) -> AsyncIterator[Evaluator]:
    """Load the evaluator in a sandbox that cannot see `hidden`, for up to `parallel` evaluations at once."""
    terms = terms_of(config, bundle, hidden)
    if bundle.cases:
        async with load_sandbox("The test runner", terms, partial(_install_runner, bundle)) as sandbox:
            runner = _SandboxedEvaluator(sandbox, terms, [_PLACEHOLDER], verdicts.of_function, parallel)
            evaluator = TestsEvaluator(runner, bundle.cases, bundle.candidate[0])
            await evaluator.check_imports(bundle.candidate)
            yield evaluator
        return
    command = _command(config, terms.python)
    name = f"The evaluator {bundle.entry or ('command' if command else 'function')}"
    read = verdicts.of_command if command else verdicts.of_function
    async with load_sandbox(name, terms, partial(_install, bundle, command, "evaluate")) as sandbox:
        yield _SandboxedEvaluator(sandbox, terms, command or [_PLACEHOLDER, _PROBLEM], read, parallel)


@asynccontextmanager
async def open_rule(
    config: EvaluatorConfig, bundle: Bundle, *, hidden: Sequence[Path], parallel: int
) -> AsyncIterator[Evaluator]:
    """Likewise for a validation rule. Its verdict is `ok`, or says what is wrong."""
    terms = terms_of(config, bundle, hidden)
    async with load_sandbox(f"The rule {bundle.entry}", terms, partial(_install, bundle, None, "validate")) as sandbox:
        yield _SandboxedEvaluator(sandbox, terms, [_PLACEHOLDER], verdicts.of_rule, parallel)


@asynccontextmanager
async def load_sandbox(
    name: str, terms: Terms, install: Callable[[Path], Mapping[str, object]]
) -> AsyncIterator[Sandbox]:
    async with AsyncExitStack() as stack:
        try:
            sandbox = await stack.enter_async_context(open_sandbox(terms, install))
        except NotLoaded as error:
            reason = feedback.with_hints(feedback.compose(str(error), {}, terms, {}), terms)
            raise ConfigError(f"{name} could not be loaded.\n{reason}") from None
        yield sandbox


class _SandboxedEvaluator:
    def __init__(
        self,
        sandbox: Sandbox,
        terms: Terms,
        words: Sequence[str],
        read: Callable[[Outcome, Terms], Verdict],
        parallel: int,
    ) -> None:
        self.isolation = sandbox.isolation
        self._sandbox = sandbox
        self._terms = terms
        self._words = words
        self._read = read
        self._turns = asyncio.Semaphore(parallel)

    async def evaluate(self, artifact: Artifact, cases: Cases | None = None) -> Verdict:
        try:
            async with self._turns, self._sandbox.scratch() as scratch:
                path = _write(artifact, scratch.path / _ARTIFACT)
                problem = scratch.path / "problem.json"
                if cases and cases.problem is not None and any(_PROBLEM in word for word in self._words):
                    problem.write_text(json.dumps(cases.problem))
                arguments = [it.replace(_PLACEHOLDER, str(path)).replace(_PROBLEM, str(problem)) for it in self._words]
                outcome = await self._sandbox.run(arguments, scratch)
        except _Rejected as error:
            return Verdict(status="error", feedback=str(error))
        except OSError as error:
            raise UnrutError(f"An evaluation could not be set up in {self._sandbox.root}: {error}.") from error
        return self._verdict(outcome, scratch)

    def _verdict(self, outcome: Outcome, scratch: Scratch) -> Verdict:
        verdict = self._read(outcome, self._terms)
        places = {
            **{str(path): "." for path in (scratch.path / _ARTIFACT, scratch.working, self._sandbox.files)},
            str(scratch.temporary): "$TMPDIR",
            str(scratch.path): "..",
            str(self._sandbox.root): "$SANDBOX",
        }
        if verdict.status == "ok":
            return verdict.but(feedback=feedback.compose(verdict.feedback, {}, self._terms, places))
        streams = {"stdout": outcome.output, "stderr": outcome.errors}
        text = feedback.compose(verdict.feedback, streams, self._terms, places)
        return verdict.but(feedback=feedback.with_hints(text, self._terms))


class _Rejected(Exception):
    """The artifact cannot be laid out as files."""


def _write(artifact: Artifact, folder: Path) -> Path:
    """Write the artifact, and return its file, or its folder if it has several."""
    if not artifact:
        raise _Rejected("The artifact has no files.")
    for name, text in artifact.items():
        path = PurePosixPath(name)
        shown = repr(name[:200])
        if (
            path.is_absolute()
            or ".." in path.parts
            or not name.isprintable()
            or not 0 < len(path.parts) <= _DEEPEST_PATH
        ):
            raise _Rejected(f"The path {shown} is not allowed. Use a plain relative path, within the artifact.")
        try:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.encode(errors="replace"))
        except OSError as error:
            if error.errno in _BAD_NAME:
                raise _Rejected(f"The path {shown} cannot be used: {error.strerror}.") from None
            raise
    return folder / next(iter(artifact)) if len(artifact) == 1 else folder


def terms_of(config: EvaluatorConfig, bundle: Bundle, hidden: Sequence[Path], *, section: str = "evaluator") -> Terms:
    """`section` is where in the config the grants stand."""
    if config.container:  # Its paths are not this machine's, and so are not looked for.
        python = config.python or Path("python3")
    else:
        python = _interpreter(config.python or Path(sys.executable), section)
        if missing := next((path for path in config.read if not path.exists()), None):
            raise ConfigError(f"{section}.read: there is no file or folder {missing}.")
    # What Ray has reserved, and what was installed for the evaluator, need no grant of their own.
    given = {name: os.environ[name] for name in ("CUDA_VISIBLE_DEVICES",) if config.resources and name in os.environ}
    cpus = next((int(amount) for name, amount in config.resources.items() if name.lower() == "cpu"), 0)
    given |= {f"{library}_NUM_THREADS": str(cpus) for library in ("OMP", "OPENBLAS", "MKL") if cpus}
    if config.requirements and section == "evaluator":
        given["PYTHONPATH"] = str(installed(config.requirements, python, bundle.files))
    return Terms(
        settings=given,
        seconds=config.timeout,
        megabytes=config.memory,
        python=python,
        env=bundle.env,
        network=config.network,
        read=config.read,
        hidden=hidden,
        container=config.container or (),
    )


def _interpreter(given: Path, section: str) -> Path:
    python = given / "bin" / "python" if given.is_dir() else given
    if not python.is_file():
        raise ConfigError(f"{section}.python: there is no interpreter {python}.")
    return python


def _command(config: EvaluatorConfig, python: Path) -> list[str] | None:
    if not config.command:
        return None
    words = list(config.command)
    if _PLACEHOLDER in words[0]:
        raise ConfigError("evaluator.command: the first word must be a program, as in [sh, '{path}'].")
    if words[0] in ("python", "python3"):
        words[0] = str(python)
    return words if any(_PLACEHOLDER in word for word in words) else [*words, _PLACEHOLDER]


def _install(bundle: Bundle, command: list[str] | None, function: str, folder: Path) -> Mapping[str, object]:
    bundle.unpack(folder)
    if command:
        # Only the words before the artifact can be checked ahead of time.
        return {"command": list(takewhile(lambda word: _PLACEHOLDER not in word, command))}
    if bundle.function is None:
        return {"file": bundle.entry, "name": function}
    pickled = folder.with_name("function.pickle")
    pickled.write_bytes(bundle.function)
    # Another interpreter may lack the package that a function needs in order to load.
    package = shutil.copytree(Path(cloudpickle.__file__).parent, folder.with_name("cloudpickle"))
    return {"pickled": str(pickled), "cloudpickle": str(package / "__init__.py"), "version": sys.version_info[:2]}


def _install_runner(bundle: Bundle, folder: Path) -> Mapping[str, object]:
    bundle.unpack(folder)
    runner = folder.with_name("runner") / "unrut_tests.py"
    runner.parent.mkdir()
    runner.write_bytes(_TEST_RUNNER.read_bytes())
    return {"file": str(runner), "name": "evaluate"}

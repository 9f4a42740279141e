"""Where an agent's commands run. A workspace exists as a folder only for the length of one sandbox job."""

import asyncio
import os
import re
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from unrut.core.config import Config
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.records import Artifact, Observation, Status
from unrut.core.text import clip
from unrut.evaluation import feedback
from unrut.evaluation.agent_command import locate, own_script, with_interpreter
from unrut.evaluation.agent_usage import read_usage
from unrut.evaluation.bundle import Bundle
from unrut.evaluation.evaluator import terms_of
from unrut.evaluation.job import Outcome
from unrut.evaluation.sandbox import Sandbox, open_sandbox
from unrut.evaluation.scratch import Scratch
from unrut.evaluation.snapshot import Snapshot, Unfit, lay_out
from unrut.evaluation.terms import NotLoaded, Terms
from unrut.evaluation.waiting import to_the_end

# Takes a file for standard input, any variables, and the words. One stream keeps output and errors in their order.
_LAUNCHER = ("/bin/sh", "-c", 'exec env "$@" <"$0" 2>&1')
_SCRIPT_FOLDER = "agent"
_LONGEST_LIST = 500
# Other granted values, such as paths, may rightly stand in an agent's files.
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SHORTEST_SECRET = 8


def pack_workbench(config: Config) -> Bundle:
    """Read the granted variables, and the agent's own script if it has one, on the driver."""
    names = config.actor_grants.env
    if unset := [name for name in names if name not in os.environ]:
        raise ConfigError(f"actor.env: not set in the environment: {', '.join(unset)}.")
    bundle = Bundle(env={name: os.environ[name] for name in names})
    if not (script := own_script(config)):
        return bundle
    word, path = script
    try:
        return replace(bundle, files={path.name: path.read_bytes()}, executables=frozenset([path.name]), entry=word)
    except OSError as error:
        raise ConfigError(f"actor.command: {path} cannot be read: {error.strerror}.") from None


@asynccontextmanager
async def open_workbench(
    config: Config, bundle: Bundle, *, hidden: Sequence[Path], parallel: int
) -> AsyncIterator["Workbench"]:
    """Start a sandbox that cannot see `hidden`, for up to `parallel` tools at once and any number of agents."""
    terms = terms_of(config.actor_grants, bundle, hidden, section="actor")
    words: Sequence[str] = ()
    program = _LAUNCHER[0]
    if config.actor.command and terms.container:
        words = with_interpreter(config.actor.command, terms.python)
        if words[0] != bundle.entry:
            program = words[0]  # Only the container can tell whether it is there.
    elif config.actor.command:
        command = locate(config.actor.command, terms.python, own=bundle.entry)
        terms, words = replace(terms, read=[*terms.read, *command.needs]), command.words
    async with AsyncExitStack() as stack:
        try:
            sandbox = await stack.enter_async_context(open_sandbox(terms, partial(_install, bundle, program)))
        except NotLoaded as error:
            raise ConfigError(f"The actor's sandbox could not be started.\n{_shown(str(error), terms, {})}") from None
        scripts = sandbox.files.with_name(_SCRIPT_FOLDER)
        agent = [str(scripts / Path(word).name) if word == bundle.entry else word for word in words]
        yield Workbench(sandbox, terms, agent, megabytes=config.actor.workspace_mb, parallel=parallel)


class Workbench:
    """Keeps nothing from one call to the next: the files that it is given are all that a command finds."""

    def __init__(
        self, sandbox: Sandbox, terms: Terms, agent: Sequence[str], *, megabytes: float, parallel: int
    ) -> None:
        self.isolation = sandbox.isolation
        self._sandbox = sandbox
        self._terms = terms
        self._agent = agent
        self._megabytes = megabytes
        self._turns = asyncio.Semaphore(parallel)
        self._secrets = {
            name: value
            for name, value in terms.env.items()
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
        }

    async def run(self, words: Sequence[str], workspace: Artifact, archive: Artifact) -> Observation:
        """Run a tool's command. However it ends, only a workspace that cannot be kept is a failure."""
        async with self._turns, self._laid_out(workspace, archive) as scratch:
            command = with_interpreter(words, self._terms.python)
            outcome = await self._sandbox.run([*_LAUNCHER, os.devnull, *command], scratch)
            return await self._observe(outcome, scratch, workspace)

    async def run_agent(self, brief: str, workspace: Artifact, archive: Artifact) -> Observation:
        """Run `actor.command` for one attempt. It mostly waits for a model, so it takes no turn."""
        async with self._laid_out(workspace, archive) as scratch:
            brief_file, usage_file = scratch.path / "brief.md", scratch.path / "usage.json"
            brief_file.write_bytes(brief.encode())
            variables = (f"UNRUT_BRIEF={brief_file}", f"UNRUT_USAGE={usage_file}")
            outcome = await self._sandbox.run([*_LAUNCHER, str(brief_file), *variables, *self._agent], scratch)
            observation = await self._observe(outcome, scratch, workspace)
            usage, fault = read_usage(usage_file, is_final=not outcome.exceeded)
        return observation.but(
            text=f"{observation.text}\n\n{fault}" if fault else observation.text,
            failure=observation.failure or _agents_failure(outcome, has_worked=bool(observation.changes)),
            usage=usage,
        )

    @asynccontextmanager
    async def _laid_out(self, workspace: Artifact, archive: Artifact) -> AsyncIterator[Scratch]:
        try:
            async with self._sandbox.scratch() as scratch:
                try:
                    await to_the_end(asyncio.to_thread(lay_out, workspace, archive, scratch.working))
                    yield scratch
                finally:
                    # At once, so that even where the sandbox has gaps no job finds the files of one that has ended.
                    await to_the_end(asyncio.to_thread(scratch.reset))
        except OSError as error:
            raise UnrutError(f"A workspace could not be set up in {self._sandbox.root}: {error}.") from error

    async def _observe(self, outcome: Outcome, scratch: Scratch, before: Artifact) -> Observation:
        places = {
            str(scratch.working): ".",
            str(scratch.temporary): "$TMPDIR",
            str(scratch.path): "..",
            str(self._sandbox.root): "$SANDBOX",
        }
        output = _shown((outcome.output + outcome.errors).rstrip(), self._terms, places)
        text = f"{output}\n\n{_ending(outcome, self._terms)}".lstrip("\n")
        take = partial(Snapshot, scratch.working, megabytes=self._megabytes, secrets=self._secrets)
        try:
            after = await to_the_end(asyncio.to_thread(take))
        except Unfit as error:
            reason = feedback.compose(str(error), {}, self._terms, places)
            return Observation(text=f"{text}\n\n{reason} The workspace was put back as it was.", failure="invalid")
        if after.left_out:
            text += f"\n\nNot kept: {clip(', '.join(after.left_out), _LONGEST_LIST)}."
        written = {name: content for name, content in after.files.items() if before.get(name) != content}
        return Observation(text=text, changes={**{name: None for name in before if name not in after.files}, **written})


def _install(bundle: Bundle, program: str, folder: Path) -> Mapping[str, object]:
    bundle.unpack(folder.with_name(_SCRIPT_FOLDER))
    return {"command": [program]}


def _shown(output: str, terms: Terms, places: Mapping[str, str]) -> str:
    """Output fit for a model to read, with the actor's grant behind each denial in it."""
    text = feedback.compose(output, {}, terms, places)
    hints = feedback.with_hints(text, terms).removeprefix(text).replace("evaluator.folder", "the workspace")
    return text + re.sub(r"evaluator\.(env|network|read|python)", r"actor.\1", hints)


def _ending(outcome: Outcome, terms: Terms) -> str:
    if outcome.exceeded == "time":
        return f"Stopped at the time limit of {terms.seconds:g} seconds (actor.timeout)."
    if outcome.exceeded == "memory":
        return f"Stopped at the memory limit of {terms.megabytes:,} MB (evaluator.memory)."
    if outcome.code is None:
        return "The sandbox's server was killed while the command ran."
    if outcome.code < 0:
        return f"Died of signal {-outcome.code}: {signal.strsignal(-outcome.code)}."
    return f"Exit code {outcome.code}."


def _agents_failure(outcome: Outcome, *, has_worked: bool) -> Status | None:
    if outcome.exceeded == "time":
        return "timeout"
    if outcome.exceeded or outcome.code is None or outcome.code < 0:
        return "crashed"
    # Agents also exit with an error at a step or cost limit of their own, and what they made by then may be good.
    return "error" if outcome.code and not has_worked else None

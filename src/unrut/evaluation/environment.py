"""The `environment` evaluator: a text world with Gymnasium's `reset` and `step`, whose reward is the verdict."""

import hashlib
import json
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from unrut.core.config import Config
from unrut.core.errors import UnrutError
from unrut.core.records import Artifact, Observation, Status, Verdict
from unrut.core.text import clip, count
from unrut.evaluation import feedback, verdicts
from unrut.evaluation.bundle import Bundle
from unrut.evaluation.cases import Cases
from unrut.evaluation.evaluator import load_sandbox, terms_of
from unrut.evaluation.job import Conversation, Outcome
from unrut.evaluation.sandbox import Sandbox
from unrut.evaluation.terms import Terms

_TEXTWORLD = Path(__file__).parents[1] / "textworld.py"
_LAST_OBSERVATION_LIMIT = 1_000


class Episode:
    """One play of the environment, in a process that starts at the first move. After a failure it is over."""

    def __init__(
        self, sandbox: Sandbox, terms: Terms, opening: Mapping[str, JsonValue], cleanup: AsyncExitStack
    ) -> None:
        self._sandbox = sandbox
        self._terms = terms
        self._opening = opening
        self._cleanup = cleanup
        self._conversation: Conversation | None = None
        self._places: dict[str, str] = {}

    async def reset(self) -> Observation:
        return await self._play(self._opening, "at its reset")

    async def step(self, action: str) -> Observation:
        return await self._play({"action": action}, f'at the action "{clip(action, 200)}"')

    async def _play(self, move: Mapping[str, JsonValue], when: str) -> Observation:
        self._conversation = self._conversation or await self._start()
        match await self._conversation.ask(move):
            case Outcome() as outcome:
                status, reason = _how_it_died(outcome, self._terms)
                return self._failure(status, when, reason, {"stdout": outcome.output, "stderr": outcome.errors})
            case {"fault": str(reason)}:
                return self._failure("error", when, reason, {})
            case answer:
                # Scrubbed of this job's folder too, or a replay in another would not see the same.
                text = feedback.compose(answer["text"], {}, self._terms, self._places)
                return Observation(text=text, reward=answer["reward"], done=answer["done"])

    async def _start(self) -> Conversation:
        sandbox, enter = self._sandbox, self._cleanup.enter_async_context
        try:
            scratch = await enter(sandbox.scratch())
            self._places = {
                **{str(path): "." for path in (scratch.working, sandbox.files)},
                str(scratch.temporary): "$TMPDIR",
                str(sandbox.root): "$SANDBOX",
            }
            return await enter(sandbox.converse([], scratch))
        except OSError as error:
            raise UnrutError(f"An episode could not be set up in {sandbox.root}: {error}.") from error

    def _failure(self, status: Status, when: str, reason: str, streams: Mapping[str, str]) -> Observation:
        text = feedback.compose(f"The environment failed {when}.\n{reason}", streams, self._terms, self._places)
        return Observation(text=feedback.with_hints(text, self._terms), failure=status)


class Environment:
    def __init__(self, sandbox: Sandbox, terms: Terms, seed: int) -> None:
        self.isolation = sandbox.isolation
        self._sandbox = sandbox
        self._terms = terms
        self._seed = seed

    @asynccontextmanager
    async def episode(self, problem: dict[str, JsonValue] | None) -> AsyncIterator[Episode]:
        """Every episode of a problem has the same seed: a retry is of the same task, and a replay sees the same."""
        digest = hashlib.sha256(json.dumps([self._seed, problem], sort_keys=True).encode()).digest()
        opening: dict[str, JsonValue] = {"problem": problem, "seed": int.from_bytes(digest[:4]) >> 1}
        async with AsyncExitStack() as cleanup:
            yield Episode(self._sandbox, self._terms, opening, cleanup)

    async def evaluate(self, artifact: Artifact, cases: Cases | None = None) -> Verdict:
        """Replay the actions, one to a line, for as long as the episode lasts."""
        actions = [line.strip() for text in artifact.values() for line in text.split("\n") if line.strip()]
        async with self.episode(cases.problem if cases else None) as episode:
            seen = [await episode.reset()]
            for action in actions:
                if is_final(seen[-1]):
                    break
                seen.append(await episode.step(action))
        return verdict_of(seen)


def is_final(observation: Observation) -> bool:
    return observation.done or observation.failure is not None


def verdict_of(seen: Sequence[Observation], ending: str | None = None) -> Verdict:
    """What an episode comes to, from its reset on. `ending` says why it was stopped, if it was."""
    last, steps = seen[-1], len(seen) - 1
    if last.failure:
        return Verdict(status=last.failure, feedback=last.text)
    if not steps:
        return Verdict(status="no_artifact", feedback=f"It took no action. {ending or ''}".strip())
    # Rounded, so that ten rewards of 0.1 reach a target of 1.
    score = round(sum(it.reward for it in seen), 12)
    if not math.isfinite(score):
        return Verdict(status="no_score", feedback="The rewards add up to more than a number can hold.")
    how = ending or f"The episode {'ended' if last.done else 'was not over'} after {count(steps, 'action')}."
    return Verdict(
        status="ok",
        score=score,
        feedback=f"{how} The last observation:\n{clip(last.text, _LAST_OBSERVATION_LIMIT)}",
        metrics={"steps": steps},
    )


@asynccontextmanager
async def open_environment(config: Config, bundle: Bundle, *, hidden: Sequence[Path]) -> AsyncIterator[Environment]:
    """Load the environment's file in a sandbox that cannot see `hidden`."""
    terms = terms_of(config.evaluator, bundle, hidden)
    async with load_sandbox(f"The environment {bundle.entry}", terms, partial(_install, bundle)) as sandbox:
        yield Environment(sandbox, terms, config.seed or 0)


def _install(bundle: Bundle, folder: Path) -> Mapping[str, object]:
    bundle.unpack(folder)
    # The adapter goes along, since the interpreter that has TextWorld need not have unrut.
    adapter = folder.with_name(_TEXTWORLD.name)
    adapter.write_bytes(_TEXTWORLD.read_bytes())
    return {"environment": bundle.entry, "adapters": {"unrut.textworld": str(adapter)}}


def _how_it_died(outcome: Outcome, terms: Terms) -> tuple[Status, str]:
    if outcome.exceeded or outcome.code is None or outcome.code < 0:
        verdict = verdicts.of_function(outcome, terms)
        return verdict.status, verdict.feedback
    return "crashed", f"Its process exited with code {outcome.code}."

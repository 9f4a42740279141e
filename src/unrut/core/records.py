"""The frozen records that pass between layers and into the journal."""

import re
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, SerializationInfo, ValidationInfo

from unrut.core.text import well_formed

_INLINE_LIMIT = 200
_ONE_PIECE_LIMIT = 16_000
# Long prompts mostly repeat the same files, each in a code fence. Cut after those, they share their stored pieces.
_AFTER_A_FENCE = re.compile(r"(?<=```\n\n)")


class Blobs(Protocol):
    """A content-addressed store. Passed as pydantic's context, it takes the long texts out of a record."""

    def put(self, text: str) -> str: ...

    def get(self, digest: str) -> str: ...


def _store(text: str, info: SerializationInfo) -> Any:
    blobs: Blobs | None = info.context
    text = well_formed(text)  # `but` does not validate.
    if not blobs or len(text) <= _INLINE_LIMIT:
        return text
    pieces = _AFTER_A_FENCE.split(text, maxsplit=len(text) // _INLINE_LIMIT) if len(text) > _ONE_PIECE_LIMIT else [text]
    return {"blobs": list(map(blobs.put, pieces))} if len(pieces) > 1 else {"blob": blobs.put(text)}


def _fetch(value: Any, info: ValidationInfo) -> Any:
    blobs: Blobs | None = info.context
    if blobs and isinstance(value, dict):
        return "".join(map(blobs.get, value["blobs"])) if "blobs" in value else blobs.get(value["blob"])
    return well_formed(value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_fetch), PlainSerializer(_store)]
"""Text of any length from a user, a model or a program."""

Artifact = dict[str, Text]
"""Relative paths and their contents. One file is the common case."""

Status = Literal[
    "ok",
    # The reply held nothing to evaluate.
    "empty",
    "truncated",
    "no_artifact",
    "context_overflow",
    "refused",
    "duplicate",
    "no_change",
    "invalid",
    # The evaluation gave no score.
    "error",
    "timeout",
    "crashed",
    "no_score",
    "unconfirmed",
]
BLAMELESS: tuple[Status, ...] = ("empty", "context_overflow", "refused", "unconfirmed")
"""Failures that are not of the agent's making, so that there is nothing to reflect on."""
UNSCORED: tuple[Status, ...] = ("error", "timeout", "crashed", "no_score")
"""Failures of an evaluation, which may be the evaluator's fault."""
Move = Literal[
    "fresh",  # From the task, its intent and any starting program alone.
    "refine",  # On an earlier attempt.
    "reflect",  # The same, with a reflection on the failure just before.
    "combine",  # With other lineages' work in view.
    "probe",  # A variant that came with the answers to the three questions.
]
DecisionKind = Literal["reassign", "restart", "reveal", "polish", "replan", "stop"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Position(Record):
    """Where in a run a reply or a verdict belongs. It is the key by which one is found again, and never bought twice.

    Work outside any lineage, such as scoring the starting program, puts its own name in `lineage`.
    """

    problem: str = ""
    epoch: int
    lineage: str
    attempt: int
    step: int = 0
    role: str = ""
    retry: int = 0
    scoring: int = 0
    """Of a verdict: how often the run had been rescored, so that an old evaluator's is not taken for a new one's."""

    @property
    def attempt_id(self) -> str:
        return f"{self.lineage}.{self.attempt}"

    @property
    def job(self) -> str:
        """Names the piece of work that this step belongs to."""
        return f"{self.problem}/{self.attempt_id}"

    @property
    def key(self) -> str:
        key = f"{self.problem}/{self.epoch}/{self.attempt_id}/{self.step}/{self.role}/{self.retry}"
        return f"{key}/{self.scoring}" if self.scoring else key


class ToolSpec(Record):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of an object."""


class ToolCall(Record):
    id: str
    name: str
    arguments: Text
    """JSON, as the model wrote it."""


class Thinking(Record):
    """A reply's reasoning as its model wants it back on the next step, signatures and all."""

    model: str
    fields: Text
    """Of LiteLLM's message, as JSON."""
    tokens: int
    """The most that it can take. Its text may be only a summary."""


class Message(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: Text
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    thinking: Thinking | None = None
    cache_points: tuple[int, ...] = Field((), exclude=True)
    """Places in `content` up to which later prompts will be the same as this one."""


class Usage(Record):
    """What model calls cost. `usd` is None if any price is unknown, and `estimated` if any call gave no count."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = 0.0
    estimated: bool = False
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its prompt cache."""
    saved_usd: float = 0.0
    """What that saved, less the surcharge for writing to the cache."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def by_unit(self) -> dict[str, float]:
        """As a budget counts it."""
        return {"calls": self.calls, "tokens": self.tokens, "usd": self.usd or 0.0}

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            usd=None if self.usd is None or other.usd is None else self.usd + other.usd,
            estimated=self.estimated or other.estimated,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            saved_usd=self.saved_usd + other.saved_usd,
        )


class Reply(Record):
    """A model's reply as it came, with the prefill in front if there was one."""

    model: str
    text: Text
    reasoning: Text = ""
    thinking: Thinking | None = None
    refusal: Text | None = None
    """Set if the model, or its provider's filter, would not answer."""
    tool_calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    usage: Usage


class Observation(Record):
    """What came of one action: a tool's answer, an environment's step, or a command-line agent's whole turn."""

    text: Text
    changes: dict[str, Text | None] = {}
    """To the workspace. None deletes a file."""
    reward: float = 0
    done: bool = False
    failure: Status | None = None
    """Set if the attempt cannot go on, with `text` saying why."""
    usage: Usage | None = None
    """What an agent spent on models that unrut does not call itself."""


class Verdict(Record):
    """What became of an artifact. It has a score, a finite one, exactly when its status is `ok`."""

    status: Status
    score: float | None = None
    feedback: Text = ""
    metrics: dict[str, float] = {}
    behavior: tuple[float, ...] | None = None
    category: str | None = None
    public_score: float | None = None
    """What the agent is told in place of `score`, where hidden tests decide that."""
    judged: bool = False
    """The score is a model's opinion."""
    cases: dict[str, float] = {}
    usage: Usage | None = None
    """What the evaluator spent on models that it calls itself."""
    measurements: tuple[float | None, ...] = ()
    """The scores of which `score` is the mean, if it was evaluated more than once."""
    margin: float = 0
    """By how much it has to beat another score for that not to be luck."""
    shown: tuple[str, ...] = ()
    """The metrics that agents are told."""
    worst_cases: tuple[str, ...] = ()
    """The cases that they are told."""
    complaints: tuple[str, ...] = Field((), exclude=True)
    """What was wrong with the evaluator's answer beside its score. The user gets them as notes."""

    @property
    def told(self) -> float | None:
        """The score by which a lineage steers."""
        return self.score if self.public_score is None else self.public_score


class Probe(Record):
    """The cheapest evidence against going on, made runnable. It becomes the lineage's next attempt."""

    artifact: Artifact
    prediction: Text


class Answers(Record):
    """What a lineage that has improved says to the three questions."""

    supporting: Text
    opposing: Text
    check: Text
    decision: Literal["continue", "pivot", "simplify", "ablate"]
    hypothesis: Text | None = None
    probe: Probe | None = None


class Attempt(Record):
    """One try at the task. `artifact` is None when the reply held none."""

    position: Position
    intent: str | None
    artifact: Artifact | None
    fingerprint: str | None
    verdict: Verdict
    improved: bool = False
    idea: Text | None = None
    """What its author says that it tries, in one line."""
    reviewed: str | None = None
    """The earlier attempt that `reflection` and `answers` are about. If None, they are about this one."""
    reflection: Text | None = None
    answers: Answers | None = None
    unanswered: Text | None = None
    """What was wrong with the reply, if the three questions were put and got no answers."""
    prediction: Text | None = None
    """What was expected of it, if it is a probe."""
    trajectory: Text | None = None
    """What an agent that acts did and saw, in short."""
    workspace: Artifact | None = None
    """Its lineage's files as it left them."""
    own_tests: Text | None = None
    """The tests that its lineage wrote for itself."""

    @property
    def id(self) -> str:
        return self.position.attempt_id

    @property
    def score(self) -> float | None:
        return self.verdict.score

    @property
    def is_start(self) -> bool:
        """It is a starting program or an earlier run's work, which no lineage made."""
        return self.position.attempt == 0


class Category(Record):
    """An approach family. Its name is unique in a run; `exemplar` is the attempt that founded it.

    One that the user or the evaluator named has no exemplar.
    """

    name: str
    exemplar: str | None


class Ruling(Record):
    """What the referee says."""

    placed: dict[str, tuple[str, str]]
    """For each attempt, the name of its category and a line on its mechanism."""
    same: tuple[tuple[str, str], ...] = ()
    """Pairs of categories that it holds to be one."""


class Spread(Record):
    """How `n` artifacts fall into categories. The formulas are in `unrut.metrics.concentration`."""

    n: int
    counts: dict[str, int]
    concentration: float | None
    concentration_low: float | None = None
    """If every unsure pair were different. A collapse is confirmed when even this is above the threshold."""
    concentration_high: float | None = None
    """If every unsure pair were the same."""
    herfindahl: float
    top_share: float
    effective_approaches: float
    vendi: float
    unsure: float
    """The share of pairs that are neither clearly the same nor clearly different."""
    doubtful: bool
    """Most pairs are unsure, or most of those that make it concentrated."""

    @property
    def leading(self) -> str:
        """The largest category."""
        return max(self.counts, key=self.counts.__getitem__)

    @property
    def least_concentration(self) -> float:
        """That of which there is no doubt."""
        if self.concentration_low is None:  # It is from a release that gave no range.
            return 0 if self.doubtful else self.concentration or 0
        return self.concentration_low

    def is_evidence_for(self, cohort_size: int) -> bool:
        return self.n >= max(3, cohort_size / 2)


class Reading(Spread):
    """The spread of a cohort's latest artifacts, `after` so many attempts, beside the planned concentration."""

    epoch: int
    after: int
    enough_evidence: bool
    planned: float
    by_intent: dict[str, dict[str, int]]


class Decision(Record):
    """What the controller did `after` so many attempts, to which lineages, and why."""

    kind: DecisionKind
    reason: Text
    epoch: int
    after: int
    lineages: tuple[str, ...] = ()
    evidence: dict[str, float] = {}


class Isolation(Record):
    """The sandbox really in force: the mechanisms in use, and in plain words what they leave open."""

    mechanisms: tuple[str, ...]
    gaps: tuple[str, ...] = ()

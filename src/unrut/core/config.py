"""The settings of a run. Each field's docstring is its entry in the reference."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from unrut.core.languages import canonical

Role = Literal["actor", "reflector", "referee"]
ROLES: tuple[Role, ...] = get_args(Role)


def _beside_the_config(path: Path, info: ValidationInfo) -> Path:
    base = info.context if isinstance(info.context, Path) else Path.cwd()
    return (base / path.expanduser()).absolute()


def _local_folder(name: str, info: ValidationInfo) -> str:
    if name.startswith("local/"):
        folder = _beside_the_config(Path(name.removeprefix("local/")), info)
        if folder.is_dir():
            return f"local/{folder}"
    return name


def _without_credentials(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("an address looks like http://localhost:8000/v1")
    if parts.username or parts.password or re.search(r"(key|token|secret)=", parts.query, re.IGNORECASE):
        raise ValueError('the address is stored with the run, so it may hold no key; use "api_key_env"')
    return address


def _percent(value: Any) -> Any:
    if isinstance(value, str) and value.endswith("%"):
        return float(value.removesuffix("%")) / 100
    return value


def _exponent(value: Any) -> Any:
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d{1,2}", value) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _words(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("a command is a list of words, run without a shell, such as [python, check.py]")
    return value


Location = Annotated[Path, AfterValidator(_beside_the_config)]
Locations = Annotated[tuple[Location, ...], BeforeValidator(_listed)]
Command = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_words)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_percent)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_exponent)]
Positive = Annotated[float, Field(gt=0)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
ModelName = Annotated[Prose, AfterValidator(_local_folder)]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _null_unsets(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields = cls.model_fields
        return {k: v for k, v in data.items() if v is not None or k not in fields or fields[k].default is None}


class TaskConfig(Section):
    prompt: Prose
    """What the agents are asked to do. It is plain text, never a template."""
    language: Annotated[Prose, AfterValidator(canonical)] = "python"
    """`text` for prose, or the name of the programming language."""
    initial: Locations = ()
    """The file or files that every lineage starts from. Their score is the baseline."""
    direction: Literal["maximize", "minimize"] = "maximize"
    """Whether a higher or a lower score is better."""
    target: float | None = None
    """A score that counts as success and ends the run."""


class EvaluatorConfig(Section):
    kind: Literal["python", "command"] = "python"
    """How an artifact is scored."""
    file: Location | None = None
    """For `python`: the file that defines `evaluate(path)`."""
    command: Command | None = None
    """For `command`: the words to run. `{path}` stands for the artifact, which otherwise comes last."""
    folder: Location | None = None
    """The folder whose files travel with the evaluator. By default that of `file`, or else of the config."""
    timeout: Positive = 60
    """Seconds that one evaluation may take."""
    memory: Count = 2048
    """Megabytes that one evaluation may take."""
    env: Annotated[tuple[Variable, ...], BeforeValidator(_listed)] = ()
    """Grant: environment variables to pass in, by name."""
    network: bool = False
    """Grant: the network."""
    read: Locations = ()
    """Grant: more files and folders to read."""
    python: Location | None = None
    """Grant: another Python interpreter or virtual environment."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("command") is not None:
            return {**data, "kind": data.get("kind") or "command", "folder": data.get("folder") or "."}
        return data

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if (self.kind == "command") != (self.command is not None):
            raise ValueError('"kind: command" and "command" go together')
        if self.kind == "command" and self.file:
            raise ValueError('"file" belongs to "kind: python"; name the file in "command"')
        return self


class Price(Section):
    input: Annotated[float, Field(ge=0)]
    """Dollars per million input tokens."""
    output: Annotated[float, Field(ge=0)]
    """Dollars per million output tokens."""


class ModelSettings(Section):
    """Settings that lie over those of `model`."""

    name: ModelName | None = None
    """Any LiteLLM name, or `local/` and a Hugging Face id or folder."""
    api_base: Annotated[str, AfterValidator(_without_credentials)] | None = None
    """The server's address, if it is not the provider's usual one."""
    api_key_env: Variable | None = None
    """The name of the variable that holds the key, if it is not the provider's usual one."""
    temperature: Annotated[float, Field(ge=0)] | None = None
    """Sent only if set."""
    max_tokens: Count | None = None
    """The output limit. Under a dollar or token budget it is always sent, by default as 16,384."""
    reasoning_effort: str | None = None
    """Sent only if set."""
    stop: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    """Texts at which a reply ends. Other roles do not inherit the actor's."""
    prefill: str | None = None
    """A start for the reply, where the model allows one. Other roles do not inherit the actor's."""
    timeout: Positive = 600
    """Seconds that one whole call may take."""
    retries: Annotated[int, Field(ge=0)] = 8
    """How often a call is tried again after a rate limit, a server error or a dropped connection."""
    price: Price | None = None
    """`{input, output}` in dollars per million tokens, for a model whose price LiteLLM does not know."""


# What an overlay leaves unset it inherits, so a stored one must not gain the defaults.
Overlay = Annotated[ModelSettings, PlainSerializer(lambda it: it.model_dump(mode="json", exclude_unset=True))]


class ModelConfig(ModelSettings):
    name: ModelName
    """Any LiteLLM name, or `local/` and a Hugging Face id or folder."""

    @property
    def local(self) -> str | None:
        """The Hugging Face id or folder of a local model."""
        return self.name.removeprefix("local/") if self.name.startswith("local/") else None

    def under(self, settings: ModelSettings | None) -> "ModelConfig":
        """This model with `settings` laid over it. A price stays with its model, and an endpoint with its provider."""
        if settings is None:
            return self
        changes = {key: getattr(settings, key) for key in settings.model_fields_set}
        changes["name"] = name = settings.name or self.name
        if name != self.name:
            changes.setdefault("price", None)
        if name.partition("/")[0] != self.name.partition("/")[0] and "/" in name:
            changes = {"api_base": None, "api_key_env": None, **changes}
        return self.model_copy(update=changes)


class Intent(Section):
    brief: Prose
    """The direction in which this intent sends a lineage."""
    weight: Annotated[float, Field(ge=0), BeforeValidator(_percent)] = 1
    """Its share of the slots, relative to the other weights."""
    sees: Literal["nothing", "best", "portfolio"] = "nothing"
    """What its lineages see of the others' work that is not archived."""

    @model_validator(mode="before")
    @classmethod
    def _brief_alone(cls, data: Any) -> Any:
        return {"brief": data} if isinstance(data, str) else data


class CohortConfig(Section):
    size: Annotated[int, Field(ge=1, le=10_000)] = 8
    """Lineages that run side by side."""
    attempts: Count = 20
    """Attempts per lineage. A spent lineage is archived, and its slot is dealt again."""
    memory: Annotated[int, Field(ge=0, le=3)] = 3
    """Reflections that a lineage keeps. 0 turns reflection off."""
    intents: dict[Prose, Intent] | Literal["none"] = "none"
    """Intents by name, or `none`."""

    @field_validator("intents")
    @classmethod
    def _some_weight(cls, intents: Any) -> Any:
        if isinstance(intents, dict) and not any(intent.weight for intent in intents.values()):
            raise ValueError('at least one intent needs a weight above zero; to run without any, write "none"')
        return intents


class Every(Section):
    every: Count
    """Attempts per lineage between two restarts."""


class ControllerConfig(Section):
    restart: Every | Literal["on_collapse", "never"] = "on_collapse"
    """`on_collapse`, `{every: N}` attempts per lineage, or `never`. Only `on_collapse` reassigns."""
    reassign: bool = True
    """Whether to replace part of the cohort before restarting all of it."""
    concentration: Share = 0.5
    """The concentration above which a cohort can collapse."""
    patience: Count = 3
    """Attempts per lineage without a gain in the epoch's best before a concentrated cohort has collapsed."""
    lineage_patience: Count | Literal["never"] = 8
    """Attempts in one category without a gain before a lineage has collapsed alone, or `never`."""
    leaders: Share = 0.25
    """The share of the cohort that only a restart ends. 0 protects none."""
    min_gain: Share = 0.0001
    """The relative gain that counts as improving. Raise it for a noisy evaluator."""
    reveal_after: Count | Literal["never"] = 3
    """Attempts before a new lineage is shown the archive, or `never`."""
    polish: Annotated[Share, Field(lt=1)] = 0.2
    """The closing share of the budget that goes to the best categories. 0 turns it off."""


def _embedder(value: Any) -> Any:
    settings = {"name": value} if isinstance(value, str) else value
    if isinstance(settings, dict) and str(settings.get("name")).startswith("sentence-transformers/"):
        return {**settings, "name": f"local/{settings['name']}"}
    return settings


class DeclaredCategory(Section):
    description: Prose | None = None
    """What the approach is. For prose, replies are compared with it."""
    examples: Annotated[tuple[Prose, ...], BeforeValidator(_listed)] = ()
    """Artifacts that take this approach. For code there must be one."""


class InstrumentConfig(Section):
    embedder: Annotated[ModelConfig, BeforeValidator(_embedder)] | None = None
    """For prose and `blend`: `local/` and a sentence-transformers model, or a LiteLLM embedding model; by name, or
    with the keys of `model`. By default paraphrase-multilingual-MiniLM-L12-v2."""
    cut: Annotated[Share, Field(gt=0, lt=1)] | None = None
    """The similarity from which two artifacts take the same approach. By default the measured one."""
    blend: Share = 0
    """For code: the share of a similarity that comes from the embedder, the rest coming from structure."""
    behavior: Literal["split", "only", "ignore"] = "split"
    """What an evaluator's `behavior` does: tell apart artifacts that look alike, decide alone, or nothing."""
    categories: dict[Prose, DeclaredCategory] = {}
    """Approaches that you name yourself. Whatever fits none of them is clustered as usual."""
    settle: bool = False
    """Whether the `referee` model settles unsure pairs, with at most one call per attempt."""

    @property
    def hosted(self) -> ModelConfig | None:
        """The embedder, if it has to be paid."""
        return self.embedder if self.embedder and not self.embedder.local else None


class Budget(Section):
    attempts: Count | None = None
    """Attempts in all."""
    calls: Count | None = None
    """Model replies in all, of every role."""
    tokens: Count | None = None
    """Input and output tokens in all."""
    usd: Positive | None = None
    """Dollars in all."""
    minutes: Positive | None = None
    """Minutes of running time."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits:
            raise ValueError("set at least one of attempts, calls, tokens, usd and minutes")
        return self

    @property
    def limits(self) -> dict[str, float]:
        return {unit: limit for unit, limit in self if limit is not None}


class Config(Section):
    """Everything that defines a run."""

    task: TaskConfig
    evaluator: EvaluatorConfig = Field(default_factory=EvaluatorConfig)
    model: ModelConfig
    roles: dict[Role, Overlay] = {}
    """Settings by role, each laid over `model`."""
    prompts: dict[str, Location] = {}
    """Jinja files by name, each replacing a built-in prompt."""
    cohort: CohortConfig = Field(default_factory=CohortConfig)
    controller: ControllerConfig = Field(default_factory=ControllerConfig)
    instrument: InstrumentConfig = Field(default_factory=InstrumentConfig)
    budget: Budget
    runtime: Literal["ray", "inline"] = "ray"
    """`inline` runs the same code in one process, for debugging."""
    seed: int | None = None
    """Every call derives a seed of its own from this one. Unset, no seed is sent."""

    def model_for(self, role: Role) -> ModelConfig:
        model = self.model if role == "actor" else self.model.model_copy(update={"prefill": None, "stop": ()})
        return model.under(self.roles.get(role))

    @property
    def models(self) -> list[ModelConfig]:
        """Every model that the run may call."""
        used = {"actor": True, "reflector": self.cohort.memory, "referee": self.instrument.settle}
        return [self.model_for(role) for role in ROLES if used[role]]

"""Which models are called, and how."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, ValidationInfo, model_validator

from unrut.core.config.fields import Count, Positive, Prose, Section, Texts, Variable, beside_the_config
from unrut.core.config.params import Params, variables_in

Role = Literal["actor", "reflector", "questioner", "planner", "judge", "referee", "repairer", "tester"]
ROLES: tuple[Role, ...] = get_args(Role)


def _local_folder(name: str, info: ValidationInfo) -> str:
    if name.startswith("local/"):
        folder = beside_the_config(Path(name.removeprefix("local/")), info)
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


def by_name(value: Any) -> Any:
    """A model may be given by its name alone."""
    return {"name": value} if isinstance(value, str) else value


ModelName = Annotated[Prose, AfterValidator(_local_folder)]


class Price(Section):
    input: Annotated[float, Field(ge=0)]
    """Dollars per million input tokens."""
    output: Annotated[float, Field(ge=0)]
    """Dollars per million output tokens."""


class Limits(Section):
    requests: Positive | None = None
    """Calls a minute."""
    tokens: Positive | None = None
    """Input and output tokens a minute."""
    concurrency: Count | None = None
    """Calls in flight."""


class OneModel(Section):
    """Settings that lie over those of another model."""

    name: ModelName | None = None
    """Any LiteLLM name, or `local/` and a Hugging Face id or folder."""
    api_base: Annotated[str, AfterValidator(_without_credentials)] | None = None
    """The server's address, if it is not the provider's usual one."""
    api_key_env: Variable | None = None
    """The name of the variable that holds the key, if it is not the provider's usual one."""
    temperature: Annotated[float, Field(ge=0)] | None = None
    """Sent only if set."""
    max_tokens: Count | None = None
    """The output limit. Under a dollar or token budget one is always sent, and it is lowered near the end."""
    reasoning_effort: str | None = None
    """Sent only if set."""
    stop: Texts = ()
    """Texts at which a reply ends. Other roles do not inherit the actor's."""
    prefill: str | None = None
    """A start for the reply, where the model allows one. Other roles do not inherit the actor's."""
    params: Params = {}
    """Passed on to LiteLLM, such as `top_p`, `extra_body` or `base_model`. `os.environ/NAME` stands for a variable."""
    timeout: Positive = 3600
    """Seconds that one whole call may take."""
    silence: Positive = 600
    """Seconds for which a server may send nothing, before or during its reply. A `timeout` alone sets it too."""
    retries: Annotated[int, Field(ge=0)] = 8
    """How often a failed call is tried again. A model that has answered before is then waited for."""
    price: Price | None = None
    """`{input, output}` in dollars per million tokens, for a model whose price LiteLLM does not know."""
    limits: Limits = Limits()
    """The most that this model is asked, by the whole run on all of its nodes. Further calls wait."""

    @model_validator(mode="before")
    @classmethod
    def _as_patient_as_its_timeout(cls, data: Any) -> Any:
        """A model that reasons in silence needs that, and a config may be older than `silence`."""
        return {"silence": data["timeout"], **data} if isinstance(data, dict) and "timeout" in data else data

    def __hash__(self) -> int:
        return hash((self.name, self.api_base))  # Pydantic's own would fail on `params`.


class Member(OneModel):
    weight: Positive = 1


# What an overlay leaves unset it inherits, so a stored one must not gain the defaults.
_AS_GIVEN = PlainSerializer(lambda it: it.model_dump(mode="json", exclude_unset=True))


class ModelSettings(OneModel):
    ensemble: tuple[Annotated[Member, BeforeValidator(by_name), _AS_GIVEN], ...] = ()
    """Models that share the attempts, in place of `name`. Each is a name, or keys with a `weight`."""
    fallbacks: tuple[Annotated[OneModel, BeforeValidator(by_name), _AS_GIVEN], ...] = ()
    """Models to try in turn while this one is unavailable or refuses the key. Each is a name, or keys."""


Overlay = Annotated[ModelSettings, BeforeValidator(by_name), _AS_GIVEN]


class ModelConfig(ModelSettings):
    name: ModelName
    """Any LiteLLM name, or `local/` and a Hugging Face id or folder."""

    @model_validator(mode="before")
    @classmethod
    def _named_by_its_ensemble(cls, data: Any) -> Any:
        members = data.get("ensemble") if isinstance(data, dict) and not data.get("name") else None
        first = by_name(members[0]) if isinstance(members, list | tuple) and members else None
        return {**data, "name": first.get("name")} if isinstance(first, dict) else data

    @property
    def members(self) -> dict["ModelConfig", float]:
        """The models that take its calls, with their weights."""
        alone = self.model_copy(update={"ensemble": ()})
        return {alone.under(member): member.weight for member in self.ensemble} or {self: 1}

    @property
    def with_fallbacks(self) -> list["ModelConfig"]:
        return [self, *map(self.under, self.fallbacks)]

    @property
    def variables(self) -> list[str]:
        """The environment's variables that its settings name."""
        return [*filter(None, [self.api_key_env]), *variables_in(self.params)]

    @property
    def local(self) -> str | None:
        """The Hugging Face id or folder of a local model."""
        return self.name.removeprefix("local/") if self.name.startswith("local/") else None

    def under(self, settings: OneModel | None) -> "ModelConfig":
        """This model with `settings` laid over it. Price and limits stay with a model, endpoints with a provider."""
        if settings is None:
            return self
        changes = {key: getattr(settings, key) for key in settings.model_fields_set - {"weight"}}
        changes["name"] = name = settings.name or self.name
        inherited = self.params
        if name != self.name:
            changes = {"price": None, "limits": Limits(), **changes}
            inherited = {key: value for key, value in inherited.items() if key != "base_model"}
        if settings.name:
            changes.setdefault("ensemble", ())
        if name.partition("/")[0] != self.name.partition("/")[0] and "/" in name:
            changes, inherited = {"api_base": None, "api_key_env": None, **changes}, {}
        return self.model_copy(update=changes | {"params": inherited | settings.params})

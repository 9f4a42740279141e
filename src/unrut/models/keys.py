"""The variables that a run's models need. Of this machine's environment, only they go to other nodes."""

import os

from unrut.core.config import Config, ModelConfig
from unrut.models.catalog import look_up

# Most providers' variables start with the first word of their name.
_OTHER_PREFIXES = {
    "BEDROCK": ("AWS_",),
    "SAGEMAKER": ("AWS_",),
    "VERTEX": ("VERTEXAI_",),
    "GEMINI": ("GOOGLE_API_KEY",),
    "TOGETHER": ("TOGETHERAI_",),
    "PERPLEXITY": ("PERPLEXITYAI_",),
    "HUGGINGFACE": ("HF_TOKEN",),
}


def keys_for(config: Config) -> dict[str, str]:
    models = [model for model in (*config.models, config.instrument.embedder) if model]
    named = {model.api_key_env for model in models}
    prefixes = tuple(prefix for model in models for prefix in _prefixes(model))
    return {name: value for name, value in os.environ.items() if name in named or name.startswith(prefixes)}


def _prefixes(model: ModelConfig) -> tuple[str, ...]:
    if model.local:
        return ("HF_TOKEN",)
    provider = model.name.partition("/")[0] if "/" in model.name else look_up(model.name).provider
    word = provider.upper().partition("_")[0]
    return (f"{word}_", *_OTHER_PREFIXES.get(word, ()))

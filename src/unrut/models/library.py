"""Loads LiteLLM, set up so that it contacts nothing unasked and prints nothing."""

import functools
import logging
import os
import warnings
from types import ModuleType

_SETTINGS = {
    # Each of these is otherwise downloaded, some of them during the import.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    # In any other mode the import loads the nearest .env into this process.
    "LITELLM_MODE": "PRODUCTION",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


@functools.cache
def load_litellm() -> ModuleType:
    """Call this before any other import from `litellm`. The first call takes seconds."""
    os.environ.update(_SETTINGS)
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    if "LITELLM_LOG" not in os.environ:
        # Failures reach the user as our own errors, with keys removed. LiteLLM's log would repeat them raw.
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    # LiteLLM's own types for Anthropic's replies set this off, and no user can act on it.
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier", module="pydantic")
    return litellm

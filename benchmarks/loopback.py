"""Keeping a tool under test away from the outside."""

import os


def environment_for(url: str) -> dict[str, str]:
    """This process's, but with no real key, no proxy, and every default endpoint on loopback."""
    kept = {name: value for name, value in os.environ.items() if not name.upper().endswith(("_PROXY", "_API_KEY"))}
    endpoints = dict.fromkeys(("OPENAI_API_BASE", "OPENAI_BASE_URL", "OPENAI_EMBEDDING_BASE_URL"), url)
    return kept | endpoints | {"OPENAI_API_KEY": "benchmark-key"}

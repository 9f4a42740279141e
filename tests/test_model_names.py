"""The hosted models that unrut's docs, examples and messages name, against the table of the locked LiteLLM."""

import re
from pathlib import Path

import pytest

from unrut.models.providers import load_litellm, look_up

ROOT = Path(__file__).parent.parent
SHIPPED = ("README.md", "docs/**/*.md", "configs/**/*", "src/unrut/**/*")
SUFFIXES = (".md", ".py", ".yaml", ".j2")
# Lower case only: the evidence tells of what "GPT-4o" once wrote, and recommends nothing by that.
NAME = re.compile(r"(?<![\w./-])(?:[a-z_]+/)*(?:(?:gpt|gemini|grok)-|o|claude-[a-z]+-|deepseek-[vr])\d[\w.-]*(?<![.-])")


def names_in(text):
    return {name for name in NAME.findall(text) if len(name) > 2}


@pytest.fixture(scope="module")
def shipped():
    """Each name, with a file that has it."""
    files = (path for pattern in SHIPPED for path in ROOT.glob(pattern) if path.suffix in SUFFIXES)
    return {name: path.relative_to(ROOT) for path in files for name in names_in(path.read_text(encoding="utf-8"))}


def test_no_shipped_name_was_retired_when_the_dependencies_were_locked(shipped):
    locked = re.match(r"# Locked on (\S+)", (ROOT / "requirements.lock").read_text())[1]

    assert "openai/" in " ".join(shipped)
    for name, path in shipped.items():
        entry = load_litellm().model_cost.get(name) or look_up(name).entry
        assert entry, f"{path} names {name}, which LiteLLM does not list."
        assert entry.get("deprecation_date", "9999") > locked, f"{path}: use {entry.get('successor_model')} for {name}."


def test_names_are_found_in_prose_and_in_settings():
    text = 'Try gpt-5-mini. {name: gemini/gemini-2.5-flash}, "openai/o3", `claude-sonnet-4-5`, but not GPT-4o or o2.'

    assert names_in(text) == {"gpt-5-mini", "gemini/gemini-2.5-flash", "openai/o3", "claude-sonnet-4-5"}

"""Their models as LiteLLM knows them, with only the settings that each one takes."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from unrut.models.providers import load_litellm, look_up
from unrut.scaffold import FIRST_MODEL

Member = dict[str, Any]

_HOSTS = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "api.deepseek.com": "deepseek",
    "generativelanguage.googleapis.com": "gemini",
    "openrouter.ai": "openrouter",
}
_WHOLLY_LISTED = ("openai", "anthropic", "deepseek", "gemini")
# Where a model takes only some of these together, the earlier ones stay.
_SAMPLING = ("reasoning_effort", "temperature", "top_p")
_PARAMS = ("top_p", "extra_body")
# An ensemble's member does not inherit these from another provider's.
_OWN = ("name", "weight", "api_base", "api_key_env")


def served(name: str, address: str | None) -> Member:
    """A model at an OpenAI-style address. A known host becomes the name's provider, which brings its prices, and
    leaves no address behind that would get the key of whatever model the user names next."""
    host = (address or "api.openai.com").split("://")[-1].partition("/")[0]
    if provider := _HOSTS.get(host.lower().removesuffix(":443")):
        return {"name": f"{provider}/{name.removeprefix('models/')}"}
    return {"name": f"openai/{name}", "api_base": address}


def model_section(members: list[Member], notes: list[str]) -> dict[str, Any]:
    if not members:
        notes.append(f"No model was carried over, so model.name is {FIRST_MODEL}.")
        return {"name": FIRST_MODEL}
    members = [{key: value for key, value in it.items() if value is not None} for it in members]
    for member in members:
        notes += _of_its_age(member)
        if refused := _refused(member):
            dropped = " or ".join(f"{key} {member.pop(key)}" for key in refused)
            beside = "".join(f" beside {key}" for key in _SAMPLING[:2] if key in member)
            notes.append(f"{member['name']} does not take {dropped}{beside}, so that was dropped.")
        if params := {key: member.pop(key) for key in _PARAMS if key in member}:
            member["params"] = params
    if len(members) == 1:
        return {key: value for key, value in members[0].items() if key != "weight"}
    notes.append("To use one model, replace model.ensemble with model.name.")
    shared = {k: v for k, v in members[0].items() if k not in _OWN and all(it.get(k) == v for it in members)}
    return {"ensemble": [{k: v for k, v in it.items() if k not in shared} for it in members], **shared}


def _refused(member: Member) -> list[str]:
    taken: dict[str, Any] = {}
    for key in _SAMPLING:
        if key in member and _takes(member["name"], taken | {key: member[key]}):
            taken[key] = member[key]
    return [key for key in _SAMPLING if key in member and key not in taken]


def _takes(name: str, sampling: dict[str, Any]) -> bool:
    litellm, listing = load_litellm(), look_up(name)
    # Claude takes no temperature while it thinks, and no top_p beside one. LiteLLM would send both pairs.
    if listing.provider in ("anthropic", "bedrock") and "claude" in name and len(sampling) > 1:
        return False
    try:
        litellm.get_optional_params(name.partition("/")[2], custom_llm_provider=listing.provider, **sampling)
    except (litellm.BadRequestError, ValueError):
        return False
    return True


def _of_its_age(member: Member) -> Iterator[str]:
    if "api_base" in member:
        return
    listing = look_up(name := member["name"])
    if not listing.entry and listing.provider in _WHOLLY_LISTED:
        yield f"LiteLLM does not list {name}, so it may have been withdrawn."
    elif (day := listing.entry.get("deprecation_date")) and day <= date.today().isoformat():
        successor = listing.entry.get("successor_model", "").removeprefix(f"{listing.provider}/")
        remedy = f"Its successor is {listing.provider}/{successor}." if successor else "Choose another model."
        yield f"{name} was retired on {day}, by LiteLLM's table. {remedy}"

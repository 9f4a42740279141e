"""What a task for OpenEvolve or ShinkaEvolve says, in unrut's terms. Nothing of theirs is run to find out."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from unrut.core.errors import ConfigError
from unrut.core.languages import language_of
from unrut.core.text import read_text
from unrut.core.yaml_text import SIZE_LIMIT, read_yaml

NO_TEXT = "Improve this program, so that it scores as high as it can.\n"
_PROVIDERS = {"gemini": "gemini", "claude": "anthropic", "deepseek": "deepseek"}
_HOSTS = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "api.deepseek.com": "deepseek",
    "generativelanguage.googleapis.com": "gemini",
    "openrouter.ai": "openrouter",
}


class Settings:
    """Another tool's config. It remembers what was taken from it, so that the rest can be listed."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._values: dict[str, Any] = {}
        if path:
            text = read_text(path, limit=SIZE_LIMIT)
            read_yaml(text, str(path))  # For its limits and its messages. The values are wanted with their types.
            self._values = dict(_flat(yaml.safe_load(text) or {}))

    def take(self, key: str, default: Any = None) -> Any:
        value = self._values.pop(key, None)
        return default if value is None else value

    def take_all(self, prefix: str) -> dict[str, Any]:
        return {key.removeprefix(prefix): self.take(key) for key in list(self._values) if key.startswith(prefix)}

    @property
    def left(self) -> list[str]:
        return list(self._values)


@dataclass
class Adoption:
    tool: str
    config: dict[str, Any]
    settings: Settings
    adapter_settings: dict[str, Any] = field(default_factory=dict)
    dollar_cap: float | None = None


def read_peer(folder: Path) -> Adoption:
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder. --from takes the one that holds the program and the evaluator.")
    if program := _only(folder, "initial_program.*", "init_program.*"):
        return _openevolve(folder, program)
    if (program := _only(folder, "initial.*")) and (folder / "evaluate.py").is_file():
        return _shinka(folder, program)
    if (program := _only(folder, "initial_*.*")) and _only(folder, "*evaluator*.py"):
        return _openevolve(folder, program)
    raise ConfigError(
        f"{folder} is not a task that unrut knows. One for OpenEvolve has initial_program.EXT and evaluator.py, "
        "and one for ShinkaEvolve has initial.EXT and evaluate.py."
    )


def _openevolve(folder: Path, program: Path) -> Adoption:
    if not (evaluator := _only(folder, "evaluator.py", "evaluate.py", "*evaluator*.py")):
        raise ConfigError(f"{folder} has no evaluator.py.")
    settings = Settings(_only(folder, "config.y*ml", "config*.y*ml", "*.y*ml"))
    members = list(settings.take("llm.models", []))
    for rank, usual in (("primary", 1), ("secondary", 0.2)):
        if name := settings.take(f"llm.{rank}_model"):
            members.append({"name": name, "weight": settings.take(f"llm.{rank}_model_weight", usual)})
    server = settings.take("llm.api_base")
    model = _model(
        [
            _served(it["name"], it.get("api_base") or server) | {"weight": it.get("weight", 1)}
            for it in members
            if it.get("name") and it.get("weight", 1)
        ]
    )
    model |= {key: settings.take(f"llm.{key}") for key in ("temperature", "max_tokens", "timeout", "reasoning_effort")}
    if variable := re.fullmatch(r"\$\{(\w+)\}", str(settings.take("llm.api_key"))):
        model["api_key_env"] = variable[1]
    config = {
        "task": _task(settings.take("prompt.system_message"), program),
        "evaluator": {"file": "unrut_evaluate.py", "timeout": settings.take("evaluator.timeout", 300)},
        "actor": {"edits": "auto" if settings.take("diff_based_evolution", True) else "whole"},
        "model": model,
        "budget": {"attempts": settings.take("max_iterations", 100)},
    }
    adapter = {
        "evaluator": evaluator.name,
        "cascade": settings.take("evaluator.cascade_evaluation", True),
        "thresholds": settings.take("evaluator.cascade_thresholds", [0.5, 0.75, 0.9]),
        "artifacts": settings.take("evaluator.enable_artifacts", True),
        "features": settings.take("database.feature_dimensions", []),
        "arguments": settings.take_all("evaluator.evaluator_args."),
    }
    return Adoption("openevolve", config, settings, adapter)


def _shinka(folder: Path, program: Path) -> Adoption:
    settings = Settings(_only(folder, "shinka.y*ml", "*small*.y*ml", "*.y*ml"))
    written = _literals(folder / "run_evo.py")

    def setting(name: str) -> Any:
        return settings.take(f"evo_config.{name}", written.get(name))

    text = setting("task_sys_msg") or next((v for k, v in written.items() if k.lower().endswith("sys_msg")), None)
    members = [_shinka_model(name) for name in setting("llm_models") or ()]
    clock = re.fullmatch(r"(\d+):(\d\d):(\d\d)", str(written.get("time")))
    seconds = clock and int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
    config = {
        "task": _task(text, program),
        "evaluator": {"file": "unrut_evaluate.py", "timeout": seconds or 300},
        "model": _model(members) | {"max_tokens": setting("llm_kwargs.max_tokens")},
        "budget": {"attempts": setting("num_generations") or 100},
    }
    return Adoption("shinka", config, settings, dollar_cap=setting("max_api_costs"))


def _shinka_model(name: str) -> dict[str, Any]:
    if own := re.fullmatch(r"local/(.+)@(https?://[^?]+)(?:\?api_key_env=(\w+))?", name):
        return _served(own[1], own[2]) | {"api_key_env": own[3]}
    return {"name": name if "/" in name else f"{_PROVIDERS.get(name.partition('-')[0], 'openai')}/{name}"}


def _served(name: str, address: str | None) -> dict[str, Any]:
    """A model at an OpenAI-style address. A known host becomes the name's provider, which brings its prices, and
    leaves no address behind that would get the key of whatever model the user names next."""
    if provider := _HOSTS.get(urlsplit(address).hostname or "") if address else "openai":
        return {"name": f"{provider}/{name}"}
    return {"name": f"openai/{name}", "api_base": address}


def _task(text: Any, program: Path) -> dict[str, Any]:
    language = language_of(program.name) or program.suffix.removeprefix(".")
    return {"prompt": f"{str(text).strip()}\n" if text else NO_TEXT, "language": language, "initial": program.name}


def _model(members: list[dict[str, Any]]) -> dict[str, Any]:
    if len(members) > 1:
        return {"ensemble": members}
    return {key: value for key, value in (members or [{"name": "openai/gpt-5-mini"}])[0].items() if key != "weight"}


def _only(folder: Path, *patterns: str) -> Path | None:
    """The first file that fits the first pattern which any file fits."""
    return next((path for pattern in patterns for path in sorted(folder.glob(pattern)) if path.is_file()), None)


def _literals(script: Path) -> dict[str, Any]:
    """The constants that a script assigns, or passes by keyword."""
    found: dict[str, Any] = {}
    with suppress(ConfigError, SyntaxError):
        for node in ast.walk(ast.parse(read_text(script, limit=SIZE_LIMIT))):
            name = node.arg if isinstance(node, ast.keyword) else None
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                name = node.targets[0].id
            if name and isinstance(node, ast.keyword | ast.Assign):
                with suppress(ValueError, TypeError):
                    is_known = isinstance(node.value, ast.Name) and node.value.id in found
                    found[name] = found[ast.unparse(node.value)] if is_known else ast.literal_eval(node.value)
    return found


def _flat(data: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items() if isinstance(data, dict) else ():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)]

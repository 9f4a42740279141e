"""A task for ShinkaEvolve."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from unrut.scaffold.adopting.adoption import Adoption, task_section
from unrut.scaffold.adopting.folder import Folder, glance
from unrut.scaffold.adopting.models import Member, model_section, served
from unrut.scaffold.adopting.script import script_settings
from unrut.scaffold.adopting.settings import Settings, read_settings

_PROVIDERS = {
    r"(\w+\.)?(anthropic|amazon|meta)\.": "bedrock",
    r"[^/]+/": "openrouter",
    r"claude": "anthropic",
    r"gemini": "gemini",
    r"deepseek": "deepseek",
}
_EFFORTS = {"min": "low", "max": "high"}
_PLACES = ("conda_env", "activate_script", "python_executable", "image", "modules", "gpus")
_USUAL_SECONDS = 300
_CONFIG = re.compile(r"\b(evo_config|job_config|llm_models|eval_program_path|num_generations)\W? *:")


def _seconds(clock: Any) -> Any:
    """YAML itself reads an unquoted 1:00:00 as seconds."""
    if parts := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):(\d+)", str(clock)):
        return sum(int(part or 0) * size for part, size in zip(parts.groups(), (86_400, 3_600, 60, 1), strict=True))
    return clock


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def is_for_shinka(folder: Folder) -> bool:
    if config := folder.named.get("config"):
        return bool(_CONFIG.search(glance(config)))
    if "launch script" in folder.named:
        return True
    launchers = folder.having("launch script", "*.py") + _configs(folder)
    if folder.files("initial_program.*") and folder.files("evaluator.py"):
        if launchers:
            folder.notes.append(f"It was read as OpenEvolve's task. For ShinkaEvolve's, add: --from {launchers[0]}")
        return False
    writes_results = folder.files("evaluate.py") or any("results_dir" in glance(it) for it in folder.evaluators())
    return bool(launchers or (folder.files("initial.*") and writes_results))


def read_shinka(folder: Folder) -> Adoption:
    notes = folder.notes
    sources = _sources(folder)

    def setting(key: str, kind: Any, *, in_part: bool = False) -> Any:
        values = [source.take(key, kind, in_part=in_part) for source in sources]
        return next((value for value in values if value is not None), None)

    stated = setting("evo_config.init_program_path", str)
    chosen = folder.choose("starting program", folder.files("initial*.*"), "initial.*", stated=stated)
    program = folder.name_of("starting program", chosen, "initial.py")
    # Hydra's configs, and a project's own, keep it in other sections.
    key = next((it for source in sources for it in source.left if it.endswith("eval_program_path")), None)
    if (stated := key and setting(key, str)) and stated.endswith("eval_hydra.py"):
        notes.append("Warning: their evaluator is called through Hydra, whose arguments were not carried over.")
        stated = None
    chosen = folder.choose("evaluator", folder.evaluators(), "evaluate.py", stated=stated)
    evaluator = folder.name_of("evaluator", chosen, "evaluate.py")

    if not (seconds := setting("job_config.time", Annotated[int, BeforeValidator(_seconds)])):
        notes.append(f"No limit on an evaluation's time was found, so evaluator.timeout is {_USUAL_SECONDS} seconds.")
    if place := [key for key in _PLACES if setting(f"job_config.{key}", Any)]:
        notes.append(
            f"Warning: their job sets {', '.join(place)}, but the evaluator now runs in unrut's own Python. "
            "See evaluator.python, evaluator.container and evaluator.resources."
        )
    if cap := setting("evo_config.max_api_costs", float):
        notes.append(
            f"No dollar cap is set, as one needs each model's price. To keep theirs, set budget.usd to {cap:g}."
        )

    def choices(name: str, kind: Any) -> list[Any]:
        return sorted({*(setting(f"evo_config.llm_kwargs.{name}", Annotated[kind, BeforeValidator(_listed)]) or ())})

    efforts = {_EFFORTS.get(it, it) for it in choices("reasoning_efforts", list[str])} - {"auto", ""}
    sampling = {
        "temperature": _the_only("temperature", choices("temperatures", list[float]), notes),
        "reasoning_effort": _the_only("reasoning_effort", sorted(efforts), notes),
        "max_tokens": max(choices("max_tokens", list[int]), default=None),
    }
    models = (_model(name, notes) for name in setting("evo_config.llm_models", list[str]) or ())
    config = {
        "task": task_section(setting("evo_config.task_sys_msg", str, in_part=True), program, notes),
        "evaluator": {"file": "unrut_evaluate.py", "timeout": seconds or _USUAL_SECONDS},
        "model": model_section([model | sampling for model in models if model], notes),
        "budget": {"attempts": setting("evo_config.num_generations", int) or 100},
    }
    extra = setting("job_config.extra_cmd_args", dict[str, Any]) or {}
    given = {key: str(value).removeprefix(f"{folder.path}/") for key, value in extra.items() if value is not None}
    arguments = [word for key, value in given.items() for word in (f"--{key}", value)]
    return Adoption("shinka", program, evaluator, config, {"arguments": arguments}, tuple(sources))


def _configs(folder: Folder) -> list[Path]:
    return [path for path in folder.files("*.y*ml", "config*/*.y*ml") if _CONFIG.search(glance(path))]


def _sources(folder: Folder) -> list[Settings]:
    """The config and the script, first the one that prevails."""
    script = folder.choose("launch script", folder.having("launch script", "*.py"), "run_evo.py")
    file = folder.choose("config", _configs(folder), "shinka.y*ml", "*small*.y*ml")
    config = read_settings(file, folder.notes)
    for section in ("evo", "job", "db"):
        config.rename(section, f"{section}_config")
    if not script:
        return [config]
    sections, variables = script_settings(script)
    if file:  # It is what such a script loads and passes on.
        sections = {name: {k: v for k, v in values.items() if k != "**"} for name, values in sections.items()}
    # A variable that is named for a setting is likely to reach it, even by a way that cannot be followed.
    for name, value in variables.items():
        key = "task_sys_msg" if name.lower().endswith("sys_msg") else name.lower()
        if key in ("task_sys_msg", "max_api_costs") and f"evo_config.{key}" not in config.left:
            sections.setdefault("evo_config", {}).setdefault(key, value)
    sources = [Settings(script, sections, folder.notes), config]
    is_alone = "config" in folder.named and "yaml" not in glance(script)
    return sources[::-1] if is_alone else sources


def _the_only(name: str, values: list[Any], notes: list[str]) -> Any:
    if len(values) == 1 and values != ["disabled"]:
        return values[0]
    if values:
        notes.append(f"Their {name} is {' or '.join(map(str, values))}. Here it is unset: choose one in model.{name}.")
    return None


def _model(name: str, notes: list[str]) -> Member | None:
    if name.startswith("headless/"):
        notes.append(f"{name} is a command-line agent, and was left out. Use actor.kind: command for it.")
        return None
    if own := re.fullmatch(r"local/([^@]+)@(https?://[^?]+)(?:\?api_key_env=(\w+))?", name):
        return served(own[1], own[2]) | {"api_key_env": own[3]}
    if name.startswith("azure-"):
        notes.append("For Azure, set AZURE_API_BASE to the address that is in AZURE_API_ENDPOINT.")
        return {"name": name.replace("-", "/", 1), "api_key_env": "AZURE_OPENAI_API_KEY"}
    provider = next((provider for start, provider in _PROVIDERS.items() if re.match(start, name)), "openai")
    return {"name": f"{provider}/{name.removeprefix('openrouter/')}"}

"""A task for OpenEvolve."""

import re
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from unrut.core.errors import ConfigError
from unrut.scaffold.adopting.adoption import Adoption, language_of_program, task_section
from unrut.scaffold.adopting.folder import Folder, glance, is_yaml
from unrut.scaffold.adopting.models import Member, model_section, served
from unrut.scaffold.adopting.prompt_templates import task_text
from unrut.scaffold.adopting.settings import Settings, read_settings

_OF_A_CALL = {
    "temperature": float,
    "top_p": float,
    "max_tokens": int,
    "timeout": float,
    "reasoning_effort": str,
    "extra_body": dict[str, JsonValue],
}
_OF_A_MODEL = {"api_base": str, "api_key": Any, "provider": str, **_OF_A_CALL}


def _programs(folder: Folder) -> list[Path]:
    return [path for path in folder.files("initial.*", "initial_*.*", "init_program*.*") if not is_yaml(path.name)]


def read_openevolve(folder: Folder) -> Adoption:
    notes = folder.notes
    configs = folder.having("config", "*.y*ml") or folder.having("config", "config*/*.y*ml")
    settings = read_settings(folder.choose("config", configs, "config.y*ml", "config*1.y*ml"), notes)
    if (folder.path / "initial_program").is_dir() and "starting program" not in folder.named:
        raise ConfigError(f"The starting program of {folder.path} is a whole folder, which cannot be adopted.")
    chosen = folder.choose("starting program", _programs(folder), "initial_program.*", "init_program.*")
    if not chosen:
        raise ConfigError(
            f"{folder.path} is not a task that unrut knows. One for OpenEvolve has initial_program.EXT and "
            "evaluator.py, and one for ShinkaEvolve has initial.EXT and evaluate.py. "
            "If its files have other names, add a --from for each."
        )
    program = folder.name_of("starting program", chosen, "initial_program.py")
    evaluator = _evaluator(folder, settings)

    uses_edits = settings.take("diff_based_evolution", bool, True)
    timeout = settings.take("evaluator.timeout", float, 300)
    config = {
        "task": task_section(task_text(folder, settings, language_of_program(program), uses_edits), program, notes),
        "evaluator": {"file": "unrut_evaluate.py", "timeout": timeout},
        "actor": {"edits": "auto" if uses_edits else "whole"},
        "model": model_section(_members(settings, notes), notes),
        "budget": {"attempts": settings.take("max_iterations", int, 100)},
    }
    shown = [settings.take(key, bool, True) for key in ("evaluator.enable_artifacts", "prompt.include_artifacts")]
    adapter = {
        "cascade": settings.take("evaluator.cascade_evaluation", bool, True),
        "thresholds": settings.take("evaluator.cascade_thresholds", list[float], [0.5, 0.75, 0.9]),
        "artifacts": all(shown),
        "features": settings.take("database.feature_dimensions", list[str], []),
        "arguments": settings.take("evaluator.evaluator_args", dict[str, JsonValue], {}),
    }
    if adapter["cascade"] and "def evaluate_stage2" in glance(folder.path / evaluator):
        notes.append(f"OpenEvolve gives each stage {timeout:g} seconds. Here all stages share evaluator.timeout.")
    if settings.take("evaluator.use_llm_feedback", bool):
        notes.append(
            "Warning: their score also has a model's opinion in it (evaluator.use_llm_feedback), and this one does "
            "not. For a judge's critique, set evaluator.rubric. For its score alone, also set evaluator.kind to judge."
        )
    return Adoption("openevolve", program, evaluator, config, adapter, (settings,))


def _evaluator(folder: Folder, settings: Settings) -> str:
    candidates = folder.evaluators() or folder.files("evaluate.py", "*evaluator*.py")
    # OpenEvolve takes it from the command line, but a project's own launcher may read it from the config.
    keys = [key for key, value in settings.left.items() if "eval" in key and str(value).endswith(".py")]
    stated = settings.take(keys[0], str) if len(keys) == 1 else None
    chosen = folder.choose("evaluator", candidates, "evaluator.py", stated=stated)
    return folder.name_of("evaluator", chosen, "evaluator.py")


def _members(settings: Settings, notes: list[str]) -> list[Member]:
    shared = {key: settings.take(f"llm.{key}", kind) for key, kind in _OF_A_MODEL.items()}
    theirs = [
        {key: part.take(key, kind, shared.get(key)) for key, kind in {"name": str, **_OF_A_MODEL}.items()}
        | {"weight": part.take("weight", float, 1)}
        for part in settings.take_each("llm.models")
    ]
    for rank, usual in (("primary", 1), ("secondary", 0.2)):
        name, weight = settings.take(f"llm.{rank}_model", str), settings.take(f"llm.{rank}_model_weight", float, usual)
        theirs.append(shared | {"name": name, "weight": weight or (rank == "primary") * 1})
    members = []
    for model in (it for it in theirs if it["name"] and it["weight"]):
        if model["provider"] == "claude_code":
            notes.append(f"{model['name']} runs through Claude Code, and was left out. Use actor.kind: command for it.")
            continue
        variable = re.fullmatch(r"\$\{(\w+)\}", str(model["api_key"]))
        member = served(model["name"], model["api_base"]) | {"api_key_env": variable and variable[1]}
        members.append(member | {key: model[key] for key in ("weight", *_OF_A_CALL)})
    return members

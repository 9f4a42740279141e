"""The task's text in OpenEvolve's system message and prompt templates."""

import re
from pathlib import Path
from string import Formatter

from unrut.core.config.yaml_text import SIZE_LIMIT
from unrut.core.errors import ConfigError
from unrut.core.text import read_text
from unrut.scaffold.adopting.folder import Folder
from unrut.scaffold.adopting.settings import GAP, Settings

_ONLY_A_LABEL = re.compile(rf"([-*] ([\w-]+ ){{0,4}}[\w-]+: |\w+( \w+)?: )?{re.escape(GAP)}")
_EDIT_FORMAT = re.compile(r"SEARCH(/REPLACE| section)|valid diff format")
_EMPTY_FENCE = re.compile(r"^```\w*\n(# Your .*\n)?```$", re.MULTILINE)
_EMPTY_HEADING = re.compile(r"^# .*\n+(?=# |\Z)", re.MULTILINE)


def task_text(folder: Folder, settings: Settings, language: str, uses_edits: bool) -> str:
    templates = _templates(folder, settings)
    # The setting is either the message or the name of the template that holds it.
    system = settings.take("prompt.system_message", str, "system_message")
    if system in templates:
        system = read_text(templates.pop(system), limit=SIZE_LIMIT)
    elif system == "system_message":
        system = settings.take("llm.system_message", str, "")
    elif re.fullmatch(r"[\w./-]+", system):
        folder.notes.append(f'Warning: prompt.system_message is "{system}", but there is no template of that name.')
    parts = [system]
    if user := templates.pop("diff_user" if uses_edits else "full_rewrite_user", None):
        variations = settings.take("prompt.template_variations", dict[str, list[str]], {})
        fillings = {name: texts[0] for name, texts in variations.items() if texts} | {"language": language}
        parts.append(_own_words(user, fillings))
        folder.notes.append(
            f"task.prompt has the text of {user.name}, without its fields and its format for edits, as unrut has its "
            "own. Read it, and delete what else it says about the form of a reply."
        )
    if templates:
        folder.notes.append(f"These templates are not used: {', '.join(it.name for it in templates.values())}.")
    return "\n\n".join(filter(None, map(str.strip, parts)))


def _templates(folder: Folder, settings: Settings) -> dict[str, Path]:
    if not (settings.path and (stated := settings.take("prompt.template_dir", str))):
        return {}
    if not ((place := folder.find(stated, settings.path.parent)) and place.is_dir()):
        folder.notes.append(f"Warning: there is no folder {stated} (prompt.template_dir), so its text is missing.")
        return {}
    return {path.stem: path for path in sorted([*place.glob("*.txt"), *place.glob("fragments.json")])}


def _own_words(path: Path, fillings: dict[str, str]) -> str:
    """What a template says beyond the layout of a prompt."""
    try:
        pieces = list(Formatter().parse(read_text(path, limit=SIZE_LIMIT)))
    except ValueError as error:
        raise ConfigError(f"{path}: not a valid template: {error}. Write a brace as two.") from None
    filled = "".join(text + ("" if name is None else fillings.get(name, GAP)) for text, name, *_ in pieces)
    lines: list[str] = []
    example: list[str] = []
    for line in filled.splitlines():
        if example or line.startswith("<<<<<<< SEARCH"):
            example = [] if line.startswith(">>>>>>> REPLACE") else [*example, line]
        elif not (_ONLY_A_LABEL.fullmatch(line.strip()) or _EDIT_FORMAT.search(line)):
            lines.append(line.rstrip())
    text = _EMPTY_HEADING.sub("", _EMPTY_FENCE.sub("", "\n".join([*lines, *example, ""])))
    return re.sub(r"\n{3,}", "\n\n", text)

"""Reads the artifact out of a reply, or says in words for the model why there is none."""

import re
from collections import defaultdict

from unrut.core.languages import language_of
from unrut.core.paths import clashes, is_plain
from unrut.core.records import Artifact, Reply, Verdict
from unrut.core.task import Task
from unrut.core.text import clip
from unrut.models.parsing import markup
from unrut.models.parsing.blocks import END, START, with_fixed_parts
from unrut.models.parsing.edits import Edit, apply_edits, find_edits
from unrut.models.parsing.markup import Fence, Unapplied
from unrut.models.parsing.names import FileNames, given_whole, holds_a_file
from unrut.models.parsing.prefaces import without_preface
from unrut.models.parsing.programs import choose, defined_in, find_code, may_be

# Of one reply. The characters are about half a million tokens.
_MOST_CHARACTERS = 2_000_000
_MOST_LINES = 200_000
_MOST_FENCES = 1_000

_SAFE_PART = re.compile(r"\w[\w.+-]{0,99}")


def visible_text(reply: Reply) -> str:
    """The reply without its think blocks."""
    return markup.parse(reply.text).visible.strip()


def read_artifact(reply: Reply, task: Task, base: Artifact | None, *, stopped: bool = False) -> Artifact | Verdict:
    """The artifact that `reply` makes of `base`, or a failed verdict.

    `stopped` says that the model has stop texts, one of which may have ended the reply before its closing fence.
    """
    if isinstance(parsed := readable(reply, task, stopped), Verdict):
        return parsed
    files = base or task.initial or {}
    try:
        edits = find_edits(parsed.visible)
        changed = _edited(edits, parsed.fences, files) if edits else _rewritten(parsed, task, files)
    except Unapplied as error:
        return Verdict(status="no_change", feedback=f"No edit was applied. {error}")
    if not changed:
        missing = "text" if task.language == "text" else f"{task.language} code"
        return Verdict(status="no_artifact", feedback=f"The reply held no {missing}. {instruction(task)}")
    added = (path for path in changed if path not in files and path != task.main_file)
    if unsafe := next((path for path in added if not _is_safe(path, changed)), None):
        feedback = (
            f'The reply names the file "{clip(unsafe, 200)}", which is not allowed. '
            f"Use a plain relative path to a file inside the project, such as {task.main_file}."
        )
        return Verdict(status="no_artifact", feedback=feedback)
    return with_fixed_parts(files, changed) or Verdict(
        status="no_change",
        feedback=f"Only the lines between {START} and {END} may change. "
        "Keep each of those markers in its place, and the lines outside them as they are.",
    )


def readable(reply: Reply, task: Task, stopped: bool) -> markup.Markup | Verdict:
    """The reply's markup, or the verdict on one that is empty, was cut off, or is past a limit."""
    if reply.truncated:
        return _cut_off(f"was cut off at the token limit (max_tokens), after {reply.usage.output_tokens:,} tokens")
    if len(reply.text) > _MOST_CHARACTERS:
        return _too_much(f"{len(reply.text):,} characters", _MOST_CHARACTERS)
    if (lines := reply.text.count("\n")) > _MOST_LINES:
        return _too_much(f"{lines:,} lines", _MOST_LINES)
    parsed = markup.parse(reply.text)
    if parsed.still_thinking:
        return _cut_off("ended inside a think block, as if cut off at the token limit (max_tokens)")
    if not parsed.visible:
        held = "held reasoning but no answer" if reply.reasoning or reply.text.strip() else "was empty"
        return Verdict(status="empty", feedback=f"The reply {held}. {instruction(task)}")
    if parsed.fences and not parsed.fences[-1].closed and not stopped:
        return _cut_off("ended inside a code fence, as if cut off at the token limit (max_tokens)")
    if len(parsed.fences) > _MOST_FENCES:
        return _too_much(f"{len(parsed.fences):,} code fences", _MOST_FENCES)
    return parsed


def _edited(edits: list[Edit], fences: list[Fence], files: Artifact) -> Artifact:
    result = apply_edits(edits, files)
    edited = {path: text for path, text in result.items() if text != files.get(path)}
    return result | (given_whole(fences, files, edited, FileNames(files)) if len(files) > 1 else {})


def _rewritten(parsed: markup.Markup, task: Task, files: Artifact) -> Artifact | None:
    changes = _labelled_files(parsed.fences, task, files) if len(files) > 1 else {}
    if not changes and (content := _main_file(parsed, task, files)):
        changes = {task.main_file: content}
    return files | changes if changes else None


def _too_much(amount: str, limit: int) -> Verdict:
    advice = "Give one short answer: repeat nothing, and compute large tables in place of writing them out."
    return Verdict(status="invalid", feedback=f"The reply has {amount}, and the limit is {limit:,}. {advice}")


def _cut_off(how: str) -> Verdict:
    advice = "Think and explain less, so that the whole answer fits."
    return Verdict(status="truncated", feedback=f"The reply {how}, so it was not evaluated. {advice}")


def instruction(task: Task) -> str:
    if task.repo:
        return "Give SEARCH and REPLACE edits, or whole files in code fences, each with its path on the line above."
    if len(task.initial or ()) > 1:
        return "Give each file that you change in full, in a code fence of its own, with its path on the line above."
    if task.language == "text":
        return "Reply with the text itself."
    return f"Give the whole program in one ```{task.language} code fence."


def _main_file(parsed: markup.Markup, task: Task, files: Artifact) -> str | None:
    if task.language == "text":
        wrapped = not parsed.prose and len(parsed.fences) == 1
        return (parsed.fences[0].body if wrapped else parsed.visible).strip()
    if fences := [fence for fence in parsed.fences if may_be(fence, task.language)]:
        return _best(fences, task.main_file, task, files)
    code = find_code(without_preface(parsed.prose), task.language)
    return code and code + "\n"


def _best(fences: list[Fence], path: str, task: Task, files: Artifact) -> str:
    language = task.language if path == task.main_file else language_of(path) or ""
    return choose(fences, language=language, prompt=task.prompt, previous=files.get(path, "")).body + "\n"


def _labelled_files(fences: list[Fence], task: Task, files: Artifact) -> Artifact:
    by_path: dict[str, list[Fence]] = defaultdict(list)
    unlabelled, file_names = [], FileNames(files)
    for fence in fences:
        if not (named := file_names.of_fence(fence)):
            unlabelled.append(fence)
        elif holds_a_file(fence, named.path):
            by_path[named.path].append(fence)
    # A model may leave a label out. What the code defines then tells which file it is.
    defined = {path: defined_in(text) for path, text in files.items() if path not in by_path}
    for fence in unlabelled:
        names = defined_in(fence.body)
        owners = [path for path in defined if defined[path] & names]
        if len(owners) == 1 and may_be(fence, language_of(owners[0]) or task.language):
            by_path[owners[0]].append(fence)
    return {path: _best(versions, path, task, files) for path, versions in by_path.items()}


def _is_safe(path: str, others: Artifact) -> bool:
    """Whether a new file can be written, and has an ordinary name that is not hidden."""
    return is_plain(path) and not clashes(path, others) and all(map(_SAFE_PART.fullmatch, path.split("/")))

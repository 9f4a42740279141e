"""A lineage's files: how they change, which of them are its artifact, and the archive that appears among them."""

import json
from collections.abc import Mapping
from pathlib import PurePosixPath

from unrut.cohort.brief import Brief
from unrut.core.patch import patch_in
from unrut.core.records import Artifact, Verdict
from unrut.core.task import Task
from unrut.core.text import clip
from unrut.evaluation.snapshot import ARCHIVE, is_text
from unrut.models.parsing.blocks import END, START, with_fixed_parts

_LONGEST_LIST = 500


def with_changes(workspace: Artifact, changes: Mapping[str, str | None]) -> Artifact:
    return {path: content for path, content in {**workspace, **changes}.items() if content is not None}


def archive_of(brief: Brief) -> Artifact:
    """The work that is shown to a lineage, numbered as in its prompt, with an index."""
    archive: Artifact = {}
    index = []
    for number, exhibit in enumerate(brief.shown, start=1):
        folder, files = f"{ARCHIVE}/{number}", exhibit.artifact or {}
        archive |= {f"{folder}/{path}": text for path, text in files.items()}
        index.append({"folder": folder, "score": exhibit.score, "feedback": exhibit.feedback, "files": list(files)})
    if index:
        archive[f"{ARCHIVE}/index.json"] = json.dumps(index, indent=2, ensure_ascii=False) + "\n"
    return archive


def artifact_in(workspace: Artifact, task: Task) -> Artifact | Verdict:
    """The text files that are to be evaluated, by their paths in the workspace."""
    if task.repo:
        nothing = f"None of the files that may change was changed: {', '.join(task.repo.edit)}."
        return workspace if patch_in(workspace) else Verdict(status="no_change", feedback=nothing)
    wanted = task.artifact or ("." if len(task.initial or ()) > 1 else task.main_file)
    files = _within(wanted, workspace)
    if not any(text.strip() for text in files.values()):
        return Verdict(status="no_artifact", feedback=_what_is_missing(wanted, workspace))
    # An order of its own, so that the same files make the same artifact however they came about.
    files = dict(sorted(files.items(), key=lambda file: (file[0] != task.main_file, file[0])))
    return with_fixed_parts(_within(wanted, task.initial or {}), files) or Verdict(
        status="invalid", feedback=f"The markers {START} and {END} must stay as they are in the starting files."
    )


def _within(place: str, files: Artifact) -> Artifact:
    return {path: text for path, text in files.items() if is_text(text) and PurePosixPath(path).is_relative_to(place)}


def _what_is_missing(wanted: str, workspace: Artifact) -> str:
    if wanted in workspace:
        return f"{wanted} is what is evaluated, but it is empty or is not UTF-8 text."
    expected = "at least one text file" if wanted == "." else wanted
    found = f"holds {clip(', '.join(workspace), _LONGEST_LIST)}" if workspace else "is empty"
    return f"Expected {expected} in the working folder, which {found}."

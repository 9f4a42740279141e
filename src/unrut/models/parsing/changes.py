"""Reads a reply to a task on a repository. It may edit some files and give others whole, and names each by its path."""

from collections.abc import Mapping, Sequence

from unrut.core.records import Artifact, Reply, Verdict
from unrut.core.task import Task
from unrut.models.parsing.edits import edited_files, find_edits
from unrut.models.parsing.markup import Unapplied
from unrut.models.parsing.names import FileNames, given_whole
from unrut.models.parsing.replies import instruction, readable


def read_changes(
    reply: Reply, task: Task, files: Mapping[str, str], usual: Sequence[str], *, stopped: bool
) -> Artifact | Verdict:
    """The new text of each file that the reply changes. An edit that names none is looked for in the `usual` ones."""
    if isinstance(parsed := readable(reply, task, stopped), Verdict):
        return parsed
    names = FileNames(files)
    try:
        edited = edited_files(find_edits(parsed.visible), files, usual, names, in_blocks=False)
        changes = edited | given_whole(parsed.fences, files, edited, names)
    except Unapplied as error:
        return Verdict(status="no_change", feedback=f"Nothing was changed. {error}")
    return changes or Verdict(status="no_artifact", feedback=f"The reply changed no file. {instruction(task)}")

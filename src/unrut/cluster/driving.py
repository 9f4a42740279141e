"""Driving a run in this process, with its log, its saved plan and its progress."""

from contextlib import ExitStack
from functools import partial

from unrut.archive.folder import RunFolder
from unrut.archive.plans import save_plan
from unrut.core.state import RunState
from unrut.dashboard.progress import show_progress
from unrut.orchestrator.charter import Charter
from unrut.orchestrator.foreground import run_in_foreground
from unrut.orchestrator.launch import Launch
from unrut.orchestrator.log import json_log
from unrut.orchestrator.recorder import Observer
from unrut.orchestrator.venue import open_venue


def drive(charter: Charter, folder: RunFolder, *, past: RunState | None, address: str | None, progress: bool) -> None:
    """The caller holds the folder's lock."""
    launch = Launch(charter, past, open_venue([charter.config], address))
    with ExitStack() as views:
        observers: list[Observer] = [views.enter_context(json_log(folder.log)), partial(save_plan, folder)]
        if progress:
            observers.append(views.enter_context(show_progress()))
        run_in_foreground(launch.run(folder, observers), launch.interrupt)

"""Steering a live run: sending a command from outside, and obeying it within."""

import time
import uuid
from collections.abc import Mapping
from typing import Any, Literal

from unrut.archive.folder import RunFolder
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.events import Command, Steered
from unrut.orchestrator.amendments import consequences, steered
from unrut.orchestrator.controller import restart
from unrut.orchestrator.recorder import Recorder

_SECONDS_TO_ANSWER = 60
_SECONDS_BETWEEN_LOOKS = 0.05


def send(folder: RunFolder, changes: Mapping[str, Any], action: Literal["restart", "stop"] | None) -> None:
    """Check a command against the run, post it, and return once it is in the journal."""
    with folder.read() as journal:
        cursor, state = journal.cursor, journal.fold()
        if state.ended or not folder.is_live():
            raise ConfigError(f"{folder.path} is not running. Go on with `unrut resume`, which also takes --set.")
        if changes:
            steered(state, changes)
        command = Command(id=uuid.uuid4().hex, action=action, changes=dict(changes))
        folder.post(command)
        deadline = time.monotonic() + _SECONDS_TO_ANSWER
        while True:
            waiting = folder.is_live() and time.monotonic() < deadline
            for entry in journal.since(cursor):
                cursor = entry.cursor
                if isinstance(entry.event, Steered) and entry.event.command.id == command.id:
                    if entry.event.refusal:
                        raise ConfigError(entry.event.refusal)
                    return
            if not waiting:
                folder.withdraw(command)
                raise UnrutError(f"The run in {folder.path} ended, or did not answer, before it took the command.")
            time.sleep(_SECONDS_BETWEEN_LOOKS)


def obey(command: Command, recorder: Recorder) -> bool:
    """Record a command with all that follows from it, and say whether it was taken."""
    state, before = recorder.state, recorder.state.config
    try:
        config = steered(state, command.changes) if command.changes else None
        if command.action == "restart" and any(search.polish for search in state.open.values()):
            raise ConfigError("The run is in its closing polish. To search again, raise the budget.")
    except ConfigError as error:
        recorder.record(Steered(command=command, refusal=str(error)))
        return False
    restarting = [search for search in state.open.values() if command.action == "restart" and search.live]
    restarts = (event for search in restarting for event in restart(search, "The user asked for a restart."))
    recorder.record(Steered(command=command, config=config), *restarts)
    for search in state.open.values():
        recorder.record(*consequences(state, search, before))
    return True

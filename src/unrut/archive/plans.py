"""The planner's intents as YAML that can be pasted into a config."""

from contextlib import suppress

import yaml

from unrut.archive.folder import RunFolder
from unrut.core.events import Event, Planned
from unrut.core.state import RunState


def save_plan(folder: RunFolder, event: Event, state: RunState) -> None:
    """An observer of the run. The file has the intents of every epoch so far."""
    if isinstance(event, Planned) and event.intents:
        plans = state.searches[event.position.problem].plans.values()
        intents = {name: {"brief": intent.brief} for plan in plans for name, intent in plan.items()}
        text = yaml.safe_dump({"cohort": {"intents": intents}}, allow_unicode=True, sort_keys=False, width=100)
        with suppress(OSError):  # The journal has the plan too.
            folder.plan.write_text(text, encoding="utf-8")

"""A model's word on whether two artifacts take the same approach."""

import re

from unrut.cohort.brief import Brief
from unrut.cohort.toolkit import Toolkit
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.replies import visible_text

_RULING = re.compile(r"(?:^|[:.\n])\W*(same|different)\W*$", re.IGNORECASE)


async def referee(brief: Brief, tools: Toolkit) -> bool | None:
    """`brief.shown` is the pair. None if the reply does not end with a ruling."""
    try:
        reply = await tools.ask("referee", tools.prompts.messages("referee", brief))
    except (ContextOverflow, Refused):
        return None
    ruling = None if reply.truncated else _RULING.search(visible_text(reply)[-200:])
    return ruling[1].lower() == "same" if ruling else None

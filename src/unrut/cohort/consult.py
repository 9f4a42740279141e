"""Putting a brief to one of a lineage's models."""

from unrut.cohort.brief import Brief
from unrut.cohort.toolkit import Toolkit
from unrut.core.config import Role
from unrut.core.records import Reply
from unrut.models.errors import ContextOverflow


async def consult(role: Role, brief: Brief, tools: Toolkit) -> Reply:
    """Ask with the role's prompt, and once more in compact form if it does not fit the context."""
    model = tools.config.model_for(role, brief.intent)
    try:
        return await tools.ask(role, tools.prompts.messages(role, brief), model)
    except ContextOverflow:
        return await tools.ask(role, tools.prompts.messages(role, brief.compacted()), model)

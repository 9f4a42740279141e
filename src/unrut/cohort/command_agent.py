"""Any coding agent's command line as the actor. Its whole turn is one recorded step."""

from functools import partial

from unrut.cohort.brief import Brief, Draft
from unrut.cohort.toolkit import Toolkit
from unrut.cohort.workspace import archive_of, artifact_in, with_changes
from unrut.core.records import Verdict
from unrut.core.text import clip

_OUTPUT_IN_FEEDBACK = 2_000


async def run_command_agent(brief: Brief, tools: Toolkit) -> Draft:
    workbench, before = tools.equipment.workbench, brief.workspace or {}
    assert workbench
    text = "\n\n".join(message.content for message in tools.prompts.messages("command", brief))
    turn = await tools.observe("actor", partial(workbench.run_agent, f"{text}\n", before, archive_of(brief)))
    draft = Draft(trajectory=turn.text, workspace=(workspace := with_changes(before, turn.changes)))
    output = clip(turn.text, _OUTPUT_IN_FEEDBACK)
    if turn.failure:
        return draft.but(verdict=Verdict(status=turn.failure, feedback=output))
    outcome = artifact_in(workspace, brief.task)
    if isinstance(outcome, Verdict):
        return draft.but(verdict=outcome.but(feedback=f"{outcome.feedback}\n\nThe agent's output:\n{output}"))
    return draft.but(artifact=outcome)

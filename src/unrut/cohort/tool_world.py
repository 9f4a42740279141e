"""A ReAct agent's tools, and the workspace that they act on."""

import json
from functools import partial
from typing import Any

from unrut.cohort.brief import Brief, Draft
from unrut.cohort.tool import Situation
from unrut.cohort.toolkit import Toolkit
from unrut.cohort.workspace import archive_of, artifact_in, with_changes
from unrut.core.records import Artifact, Reply, ToolCall, ToolSpec, Usage, Verdict
from unrut.evaluation.checks import schema_fault
from unrut.models.actions import Turn, read_turn
from unrut.models.replies import read_artifact

_EVALUATE = ToolSpec(
    name="evaluate",
    description="Try the evaluator on your files as they stand, or on a `solution` that you give. Uses are limited.",
    parameters={"type": "object", "properties": {"solution": {"type": "string"}}},
)


class ToolWorld:
    def __init__(self, brief: Brief, tools: Toolkit) -> None:
        self._brief = brief
        self._tools = tools
        self._by_name = {tool.spec.name: tool for tool in tools.equipment.tools}
        self._trials = tools.config.actor.evaluations if "evaluate" in tools.config.built_in_tools else 0
        self.specs = [tool.spec for tool in self._by_name.values()] + [_EVALUATE] * bool(self._trials)
        self._workspace = brief.workspace or {}
        self._history: list[tuple[str, dict[str, Any]]] = []
        self._outcome: Artifact | Verdict | None = None

    @property
    def is_over(self) -> bool:
        return self._outcome is not None

    async def opening(self) -> None:
        return None

    def read(self, text: str) -> Turn:
        return read_turn(text, self.specs)

    async def perform(self, call: ToolCall) -> str:
        spec = next((it for it in self.specs if it.name == call.name), None)
        if spec is None:
            return f'There is no tool "{call.name}". There are: {", ".join(it.name for it in self.specs) or "none"}.'
        try:
            arguments = json.loads(call.arguments or "{}", strict=False)
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            return f"The input of {spec.name} must be one JSON object that fits {json.dumps(spec.parameters)}."
        if fault := schema_fault(arguments, spec.parameters):
            return f"The input does not fit {spec.name}. {fault}"
        return await (self._trial(arguments.get("solution")) if spec is _EVALUATE else self._use(spec.name, arguments))

    def conclude(self, answer: str) -> str | None:
        self._outcome = self._artifact(answer)
        return None

    def draft(self, ending: str | None) -> Draft:
        outcome = self._outcome or self._artifact(None)
        workspace = self._workspace if self._tools.config.has_workspace else None
        if isinstance(outcome, Verdict):
            return Draft(
                verdict=outcome.but(feedback=f"{ending or ''} {outcome.feedback}".strip()), workspace=workspace
            )
        return Draft(artifact=outcome, workspace=None if workspace is None else workspace | outcome)

    async def _use(self, name: str, arguments: dict[str, Any]) -> str:
        documents = self._tools.problem.documents if self._tools.problem else {}
        situation = Situation(self._workspace, archive_of(self._brief), documents, tuple(self._history))
        observation = await self._tools.observe("tool", partial(self._by_name[name].use, arguments, situation))
        self._history.append((name, arguments))
        self._workspace = with_changes(self._workspace, observation.changes)
        if observation.failure:
            self._outcome = Verdict(status=observation.failure, feedback=observation.text)
        return observation.text or "(no output)"

    async def _trial(self, solution: str | None) -> str:
        if not self._trials:
            return "You have used all of this attempt's evaluations."
        if self._tools.config.evaluator.kind == "judge":
            return "This task is scored by a judge, once you have finished."
        artifact = self._artifact(solution)
        if isinstance(artifact, Verdict):
            return artifact.feedback
        self._trials -= 1
        verdict = await self._tools.evaluate(artifact, self._brief.own_tests)
        outcome = f"No score ({verdict.status})." if verdict.told is None else f"Score: {verdict.told:.8g}."
        return f"{outcome} Evaluations left: {self._trials}.\n{verdict.feedback}".strip()

    def _artifact(self, answer: str | None) -> Artifact | Verdict:
        """The files that the agent has worked on, or else what its answer holds."""
        task = self._brief.task
        in_files = artifact_in(self._workspace, task)
        worked_on = in_files != artifact_in(self._brief.workspace or {}, task) and not isinstance(in_files, Verdict)
        if worked_on and (task.language != "text" or task.artifact):
            return in_files
        if answer:
            base = None if isinstance(in_files, Verdict) else in_files
            in_answer = read_artifact(Reply(model="", text=answer, usage=Usage()), task, base)
            return in_files if isinstance(in_answer, Verdict) and base else in_answer
        has_files = self._tools.config.has_workspace
        return in_files if has_files else Verdict(status="no_artifact", feedback="It gave no final answer.")

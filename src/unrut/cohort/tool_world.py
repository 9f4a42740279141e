"""A ReAct agent's tools, and the workspace that they act on."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from unrut.cohort.brief import Brief, Draft
from unrut.cohort.tool import EVALUATE, Situation
from unrut.cohort.toolkit import Toolkit
from unrut.cohort.workspace import archive_of, artifact_in, with_changes
from unrut.core.errors import ConfigError
from unrut.core.records import Artifact, Reply, ToolCall, ToolSpec, Usage, Verdict
from unrut.core.text import well_formed
from unrut.evaluation.checks import schema_fault
from unrut.models.actions import Turn, read_turn
from unrut.models.replies import read_artifact

_NO_ANSWER = Verdict(status="no_artifact", feedback="It gave no final answer.")


class _Trial(NamedTuple):
    artifact: Artifact
    verdict: Verdict


class ToolWorld:
    def __init__(self, brief: Brief, tools: Toolkit) -> None:
        self._brief = brief
        self._tools = tools
        self._by_name = {tool.spec.name: tool for tool in tools.equipment.tools}
        can_try = "evaluate" in tools.config.built_in_tools and tools.equipment.evaluator is not None
        self.specs: Sequence[ToolSpec] = [tool.spec for tool in self._by_name.values()] + [EVALUATE] * can_try
        self._trials: list[_Trial] = []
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
            arguments = _parsed(call.arguments)
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            return f"The input of {spec.name} must be one JSON object that fits {json.dumps(spec.parameters)}."
        with suppress(ConfigError):  # A server whose schema refers to another file must check for itself.
            if fault := schema_fault(arguments, spec.parameters):
                return f"The input does not fit {spec.name}. {fault}"
        return await (self._trial(arguments.get("solution")) if spec is EVALUATE else self._use(spec.name, arguments))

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

    async def or_best_trial(self, draft: Draft) -> Draft:
        """The draft, unless the agent tried something better on its way there."""
        merit = self._brief.task.merit
        best = max(self._trials, key=lambda trial: merit(trial.verdict.told), default=None)
        if best is None or best.verdict.told is None:
            return draft
        if draft.artifact and merit(await self._score(draft.artifact)) >= merit(best.verdict.told):
            return draft
        note = f"It ended with less than it had tried, so the trial that scored {best.verdict.told:.8g} stands instead."
        dropped: dict[str, str | None] = dict.fromkeys(draft.artifact or ())
        return Draft(
            artifact=best.artifact,
            trajectory=f"{draft.trajectory}\n{note}",
            workspace=None if draft.workspace is None else with_changes(draft.workspace, dropped | best.artifact),
        )

    async def _score(self, artifact: Artifact) -> float | None:
        if known := next((trial for trial in self._trials if trial.artifact == artifact), None):
            return known.verdict.told
        if await self._fault(artifact):
            return None
        return (await self._tools.evaluate(artifact, self._brief.own_tests)).told

    async def _fault(self, artifact: Artifact) -> str | None:
        return self._tools.checks.fault(artifact, self._brief.task) or await self._tools.apply_rule(artifact)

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
        left = self._tools.config.actor.evaluations - len(self._trials)
        if not left:
            return "You have used all of this attempt's evaluations."
        if not (solution or self._tools.config.has_workspace):
            return "Give the `solution` to evaluate."
        artifact = self._in_answer(solution) if solution else artifact_in(self._workspace, self._brief.task)
        if isinstance(artifact, Verdict):
            return artifact.feedback
        if fault := await self._fault(artifact):
            return f"Not evaluated, as it is invalid. {fault}"
        verdict = await self._tools.evaluate(artifact, self._brief.own_tests)
        self._trials.append(_Trial(artifact, verdict))
        outcome = f"No score ({verdict.status})." if verdict.told is None else f"Score: {verdict.told:.8g}."
        return f"{outcome} Evaluations left: {left - 1}.\n{verdict.feedback}".strip()

    def _artifact(self, answer: str | None) -> Artifact | Verdict:
        """The files that the agent has worked on, or else what its answer holds."""
        task = self._brief.task
        if not self._tools.config.has_workspace or (task.language == "text" and not task.artifact):
            return _NO_ANSWER if answer is None else self._in_answer(answer)
        in_files = artifact_in(self._workspace, task)
        are_usable = not isinstance(in_files, Verdict)
        if answer is None or (are_usable and in_files != artifact_in(self._brief.workspace or {}, task)):
            return in_files
        in_answer = self._in_answer(answer)
        return in_files if isinstance(in_answer, Verdict) else in_answer

    def _in_answer(self, answer: str) -> Artifact | Verdict:
        task, best = self._brief.task, self._brief.best
        in_files = artifact_in(self._workspace, task)
        base = (best.artifact if best else None) if isinstance(in_files, Verdict) else in_files
        return read_artifact(Reply(model="", text=answer, usage=Usage()), task, base)


def _parsed(arguments: str) -> object:
    """An escape in JSON can make a lone surrogate, which no file or process would take."""
    value = json.loads(arguments or "{}", strict=False)
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))

"""Scripted ReAct agents: each plays its moves in order, and keeps what it was shown."""

import json

from tests.cohorts import is_reflection
from tests.scripted import Response

ONE_ATTEMPT = {"actor.kind": "react", "actor.protocol": "native", "cohort.size": 1, "budget.attempts": 1}


def call(name, /, **arguments):
    return Response(tool_calls=[(name, arguments)])


def written(name, /, **arguments):
    """A call in the plain-text protocol."""
    return f"Thought: I need {name}.\nAction: {name}\nInput: {json.dumps(arguments)}"


def write_solution(score):
    return call("write_file", path="solution.py", content=f"SCORE = {score}\n")


class Agent:
    """When it has no moves left, it says that it is done."""

    def __init__(self, *moves):
        self.requests = []
        self.reflections = []
        self._moves = iter(moves)

    def __call__(self, request):
        if is_reflection(request):
            self.reflections.append(request)
            return "LESSON."
        self.requests.append(request)
        return next(self._moves, "Done.")

    @property
    def seen(self):
        """The last observation after each move."""
        return [request.messages[-1]["content"] for request in self.requests[1:]]

    @property
    def offered(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.requests[0].body.get("tools", ())}

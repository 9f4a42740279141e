"""When a run asks a cluster's autoscaler for more nodes, and when it gives them back."""

import math
from collections import deque
from collections.abc import Mapping

from unrut.core.config import Config
from unrut.orchestrator.runtime.placement import Resources, request_of, room_by_node

# The pool takes a look every two seconds. Attempts come in waves, which are no reason to ask or to give back.
_LOOKS_BEFORE_ASKING = 5
_LOOKS_BEFORE_GIVING_BACK = 30


class Scaling:
    """Only a node that has come since the run first asked is ever given back."""

    def __init__(self, config: Config) -> None:
        self.unit = request_of(config) if config.evaluator.resources else {"CPU": 1.0}
        """What is asked for."""
        self.given_back: set[str] = set()
        """These are to have no worker, so that the autoscaler finds them idle."""
        self._config = config
        self._before_asking: set[str] | None = None
        self._evaluating: deque[int] = deque([0] * _LOOKS_BEFORE_ASKING, maxlen=_LOOKS_BEFORE_GIVING_BACK)

    def look(self, evaluating: int, nodes: Mapping[str, Resources]) -> int:
        """The units that the run lacks, with so many evaluations running or waiting for their turn."""
        self._evaluating.append(evaluating)
        room = room_by_node(self._config, nodes)
        self.given_back &= room.keys()
        lasting = max(1, min(list(self._evaluating)[-_LOOKS_BEFORE_ASKING:]))
        while lasting > self._in_use(room) and self.given_back:
            self.given_back.pop()
        if (waiting := lasting - self._in_use(room)) <= 0:
            self._give_back(room)
            return 0
        if self._before_asking is None:
            self._before_asking = set(nodes)
        if self._config.evaluator.resources or not room:
            return waiting
        # `evaluator.parallel` may give an evaluation more than one CPU, or less.
        return math.ceil(waiting * sum(nodes[node]["CPU"] for node in room) / sum(room.values()))

    def _give_back(self, room: Mapping[str, int]) -> None:
        if self._before_asking is not None:
            for node in sorted(room.keys() - self._before_asking - self.given_back):
                if self._in_use(room) - room[node] >= max(1, *self._evaluating):
                    self.given_back.add(node)

    def _in_use(self, room: Mapping[str, int]) -> int:
        return sum(number for node, number in room.items() if node not in self.given_back)

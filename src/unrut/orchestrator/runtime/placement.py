"""How many workers each node of a cluster gets, and how many evaluations it runs at once."""

import math
import socket
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.core.machine import cores, raise_open_files
from unrut.core.text import count

Resources = Mapping[str, float]

# A worker costs LiteLLM's 250 MB and a lineage next to nothing, but one process takes only some 50 attempts a second.
_LINEAGES_PER_WORKER = 32
_SLIVER: Resources = {"CPU": 0.01}
# Beside these, each lineage has a connection to its model. An evaluation may be two processes.
_FILES_AT_REST = 56
_FILES_PER_PROCESS = 7


def request_of(config: Config) -> Resources:
    """What Ray reserves for one worker. With `evaluator.resources`, it runs one evaluation at a time in them."""
    own = {
        name.upper() if name.lower() in ("cpu", "gpu") else name: n for name, n in config.evaluator.resources.items()
    }
    return {**_SLIVER, **own}


def workers_by_node(config: Config, nodes: Mapping[str, Resources]) -> dict[str, int]:
    """Spread over all nodes that can take one, and never more workers than lineages."""
    request = request_of(config)
    room = {node: _fitting(request, has) for node, has in nodes.items() if _fitting(request, has)}
    lineages = _lineages(config)
    if not config.evaluator.resources:
        each = math.ceil(lineages / _LINEAGES_PER_WORKER / max(1, len(room)))
        room = {node: min(each, math.ceil(nodes[node]["CPU"])) for node in room}
    elif config.evaluator.parallel:  # Any more would reserve what they could never use.
        room = {node: min(fitting, config.evaluator.parallel) for node, fitting in room.items()}
    in_turn = sorted((turn, order) for order, node in enumerate(room) for turn in range(min(room[node], lineages)))
    names = [list(room)[order] for _, order in in_turn[:lineages]]
    return {node: names.count(node) for node in dict.fromkeys(names)}


class ModelPlace(NamedTuple):
    gpus: float
    """What Ray reserves. With none, the model still sees the GPUs of its node."""
    node: str | None = None


def place_models(configs: Sequence[Config], number: int, nodes: Mapping[str, Resources]) -> list[ModelPlace]:
    """For so many local models. None takes a GPU without which the evaluator of one of `configs` could not run."""
    gpus = sum(has.get("GPU", 0) for has in nodes.values())
    rivals = [config for config in configs if "GPU" in request_of(config)]
    if not (rivals and gpus):
        share = 1 if gpus >= number else math.floor(100 / number) / 100 if gpus else 0
        return [ModelPlace(share)] * number

    def fewest_workers(place: ModelPlace) -> int:
        return min(sum(workers_by_node(it, left_by([*places, place], nodes)).values()) for it in rivals)

    places: list[ModelPlace] = []
    for _ in range(number):
        free = [ModelPlace(1, node) for node, has in left_by(places, nodes).items() if has.get("GPU", 0) >= 1]
        shared = ModelPlace(0, max(nodes, key=lambda node: nodes[node].get("GPU", 0)))
        places.append(max(filter(fewest_workers, free), key=fewest_workers, default=shared))
    return places


def left_by(places: Sequence[ModelPlace], nodes: Mapping[str, Resources]) -> dict[str, Resources]:
    """What the models leave to the workers."""
    left = dict(nodes)
    for gpus, node in places:
        if node is not None and node in left:
            left[node] = {**left[node], "GPU": left[node]["GPU"] - gpus}
    return left


def evaluations_at_once(config: Config, cpus: float) -> int:
    """On a node with so many CPUs. `evaluator.parallel` may exceed them, for evaluations that mostly wait."""
    each = next((n for name, n in config.evaluator.resources.items() if name.lower() == "cpu"), 1)
    return config.evaluator.parallel or max(1, _fitting({"CPU": each}, {"CPU": cpus}))


def room_by_node(config: Config, nodes: Mapping[str, Resources]) -> dict[str, int]:
    """The evaluations at once on each node that can take a worker."""
    room = {node: fitting for node, has in nodes.items() if (fitting := _fitting(request_of(config), has))}
    most = {node: evaluations_at_once(config, nodes[node]["CPU"]) for node in room}
    return {node: min(room[node], most[node]) for node in room} if config.evaluator.resources else most


def refuse_the_impossible(config: Config, nodes: Mapping[str, Resources]) -> None:
    """Ray would wait for ever, in silence."""
    if not workers_by_node(config, nodes):
        request = request_of(config)
        most = {name: max((has.get(name, 0) for has in nodes.values()), default=0) for name in request}
        raise ConfigError(
            f"No node can take a worker, which needs {_listed(request)}. The most that any has is {_listed(most)}. "
            "Lower evaluator.resources, or add such a node first."
        )


def allow_open_files(config: Config) -> None:
    """For a worker in this process. It may get all lineages, as when it is the first to be ready."""
    lineages = int(min(_lineages(config), config.budget.attempts or math.inf))
    holds_a_process = config.actor.kind == "command" or config.evaluator.kind == "environment"
    evaluations = min(lineages, evaluations_at_once(config, cores()))
    needed = _FILES_AT_REST + lineages + _FILES_PER_PROCESS * (2 * evaluations + lineages * holds_a_process)
    if (limit := raise_open_files(needed)) < needed:
        raise ConfigError(
            f"A run with {count(lineages, 'lineage')} at a time needs about {needed:,} open files, and a process on "
            f"{socket.gethostname()} may open only {limit:,}. "
            "Raise the hard limit (`ulimit -Hn`), or lower cohort.size."
        )


def _lineages(config: Config) -> int:
    return config.cohort.size * (config.cohort.problems if config.is_suite else 1)


def _fitting(request: Resources, has: Resources) -> int:
    return min(math.floor(round(has.get(name, 0) / amount, 6)) for name, amount in request.items())


def _listed(resources: Resources) -> str:
    return ", ".join(f"{amount:g} {name}" for name, amount in resources.items())

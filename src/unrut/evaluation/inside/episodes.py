"""An environment as a program: each job is one episode, and answers each move that the host sends."""

from __future__ import annotations

import inspect
import json
import math
import os
import random
import reprlib
import socket
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from . import answers
from .freshness import Freshness
from .programs import Program, Unloadable, import_file

_STEP = "step(action) must return (observation, reward, terminated, truncated, info)"


class _Breach(Exception):
    """The environment did not keep to its contract. The message says how."""


def load(settings: dict[str, Any]) -> Program:
    path = Path(settings["environment"]).absolute()
    sys.path[:0] = [str(path.parent), str(Path.cwd())]
    sys.argv = [str(path)]
    try:
        with Freshness() as freshness:
            for name, file in settings["adapters"].items():
                import_file(name, Path(file))
            module = import_file(path.stem if path.stem not in sys.modules else f"_{path.stem}_", path)
    except BaseException as error:  # noqa: BLE001 - the user's code may raise anything
        raise Unloadable(answers.explain(error)) from None
    make = getattr(module, "make_env", None)
    if not callable(make):
        raise Unloadable(f"{path.name} must define a function make_env(problem).")
    if _accepts(make, None):
        return partial(_play, make, freshness)
    if _accepts(make):
        return partial(_play, lambda _problem: make(), freshness)
    raise Unloadable(f"make_env in {path.name} must take one argument, the problem, or none.")


def _accepts(function: Callable[..., object], *arguments: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True


def _play(make: Callable[[object], Any], freshness: Freshness, _arguments: list[str], channel: int) -> None:
    job = os.getpid()
    freshness.restore()
    with socket.socket(fileno=channel) as host, host.makefile("rb") as moves:
        for move in map(json.loads, moves):
            try:
                if "seed" in move:
                    _seed_shared_generators(move["seed"])
                    environment = make(move["problem"])
                    answer = _reset(environment, move["seed"])
                else:
                    answer = _step(environment, move["action"])
            except _Breach as breach:
                answer = {"fault": str(breach)}
            except BaseException as error:  # noqa: BLE001 - the user's code may raise anything
                answer = {"fault": answers.explain(error)}
            if os.getpid() != job:  # A fork made by the environment comes back here too.
                return
            host.sendall(json.dumps(answer).encode() + b"\n")


def _seed_shared_generators(seed: int) -> None:
    """Many environments draw from these, and ignore the seed that they are given."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


def _reset(environment: Any, seed: int) -> dict[str, object]:
    if not all(callable(getattr(environment, name, None)) for name in ("reset", "step")):
        raise _Breach(f"make_env must return an object with reset and step, and gave {reprlib.repr(environment)}.")
    result = environment.reset(seed=seed)
    observation, info = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
    return _answer(observation, 0, False, info)


def _step(environment: Any, action: str) -> dict[str, object]:
    result = environment.step(action)
    if not isinstance(result, (tuple, list)) or len(result) not in (4, 5):
        raise _Breach(f"{_STEP}, and gave {reprlib.repr(result)}.")
    observation, reward, *endings, info = result
    return _answer(observation, reward, any(endings), info)


def _answer(observation: object, reward: Any, done: bool, info: object) -> dict[str, object]:
    if not isinstance(observation, str):
        raise _Breach(f"An observation must be a string, and this was {reprlib.repr(observation)}.")
    try:
        is_finite = math.isfinite(reward)
    except (TypeError, OverflowError):
        is_finite = False
    if not is_finite:
        raise _Breach(f"A reward must be a finite number, and this was {reprlib.repr(reward)}.")
    commands = info.get("admissible_commands") if isinstance(info, Mapping) else None
    if not done and commands is not None and (listed := " | ".join(map(str, commands))):
        observation = f"{observation.rstrip()}\n\nPossible actions: {listed}"
    return {"text": observation, "reward": float(reward), "done": done}

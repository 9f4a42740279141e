import gc
import itertools

import pytest
from hypothesis import settings

import unrut
from tests.cohorts import EVALUATOR, TASK
from tests.scripted import ScriptedServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(20_000)  # As in a worker. A full collection would walk all of LiteLLM and torch.


@pytest.fixture
def config(tmp_path):
    """A config that lacks only its model, for a task whose candidates state their own score."""
    (tmp_path / "task").mkdir()
    (tmp_path / "task" / "evaluate.py").write_text(EVALUATOR)
    return {
        "task": {"prompt": TASK},
        "evaluator": {"file": str(tmp_path / "task" / "evaluate.py")},
        "cohort": {"size": 4, "intents": "none"},
        "controller": {"policy": "fixed", "polish": 0, "questions": False},
        "instrument": {"settle": False},
        "budget": {"attempts": 8},
        "runtime": "inline",
    }


@pytest.fixture
def play(config, tmp_path):
    """Run `config`, with dotted overrides, against a script. Returns the result and the server."""
    numbers = itertools.count()

    def play(script, overrides=None, **arguments):
        with ScriptedServer(script) as server:
            arguments.setdefault("out", tmp_path / f"run{next(numbers)}")
            result = unrut.run({**config, "model": server.model}, overrides=overrides, progress=False, **arguments)
        return result, server

    return play

"""What the input of a 20-step ReAct attempt costs, on a stand-in that bills by Anthropic's caching rules.

    python -m benchmarks.caching

It prints one cost for each length of observation. It uses only unrut's public names, so it runs on an older unrut too.
"""

import tempfile
from pathlib import Path

import unrut
from tests.agents import ONE_ATTEMPT, Agent, call, write_solution
from tests.cohorts import EVALUATOR, TASK
from tests.providers import Anthropic
from tests.scripted import ScriptedServer

_STEPS = 20
_RULES = "".join(f"\nRule {number}: the list may hold any kind of number." for number in range(80))


def _input_cost(observation: int, folder: Path) -> float:
    """The agent writes notes of that many characters, reads 18 of them, and writes its answer."""
    (folder / "task").mkdir()
    (folder / "task" / "evaluate.py").write_text(EVALUATOR)
    fill = (
        f"for n in range({_STEPS}): open(f'note{{n}}', 'w').write((f'Line of note {{n:02}}\\n' * 999)[:{observation}])"
    )
    reads = (call("read_file", path=f"note{number}") for number in range(_STEPS - 2))
    provider = Anthropic("claude-sonnet-5-5")
    with ScriptedServer(Agent(call("python", code=fill), *reads, write_solution(3)), provider) as server:
        config = {
            "task": {"prompt": TASK + _RULES},
            "evaluator": {"file": folder / "task" / "evaluate.py"},
            "model": server.model,
            "actor": {"tools": ["files", "python"], "steps": _STEPS},
            "cohort": {"intents": "none", "memory": 0},
            "controller": {"questions": False, "polish": 0},
            "instrument": {"settle": False},
            "runtime": "inline",
        }
        result = unrut.run(config, overrides=ONE_ATTEMPT, out=folder / "run", progress=False)
    assert (result.best and result.best.score, len(provider.account.charges)) == (3, _STEPS)
    return provider.account.input_usd


if __name__ == "__main__":
    for length in (500, 2_000, 4_000, 8_000):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"Observations of {length:,} characters: ${_input_cost(length, Path(scratch)):.4f}", flush=True)

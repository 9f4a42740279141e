"""OpenEvolve on the tasks that `benchmarks.formulas` has written, with the same model and number of calls.

    python -m benchmarks.formulas_openevolve {first,second} OUT PYTHON_WITH_OPENEVOLVE

It reaches the model through a server on loopback, which gives it all the help that the demo gives unrut: short prompts,
earlier formulas in another notation, a prefill and stops. It needs a starting program, and gets a constant.
"""

import asyncio
import json
import re
from pathlib import Path

from benchmarks.formulas import CALLS, PARTS, SEEDS, arguments, config_of
from benchmarks.loopback import environment_for
from tests.scripted import Request, ScriptedServer
from unrut.core.config import Config
from unrut.core.config_file import load_config
from unrut.core.records import Message
from unrut.models.client import Client
from unrut.models.local import LocalModel
from unrut.orchestrator.runtime import local_models

_START = "def f(x, a, b, c, d):\n    return a\n"
_EVALUATOR = """
import sys
sys.path.insert(0, {task!r})
import evaluate as demo

def evaluate(path):
    result = demo.evaluate(path)
    return {{"combined_score": 1 / (1 + result["score"]) if "score" in result else 0.0}}
"""
_TEMPLATES = {
    "evolution_history": "{top_programs}",
    "top_program": "Someone else found <{program_snippet}>",
    "full_rewrite_user": "{evolution_history}\nYour best so far is <{current_program}>, which is too simple.\n"
    "Write a Python function that returns a curve for these points. Add one more term than before.",
}
_PROGRAM = re.compile(r"<def .*?return(.*?)>(?=,|$)", re.DOTALL | re.MULTILINE)


def replies_of(out: Path, name: str, seed: int) -> Path:
    """It exists once that run is complete."""
    return out / "openevolve" / name / f"seed-{seed}" / "replies.json"


async def run(python: Path, task: Path, seed: int, replies: Path, client: Client) -> None:
    config, loop, texts = load_config(task), asyncio.get_running_loop(), []
    model = config.model_for("actor")

    async def answer(request: Request) -> str:
        messages = [Message(role=it["role"], content=_in_notation(it["content"])) for it in request.messages]
        call = client.complete(model, messages, max_tokens=model.max_tokens, seed=seed * 1_000 + request.index)
        reply = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, loop))
        texts.append(None if reply.truncated else reply.text.removeprefix("```python\n") + "\n")
        return "" if reply.truncated else f"{reply.text}\n```"

    with ScriptedServer(answer) as server:
        _write(replies.parent, task.parent, config, seed, server.url)
        words = ["-m", "openevolve.cli", "initial.py", "evaluator.py", "--config", "config.yaml", "--output", "run"]
        process = await asyncio.create_subprocess_exec(
            python, *words, cwd=replies.parent, env=environment_for(server.url), stderr=asyncio.subprocess.DEVNULL
        )
        if await process.wait() or len(texts) != CALLS:
            raise SystemExit(f"OpenEvolve made {len(texts)} calls of {CALLS}. See its logs in {replies.parent}.")
    await asyncio.to_thread(replies.write_text, json.dumps(texts, indent=1))


def _in_notation(prompt: str) -> str:
    prompt = re.sub(r"\n+(## .*\n+)?", "\n", prompt)
    return _PROGRAM.sub(lambda it: "y = " + it[1].replace(" ", "").replace("**", "^").strip(), prompt).strip()


def _write(folder: Path, task: Path, config: Config, seed: int, url: str) -> None:
    settings = {
        "max_iterations": CALLS,
        "random_seed": seed,
        "diff_based_evolution": False,
        "llm": {"api_base": url, "api_key": "none", "models": [{"name": "bridge"}], "timeout": 1_800, "retries": 0},
        "prompt": {
            "system_message": f"{config.task.prompt}\nReply with only a code block, without imports or comments.",
            "template_dir": "templates",
            "num_top_programs": 2,
            "num_diverse_programs": 0,
        },
        "database": {"embedding_api_base": url},
        "evaluator": {"parallel_evaluations": config.cohort.size, "cascade_evaluation": False, "timeout": 1_800},
    }
    files = {"initial.py": _START, "evaluator.py": _EVALUATOR.format(task=str(task.absolute()))}
    files |= {"config.yaml": json.dumps(settings)} | {f"templates/{name}.txt": it for name, it in _TEMPLATES.items()}
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


async def run_all(out: Path, first_seeds: dict[str, int], python: Path) -> None:
    models = {name: LocalModel(name) for it in first_seeds for name in local_models(load_config(config_of(out, it)))}
    client = Client({name: model.generate for name, model in models.items()})
    for name, first in first_seeds.items():
        lacking = {
            seed: path for seed in range(first, first + SEEDS) if not (path := replies_of(out, name, seed)).exists()
        }
        await asyncio.gather(*(run(python, config_of(out, name), seed, it, client) for seed, it in lacking.items()))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("python", type=Path)
    given = parser.parse_args()
    asyncio.run(run_all(given.out, PARTS[given.part].first_seeds, given.python.absolute()))

"""How each tool is set up for the task and started, and what it says that it did."""

import json
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import speed_task

UNRUT = (sys.executable, "-m", "unrut")
MOST_OPENEVOLVE_WORKERS = 64
"""Each is a process of about 50 MB."""
# Never reached. The benchmark stops a tool itself, so no closing phase falls into a window.
_BUDGET = 1_000_000

Command = list[str | Path]


class Tool(Protocol):
    def prepare(self, folder: Path, url: str, in_flight: int) -> Command:
        """Write the task into `folder`, and give the command that runs it."""

    def kind_of(self, command_line: str) -> str: ...

    def outcomes(self, folder: Path) -> Counter[str]:
        """From the tool's own log. A rate means nothing if the candidates were not evaluated."""


class Unrut:
    """At its default settings."""

    def prepare(self, folder: Path, url: str, in_flight: int) -> Command:
        config: dict[str, Any] = {
            "task": {"prompt": speed_task.PROMPT, "initial": "initial.py"},
            "evaluator": {"file": "evaluate.py"},
            "model": {"name": "openai/speed", "api_base": url},
            "cohort": {"size": in_flight},
            "budget": {"attempts": _BUDGET},
        }
        return [*UNRUT, "run", _write_task(folder, config) / "config.yaml", "--out", folder / "run"]

    def kind_of(self, command_line: str) -> str:
        if command_line.startswith("ray::") and not command_line.startswith("ray::IDLE"):
            return "workers"
        return "Ray" if command_line.startswith("ray::") or "/ray/" in command_line else "sandbox"

    def outcomes(self, folder: Path) -> Counter[str]:
        with (folder / "run" / "log.jsonl").open(encoding="utf-8") as log:
            lines = [json.loads(line) for line in log if line.endswith("\n")]
        counted = [line["status"] for line in lines if "status" in line]
        counted += ["readings" for line in lines if "concentration" in line]
        counted += [line["kind"] for line in lines if "kind" in line]
        return Counter(counted)


@dataclass(frozen=True)
class OpenEvolve:
    python: Path

    def version(self) -> str:
        code = "import importlib.metadata as it; print(it.version('openevolve'))"
        return subprocess.check_output([self.python, "-c", code], text=True, timeout=60).strip()

    def prepare(self, folder: Path, url: str, in_flight: int) -> Command:
        config = {
            "max_iterations": _BUDGET,
            "diff_based_evolution": False,
            "max_code_length": 100_000,
            "llm": {"api_base": url, "api_key": "none", "models": [{"name": "speed"}]},
            "prompt": {"system_message": speed_task.PROMPT},
            "database": {"embedding_api_base": url},
            "evaluator": {"parallel_evaluations": in_flight},
        }
        task = _write_task(folder, config)
        options: Command = ["--config", task / "config.yaml", "--output", folder / "run"]
        return [self.python, "-m", "openevolve.cli", task / "initial.py", task / "evaluate.py", *options]

    def kind_of(self, command_line: str) -> str:
        return "workers"

    def outcomes(self, folder: Path) -> Counter[str]:
        log = "".join(path.read_text(encoding="utf-8") for path in (folder / "run" / "logs").glob("*.log"))
        patterns = {"ok": r"Metrics: .*combined_score", "error": r"Iteration \d+ error|Metrics: error"}
        return +Counter({outcome: len(re.findall(pattern, log)) for outcome, pattern in patterns.items()})


def _write_task(folder: Path, config: dict[str, Any]) -> Path:
    task = folder / "task"
    task.mkdir(parents=True)
    (task / "initial.py").write_text(speed_task.INITIAL)
    (task / "evaluate.py").write_text(speed_task.EVALUATOR)
    (task / "config.yaml").write_text(json.dumps(config, indent=2))  # JSON is YAML too.
    return task

"""The documented recipes with the real Claude Code and Codex, where those are on PATH.

Each runs by `unrut run` in a network namespace that has only loopback, with this file as its first process.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import unrut
from tests.cohorts import EVALUATOR, TASK
from tests.scripted import Response, ScriptedServer

ROOT = Path(__file__).parents[3]
SOLVE = "echo 'SCORE = 1' >solution.py"
PATCH = "*** Begin Patch\n*** Update File: solution.py\n@@\n-SCORE = 1\n+SCORE = 2\n*** End Patch"
MOVES = {
    "claude": [
        ("Bash", {"command": f"{SOLVE}; cat solution.py"}),
        ("Edit", {"file_path": "solution.py", "old_string": "1", "new_string": "2"}),
    ],
    "codex": [("exec_command", {"cmd": SOLVE}), ("exec_command", {"cmd": f"true; apply_patch <<'E'\n{PATCH}\nE"})],
}
CODEX_STAYS_QUIET = [
    *("analytics.enabled=false", "feedback.enabled=false", "otel.metrics_exporter=none"),
    "check_for_update_on_startup=false",
    *(
        f"features.{it}=false"
        for it in ("apps", "plugins", "remote_plugin", "daemon_updates", "api_key_model_discovery")
    ),
]


@pytest.mark.parametrize("program", MOVES)
def test_the_recipe_edits_the_workspace_and_reports_its_usage(tmp_path, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH")
    cut_off = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else []), "sh", "-ec"]
    cut_off += ['ip link set lo up; exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*cut_off, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace, and ip on PATH")
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    subprocess.run([*cut_off, sys.executable, "-P", __file__, program], cwd=tmp_path, env=variables, check=True)

    result, seen = unrut.load(tmp_path / "run"), json.loads((tmp_path / "seen.json").read_text())
    [attempt] = result.attempts
    assert attempt.score == 2, attempt.trajectory
    assert attempt.idea == "Count to two."
    assert TASK in seen[0]
    assert "Permission denied" not in seen[-1]
    assert attempt.usage.input_tokens > 1_000
    assert attempt.usage.output_tokens > 0
    assert bool(attempt.usage.usd) == (program == "claude")


def follow_the_recipe(program):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    page = (ROOT / "docs/guides/command-agents.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    settings, script = (block for block in blocks if f"run_{program}.py" in block)
    Path(f"run_{program}.py").write_text(script)
    Path("evaluate.py").write_text(EVALUATOR)
    actor, moves = yaml.safe_load(settings)["actor"], iter(MOVES[program])

    def model(_):
        return Response(tool_calls=[move]) if (move := next(moves, None)) else "Idea: Count to two."

    with ScriptedServer(model) as agents, ScriptedServer(lambda _: "LESSON.") as own:
        os.environ[actor["env"][0]] = "not-a-real-key"
        if program == "claude":
            os.environ["ANTHROPIC_BASE_URL"] = agents.url.removesuffix("/v1")
            actor["env"].append("ANTHROPIC_BASE_URL")
        else:
            for setting in (f"openai_base_url={agents.url}", f"chatgpt_base_url={agents.url}", *CODEX_STAYS_QUIET):
                actor["command"] += ["--config", setting]
        config = {
            "task": {"prompt": TASK},
            "evaluator": {"file": "evaluate.py"},
            "actor": {**actor, "timeout": 180},
            "model": own.model,
            "cohort": {"size": 1, "intents": "none"},
            "controller": {"policy": "fixed", "polish": 0, "questions": False},
            "budget": {"attempts": 1},
            "runtime": "inline",
        }
        Path("run.yaml").write_text(yaml.safe_dump(config))
        subprocess.run([sys.executable, "-m", "unrut", "run", "run.yaml", "--out", "run"], check=True)
    Path("seen.json").write_text(json.dumps([request.text for request in agents.requests]))


if __name__ == "__main__":
    follow_the_recipe(sys.argv[1])

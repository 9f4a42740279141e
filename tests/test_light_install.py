"""A code task on a hosted model runs with only what requirements-node.txt names."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml
from packaging.requirements import Requirement

import unrut
from tests.orchestrator.test_intents_in_a_run import FIRST, planning
from tests.scripted import ScriptedServer

ROOT = Path(__file__).parents[1]
# None in `sys.modules` makes an import fail as if the package were not installed.
WITHOUT = "import sys\nsys.modules.update(dict.fromkeys({}))\n"


def test_a_planned_run_on_ray_and_its_check_need_no_torch_and_none_of_the_dashboards_libraries(config, tmp_path):
    light = {Requirement(line).name for line in (ROOT / "requirements-node.txt").read_text().splitlines()[1:]}
    whole = {
        Requirement(it).name for it in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    }
    absent = [module for module, packages in packages_distributions().items() if (whole - light) & set(packages)]
    assert light < whole
    assert {"torch", "starlette", "uvicorn", "matplotlib", "sklearn"} <= set(absent)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(WITHOUT.format(absent))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}

    with ScriptedServer(planning(FIRST)) as server:
        settings = {"model": server.model, "runtime": "ray", "cohort": {"size": 4}, "controller": {}, "instrument": {}}
        (tmp_path / "run.yaml").write_text(yaml.safe_dump(config | settings))
        for words in (["check"], ["run", "--out", tmp_path / "run"]):
            command = [sys.executable, "-m", "unrut", *words, tmp_path / "run.yaml"]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, done.stderr

    result = unrut.load(tmp_path / "run")
    assert (len(result.attempts), len(result.readings) > 0) == (8, True)
    assert "near-duplicate: scan-again" in done.stderr

    command = [sys.executable, "-m", "unrut", "watch", result.path]
    refused = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (refused.returncode, "needs the whole install" in refused.stderr) == (1, True)
    assert "Traceback" not in refused.stderr

"""The cluster guide's examples, as far as they can be tried without Kubernetes and Slurm."""

import os
import re
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
STAND_INS = {
    "ray": "",
    "srun": 'echo "$@" > srun.txt',
    "openssl": "",
    "sleep": "exec /bin/sleep 1",
    # It notes its command in the run's folder. A new run then waits for a signal, and takes a moment to end.
    "unrut": """
        for word; do case $word in */first) run=$word;; esac; done
        mkdir -p "$run" && echo $1 >> "$run/journal"
        [ $1 = resume ] && exit 0
        trap '/bin/sleep 0.2; echo saved >> "$run/journal"; exit 130' TERM
        echo started
        while :; do /bin/sleep 0.05; done
    """,
}


def example(heading):
    return re.search(rf"## {heading}\n.*?```\w+\n(.*?)```", (ROOT / "docs/guides/cluster.md").read_text(), re.S)[1]


def test_the_ray_job_names_the_locked_ray_and_what_each_container_gets():
    cluster = yaml.safe_load(example("KubeRay"))["spec"]["rayClusterSpec"]

    assert f"ray=={cluster['rayVersion']}" in (ROOT / "requirements.lock").read_text().split()
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        (container,) = group["template"]["spec"]["containers"]
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}


def test_the_slurm_script_keeps_a_run_that_runs_out_of_time_and_goes_on_with_it(tmp_path):
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}")
        (tmp_path / name).chmod(0o755)
    slurm = {"SLURM_CPUS_ON_NODE": "8", "SLURM_JOB_NUM_NODES": "4", "SLURMD_NODENAME": "first-node"}
    env = slurm | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    words = ["bash", "-c", example("Slurm")]

    with subprocess.Popen(words, cwd=tmp_path, env=env, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        first.terminate()
    second = subprocess.run(words, cwd=tmp_path, env=env)

    assert (first.returncode, second.returncode) == (130, 0)
    assert (tmp_path / "runs/first/journal").read_text().split() == ["run", "saved", "resume"]
    assert "--nodes=3 --ntasks=3 --cpus-per-task=8 --exclude=first-node" in (tmp_path / "srun.txt").read_text()

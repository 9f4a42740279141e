"""No GPU takes part. A pseudo-terminal stands in for one, and a candidate does to it what CUDA does as it starts."""

import os

import pytest
import yaml
from typer.testing import CliRunner

import unrut
from tests.sandboxes import LIKE_DOCKER, bubblewrap, isolation, judge, patched_inside, program, task
from tests.scripted import ScriptedServer
from unrut.cli.main import app

GPU = {"gpu": 1}
DEVICES = ("/dev/nvidia0", "/dev/nvidiactl", "/dev/nvidia-caps/nvidia-cap1", "/dev/dxg")
STARTS_CUDA = f"""
import ctypes, os, socket, subprocess, termios, threading
for device in {DEVICES}:
    termios.tcgetattr(os.open(device, os.O_RDWR | os.O_NOCTTY))  # An ioctl.
with open(f"/proc/self/task/{{threading.get_native_id()}}/comm", "w") as name:
    name.write("cuda-EvtHandlr")
subprocess.run("echo cuda > /proc/$$/task/$$/comm", shell=True, check=True)
assert socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET).connect_ex("/tmp/unrut-no-mps/control") == 2
(own := socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)).bind(f"\\0cuda-uvmfd-{{os.getpid()}}")
own.listen()
assert ctypes.CDLL(None).memfd_create(b"cuda", 0) > 0
def start(): return 1
"""
PATCHES = {
    "this kernel": "",
    "older Landlock": LIKE_DOCKER,
    "no Landlock": 'import_module("_sandbox.landlock").version = lambda: 0',
    "no notices": f'{LIKE_DOCKER}import_module("_sandbox.seccomp")._WITH_NOTICES = 1 << 30',
}
CALLS_THE_CANDIDATE = "def evaluate(path, candidate):\n    return candidate.start()"


@pytest.fixture(autouse=True)
def outside_ray(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def with_a_gpu(tmp_path):
    """Makes an interpreter that finds the devices."""
    bubblewrap()
    near, far = os.openpty()
    devices = [word for device in DEVICES for word in ("--dev-bind", os.ttyname(far), device)]
    yield lambda patch="": patched_inside(tmp_path, patch, ["bwrap", "--bind", "/", "/", "--dev", "/dev", *devices])
    os.close(near)
    os.close(far)


@pytest.mark.parametrize("kernel", PATCHES)
def test_resources_grant_what_cuda_needs_to_the_evaluator_and_the_candidate(tmp_path, with_a_gpu, kernel):
    python = with_a_gpu(PATCHES[kernel])
    [verdict] = judge(task(tmp_path, STARTS_CUDA + CALLS_THE_CANDIDATE, python=python, resources=GPU), STARTS_CUDA)
    assert (verdict.feedback, verdict.score) == ("", 1)


def test_check_and_an_inline_run_grant_the_gpu_too(config, tmp_path, with_a_gpu):
    (tmp_path / "task" / "evaluate.py").write_text(STARTS_CUDA + "def evaluate(path): return 7")
    config["evaluator"] |= {"python": str(with_a_gpu()), "resources": GPU}
    config["task"]["initial"] = config["evaluator"]["file"]
    with ScriptedServer(lambda _: "```python\npass\n```") as server:
        (tmp_path / "run.yaml").write_text(yaml.safe_dump(config | {"model": server.model, "budget": {"attempts": 1}}))
        checked = CliRunner().invoke(app, ["check", str(tmp_path / "run.yaml")])
        result = unrut.run(tmp_path / "run.yaml", out=tmp_path / "run", progress=False)

    assert ("scores 7" in checked.output, result.attempts[0].score) == (True, 7)


def test_without_the_grant_the_devices_and_proc_stay_closed(tmp_path, with_a_gpu):
    config = task(tmp_path, python=with_a_gpu(), resources={"cpu": 1})
    verdicts = judge(config, "open('/dev/nvidia0')", "open('/proc/self/comm', 'w')")
    assert [verdict.status for verdict in verdicts] == ["error", "error"]
    assert not any("/proc" in gap for gap in isolation(config).gaps)


def test_the_grant_opens_neither_files_nor_the_kernels_settings_and_says_what_it_opens(tmp_path):
    config = task(tmp_path, resources=GPU)
    found = isolation(config)
    if "read-only mounts" not in found.mechanisms:
        pytest.skip("needs mount namespaces")
    closed = ["/proc/sys/kernel/hostname", f"/proc/{os.getpid()}/mem", f"/proc/self/root{config.file}"]
    verdicts = judge(config, *(f"import os; os.open('{path}', os.O_WRONLY)" for path in closed))
    assert [verdict.status for verdict in verdicts] == ["error"] * 3
    assert [gap for gap in found.gaps if "/proc" in gap] == [
        "Generated code can change your other processes' settings in /proc, which the GPU needs writable."
    ]


@pytest.mark.parametrize(("opening", "loads_anew"), [("open('/dev/nvidia0')", 1), ("None", 0)])
def test_an_evaluator_that_opens_the_gpu_as_it_loads_is_loaded_for_each_evaluation(
    tmp_path, with_a_gpu, opening, loads_anew
):
    evaluator = f"import os\nHELD, PID = {opening}, os.getpid()\ndef evaluate(path): return int(PID == os.getpid())"
    verdicts = judge(task(tmp_path, evaluator, python=with_a_gpu(), resources=GPU), "", "")
    assert [verdict.score for verdict in verdicts] == [loads_anew] * 2


def test_the_devices_that_ray_or_slurm_chose_are_passed_on(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    candidate = "import os; start = lambda: int(os.environ['CUDA_VISIBLE_DEVICES'])"
    assert judge(task(tmp_path, CALLS_THE_CANDIDATE, resources={"GPU": 0.5}), candidate)[0].score == 3


@pytest.mark.skipif(os.path.exists("/dev/nvidia-uvm"), reason="the device is there already")  # noqa: PTH110
def test_the_device_that_cuda_makes_at_its_first_use_is_made_beforehand(tmp_path, monkeypatch):
    program(tmp_path / "nvidia-modprobe", f"import sys; print(*sys.argv[1:], file=open('{tmp_path}/asked', 'w'))")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    isolation(task(tmp_path, resources=GPU))
    assert (tmp_path / "asked").read_text() == "-u -c=0\n"

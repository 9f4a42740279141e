"""The limit is on the memory that an evaluation really holds."""

import sys

import psutil
import pytest

from tests.sandboxes import RUNS_THE_CANDIDATE, bubblewrap, judge, patched_inside, task

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

AT_THE_LIMIT = "Stopped at the memory limit of 100 MB (evaluator.memory)."
HOLDS = "import signal; data = b'x' * 200_000_000; signal.pause()"
FOUR_HOLD_40 = "import os, signal; os.fork(); os.fork(); data = b'x' * 40_000_000; signal.pause()"
RESERVES = "import mmap, time; kept = [mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE) for _ in range(64)]; time.sleep(0.6)"
TOO_MUCH = [
    HOLDS,
    FOUR_HOLD_40,
    "import mmap, signal; shared = mmap.mmap(-1, 200_000_000); [shared.write(bytes(10**6)) for _ in range(200)]\n"
    "signal.pause()",
    # The child of a thread; a daemon; pages that are all shared with a fork; a process that hides its pages.
    f"import subprocess, sys, threading\n(it := threading.Thread(target=subprocess.run, "
    f"args=[[sys.executable, '-c', {HOLDS!r}]])).start(); it.join()",
    f"import os, signal\nif os.fork(): signal.pause()\nos.setsid()\nif os.fork(): os._exit(0)\n{HOLDS}",
    "import os, signal\nkept = []\nfor _ in range(8):\n"
    "    kept.append(b'x' * 30_000_000)\n    if os.fork(): signal.pause()\n    del kept[:]\nsignal.pause()",
    f"import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)\n{FOUR_HOLD_40}",
]


def test_all_that_its_processes_hold_counts_and_fails_only_that_evaluation(tmp_path, on_any_kernel):
    *stopped, after = judge(on_any_kernel(tmp_path, memory=100), *TOO_MUCH, "")
    assert [(verdict.status, verdict.feedback) for verdict in stopped] == [("crashed", AT_THE_LIMIT)] * len(TOO_MUCH)
    assert after.status == "ok"


def test_what_is_reserved_mapped_from_a_file_or_loaded_does_not_count_and_shared_pages_count_once(tmp_path):
    with (tmp_path / "data").open("wb") as file:
        file.truncate(300_000_000)
    maps = f"import mmap, time\nfile = open('{file.name}'); data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)\n"
    forks = "import os, time; data = b'x' * 60_000_000; os.fork(); os.fork(); time.sleep(0.3)"
    config = task(tmp_path, f"LOADED = b'x' * 200_000_000{RUNS_THE_CANDIDATE}", memory=100, read=[file.name])
    verdicts = judge(config, RESERVES, maps + "data.find(b'x'); time.sleep(0.3)", forks, parallel=3)
    assert [verdict.status for verdict in verdicts] == ["ok"] * 3


def test_a_fast_allocator_is_stopped_and_is_the_kernels_first_choice_to_kill(tmp_path):
    grows = "kept = []\nwhile len(kept) < 100:\n    kept.append(b'x' * 20 * 2**20)"
    stopped, adjustment = judge(
        task(tmp_path, memory=100), grows, "result = int(open('/proc/self/oom_score_adj').read())"
    )
    assert stopped.feedback == AT_THE_LIMIT
    assert adjustment.score == 1000


def test_a_file_may_be_as_large_as_the_memory_since_shared_memory_is_one(tmp_path):
    sized = (
        "from multiprocessing.shared_memory import SharedMemory; SharedMemory(create=True, size={} * 2**20).unlink()"
    )
    fits, too_large = judge(task(tmp_path, memory=2000), sized.format(1999), sized.format(2001))
    assert fits.status == "ok"
    assert "File too large" in too_large.feedback


def test_the_limit_holds_in_a_container(tmp_path):
    verdicts = judge(task(tmp_path, memory=100, container=bubblewrap()), FOUR_HOLD_40, RESERVES)
    assert [verdict.feedback for verdict in verdicts] == [AT_THE_LIMIT, ""]


def test_on_macos_the_host_reads_the_resident_size_which_needs_no_root(tmp_path, monkeypatch):
    def needs_root(_):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "memory_full_info", needs_root)
    python = patched_inside(tmp_path, 'import_module("_sandbox.linux").LINUX = False')
    verdicts = judge(task(tmp_path, memory=100, python=python), HOLDS, FOUR_HOLD_40, RESERVES, parallel=3)
    assert [verdict.feedback for verdict in verdicts] == [AT_THE_LIMIT, AT_THE_LIMIT, ""]

import asyncio
import os
import signal
from pathlib import Path

import psutil

import unrut
from tests.cohorts import program, reflecting

improving = reflecting(lambda request: program("loop", request.index, request.index))


def test_a_plain_function_evaluates_inside_a_running_event_loop(play):
    bonus = 0.5

    async def notebook_cell():
        return play(improving, {"evaluator": None}, evaluator=lambda path: len(Path(path).read_text()) + bonus)

    result, _ = asyncio.run(notebook_cell())

    assert result.best.score == len(result.best.artifact) + 0.5
    assert unrut.load(result.path) == result


def test_a_killed_ray_worker_costs_no_attempt_and_no_recorded_reply(play):
    def script(request):
        if request.index == 6:
            (worker,) = (
                it for it in psutil.Process().children(recursive=True) if "_WorkerActor" in "".join(it.cmdline())
            )
            os.kill(worker.pid, signal.SIGKILL)
        return improving(request)

    result, server = play(script, {"runtime": "ray", "budget.attempts": 16, "cohort.memory": 0})

    assert (result.state, len(result.attempts), result.usage.calls - result.cut_off_usage.calls) == ("finished", 16, 16)
    assert len(server.requests) <= result.usage.calls <= 16 + 4
    assert "worker was lost" in result.notes[0]


def test_every_public_name_is_there():
    assert all(getattr(unrut, name).__doc__ for name in unrut.__all__)

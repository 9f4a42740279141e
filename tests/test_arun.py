"""Runs as part of a program: awaited, cancelled, followed through `on_attempt`, and several in one process."""

import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import unrut
from tests.cohorts import program
from tests.scripted import ScriptedServer


class Model:
    """It answers its first `free` calls at once, and the others once it has been let go."""

    def __init__(self, free=float("inf")):
        self.free = free

    async def script(self, request):
        await until(lambda: request.index < self.free)
        return program("loop", request.index, request.index)

    def let_go(self):
        self.free = float("inf")

    async def holds(self, calls):
        await until(lambda: len(self.requests) == self.free + calls)


async def until(condition):
    async with asyncio.timeout(180):
        while not condition():  # noqa: ASYNC110 - it is another thread or process that brings it about
            await asyncio.sleep(0.01)


@pytest.fixture
def serve(config, tmp_path):
    """Gives a scripted model, and the arguments of a run on it: four lineages, and one call for each of 8 attempts."""
    servers = []

    def serve(name="run", free=float("inf"), **overrides):
        model = Model(free)
        servers.append(server := ScriptedServer(model.script).__enter__())
        model.requests = server.requests
        settings = {"model": server.model, "cohort.memory": 0, **overrides}
        return model, {"config": config, "overrides": settings, "out": tmp_path / name, "progress": False}

    yield serve
    for server in servers:
        server.__exit__()


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    def running():
        threads = {it for it in threading.enumerate() if it.name.startswith(("unrut-loop", "unrut-ray"))}
        return threads | set(psutil.Process().children(recursive=True))

    before = running()
    yield
    assert running() <= before


def ids(attempts):
    return [attempt.id for attempt in attempts]


def test_arun_leaves_the_loop_free_and_awaits_on_attempt_there(serve):
    model, arguments = serve(free=2)
    seen = []

    async def on_attempt(attempt):
        await asyncio.sleep(0)
        seen.append((attempt, asyncio.get_running_loop()))

    async def main():
        running = asyncio.create_task(unrut.arun(**arguments, on_attempt=on_attempt))
        await until(lambda: len(seen) == 2)
        assert unrut.load(arguments["out"]).state == "running"
        model.let_go()
        return await running, asyncio.get_running_loop()

    result, loop = asyncio.run(main())

    assert (result.state, len(result.attempts), result) == ("finished", 8, unrut.load(result.path))
    assert [(it.id, it.score, it.usage) for it, _ in seen] == [(it.id, it.score, it.usage) for it in result.attempts]
    assert {where for _, where in seen} == {loop}


def test_a_cancel_lets_the_paid_calls_come_in_and_a_resume_buys_none_again(serve):
    model, arguments = serve(free=2)
    before, after = [], []

    async def main():
        running = asyncio.create_task(unrut.arun(**arguments, on_attempt=before.append))
        await model.holds(4)
        running.cancel()
        await asyncio.sleep(0)
        assert not running.done()
        model.let_go()
        with pytest.raises(asyncio.CancelledError):
            await running

    asyncio.run(main())
    stopped = unrut.load(arguments["out"])
    result = unrut.resume(stopped.path, progress=False, on_attempt=after.append)

    assert (stopped.state, stopped.usage.calls, ids(before)) == ("interrupted", 6, ids(stopped.attempts))
    assert (result.state, len(model.requests), ids(before + after)) == ("finished", 8, ids(result.attempts))


def test_a_second_cancel_waits_for_no_call(serve):
    model, arguments = serve(free=2)

    async def main():
        running = asyncio.create_task(unrut.arun(**arguments))
        await model.holds(4)
        for _ in range(2):
            running.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([running])
        assert running.cancelled()

    asyncio.run(main())
    stopped = unrut.load(arguments["out"])
    model.let_go()

    assert (stopped.state, len(stopped.attempts)) == ("interrupted", 2)
    assert len(unrut.resume(stopped.path, progress=False).attempts) == 8


def test_a_timeout_during_the_start_leaves_a_run_to_resume_and_says_where(serve):
    model, arguments = serve()

    async def main():
        async with asyncio.timeout(0):
            await unrut.arun(**arguments)

    with pytest.raises(TimeoutError) as raised:
        asyncio.run(main())
    stopped = unrut.load(arguments["out"])

    assert str(stopped.path) in raised.value.__cause__.__notes__[0]
    assert (stopped.state, model.requests) == ("interrupted", [])
    result = unrut.resume(stopped.path, progress=False)
    assert (result.state, len(result.attempts)) == ("finished", 8)
    assert result.isolation != stopped.isolation


def test_arun_refuses_a_bad_config_and_leaves_no_folder(serve):
    _, arguments = serve(**{"budget.atempts": 1})

    with pytest.raises(unrut.ConfigError, match="attempts"):
        asyncio.run(unrut.arun(**arguments))
    assert not arguments["out"].exists()


def test_a_slow_on_attempt_is_called_in_the_callers_thread_and_holds_no_attempt_up(serve):
    _, arguments = serve()
    seen = []

    def on_attempt(attempt):
        asyncio.run(until(lambda: unrut.load(arguments["out"]).state == "finished"))
        seen.append((attempt.id, threading.current_thread()))

    result = unrut.run(**arguments, on_attempt=on_attempt)

    assert seen == [(name, threading.current_thread()) for name in ids(result.attempts)]


@pytest.mark.parametrize("run", [unrut.run, lambda **it: asyncio.run(unrut.arun(**it))], ids=["run", "arun"])
def test_an_error_in_on_attempt_stops_the_run_and_loses_no_reply(serve, run):
    model, arguments = serve(**{"budget.attempts": 9_999, "cohort.attempts": 9_999})
    seen = []

    def on_attempt(attempt):
        seen.append(attempt)
        raise LookupError("Mine.")

    with pytest.raises(LookupError, match=r"Mine\.\nThe run's work is kept\. .*unrut\.load"):
        run(**arguments, on_attempt=on_attempt)

    stopped = unrut.load(arguments["out"])
    assert (stopped.state, stopped.usage.calls, len(seen)) == ("interrupted", len(model.requests), 1)


def test_a_second_ctrl_c_ends_an_on_attempt_that_hangs(serve):
    _, arguments = serve(free=1)

    def on_attempt(_):
        for _ in range(2):
            signal.raise_signal(signal.SIGINT)
        threading.Event().wait()

    with pytest.raises(KeyboardInterrupt):
        unrut.run(**arguments, on_attempt=on_attempt)
    assert unrut.load(arguments["out"]).state == "interrupted"


@pytest.mark.parametrize(("on_attempt", "words"), [([], "not a list"), (until, "only unrut.arun can await")])
def test_an_on_attempt_that_cannot_be_called_is_refused_at_once(serve, on_attempt, words):
    _, arguments = serve()

    with pytest.raises(unrut.ConfigError, match=words):
        unrut.run(**arguments, on_attempt=on_attempt)
    assert not arguments["out"].exists()


def test_runs_in_two_threads_keep_their_own_evaluators_and_name_their_progress(serve, capsys):
    runs = {sign: serve(name, free=0, evaluator=None) for sign, name in ((1, "plus"), (-1, "minus"))}

    def run(sign):
        return unrut.run(**runs[sign][1] | {"progress": True}, evaluator=lambda _: sign)

    with ThreadPoolExecutor() as threads:
        results = threads.map(run, runs)
        for model, _ in runs.values():
            asyncio.run(model.holds(4))
        runs[1][0].free = runs[-1][0].free = 1
        for model, _ in runs.values():
            asyncio.run(model.holds(4))
        for model, _ in runs.values():
            model.let_go()

    assert [{attempt.score for attempt in result.attempts} for result in results] == [{1}, {-1}]
    bests = [line.split() for line in capsys.readouterr().err.splitlines() if " by L" in line]
    assert {(words[0], words[3]) for words in bests} == {("plus", "1"), ("minus", "-1")}


def test_a_second_run_in_the_same_folder_is_refused_and_the_first_goes_on(serve):
    model, arguments = serve(free=0)

    async def main():
        first = asyncio.create_task(unrut.arun(**arguments))
        await model.holds(4)
        with pytest.raises(unrut.ConfigError, match="is being driven"):
            await unrut.arun(**arguments)
        model.let_go()
        return await first

    assert len(asyncio.run(main()).attempts) == len(model.requests) == 8


def test_runs_share_one_ray_which_outlives_the_run_that_started_it_and_can_start_again(serve):
    (one, first), (two, second), (_, third) = (serve(name, free=0, runtime="ray") for name in "abc")
    home, homes = os.environ["HOME"], set()

    def rays(name):
        return [it for it in psutil.Process().children() if name in " ".join(it.cmdline()[:2])]

    def keeps_from_probing_for_a_cloud(process):
        return Path(process.environ()["HOME"], "ray_bootstrap_config.yaml").exists()

    async def main():
        starter = asyncio.create_task(unrut.arun(**first))
        await until(lambda: homes.add(os.environ["HOME"]) or one.requests)
        joiner = asyncio.create_task(unrut.arun(**second))
        await two.holds(4)
        assert len(rays("gcs_server")) == 1
        assert keeps_from_probing_for_a_cloud(*rays("gcs_server"))
        assert not rays("dashboard.py") + rays("monitor.py")
        with pytest.raises(unrut.ConfigError, match="one connection to Ray"):
            await unrut.arun(**third, address="127.0.0.1:9")

        starter.cancel()
        one.let_go()
        await asyncio.wait([starter])
        two.let_go()
        assert (await joiner).state == "finished"
        assert not rays("gcs_server")

        late = asyncio.create_task(unrut.arun(**third))
        await until(lambda: rays("gcs_server"))
        late.cancel()
        await asyncio.wait([late])

    asyncio.run(main())

    assert homes == {home}
    assert [unrut.load(it["out"]).state for it in (first, third)] == ["interrupted", "interrupted"]

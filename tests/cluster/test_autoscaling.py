"""Asking an autoscaler for nodes, and giving them back."""

import json
import subprocess
import sys

import pytest

import unrut
from tests.cluster.local import cluster_of, free_port, processes_of, until
from tests.cohorts import program
from tests.scripted import Response, ScriptedServer
from unrut.core.config.loading import load_config
from unrut.orchestrator.runtime.scaling import Scaling

HEAD, GROWN = {"head": {"CPU": 4}}, {"head": {"CPU": 4}, "a": {"CPU": 4}, "b": {"CPU": 4}}


@pytest.fixture
def scaling(config):
    return lambda **evaluator: Scaling(
        load_config(config | {"model": {"name": "openai/any"}, "evaluator": config["evaluator"] | evaluator})
    )


def after(scaling, evaluating, nodes):
    return [scaling.look(number, nodes) for number in evaluating][-1]


@pytest.mark.parametrize(
    ("settings", "nodes", "unit", "asked"),
    [
        ({}, HEAD, {"CPU": 1}, 6),
        ({}, GROWN, {"CPU": 1}, 0),
        ({"parallel": 1}, HEAD, {"CPU": 1}, 36),
        ({"parallel": 8}, HEAD, {"CPU": 1}, 1),
        ({"resources": {"cpu": 2}}, HEAD, {"CPU": 2}, 8),
        ({"resources": {"gpu": 1}}, {"head": {"CPU": 8, "GPU": 2}}, {"CPU": 0.01, "GPU": 1}, 8),
    ],
)
def test_it_asks_for_what_the_waiting_evaluations_need(scaling, settings, nodes, unit, asked):
    it = scaling(**settings)

    assert (after(it, [10] * 5, nodes), it.unit) == (asked, unit)


def test_a_wave_of_evaluations_is_no_reason_to_ask(scaling):
    it = scaling()

    assert not any(it.look(number, HEAD) for number in [50, 40, 30, 20, 3] * 4)


def test_nodes_go_back_after_a_quiet_minute_and_are_taken_again_before_more_are_asked_for(scaling):
    it = scaling()
    after(it, [12] * 5, HEAD)

    assert (after(it, [12, *[5] * 29], GROWN), it.given_back) == (0, set())
    assert (it.look(5, GROWN), len(it.given_back)) == (0, 1)
    assert (after(it, [0] * 30, GROWN), it.given_back) == (0, {"a", "b"})
    assert (after(it, [13] * 5, GROWN), it.given_back) == (1, set())


def test_nodes_that_were_not_asked_for_are_kept(scaling):
    it = scaling()

    assert (after(it, [0], HEAD), after(it, [0] * 60, GROWN), it.given_back) == (0, 0, set())


IMPATIENT = """
import json, sys, unrut
from unrut.orchestrator.runtime import scaling

scaling._LOOKS_BEFORE_ASKING, scaling._LOOKS_BEFORE_GIVING_BACK = 2, 3
unrut.run(json.loads(sys.argv[1]), address=sys.argv[2], out=sys.argv[3], progress=False)
"""


def test_a_cluster_grows_from_nothing_and_shrinks_again_even_if_the_driver_is_killed(config, tmp_path):
    def slow_to_evaluate(request):
        return program("loop", "__import__('time').sleep(0.7) or 1", request.index)

    with ScriptedServer(slow_to_evaluate) as server, cluster_of("autoscaled.py", free_port()) as cluster:
        config |= {"model": server.model, "runtime": "ray", "budget": {"attempts": 9_999}}
        config["cohort"] |= {"memory": 0, "attempts": 9_999}
        config["controller"] |= {"restart": "never"}
        words = [sys.executable, "-c", IMPATIENT, json.dumps(config), cluster.address, tmp_path / "run"]
        cluster.started.append(driver := subprocess.Popen(words, env=cluster.env, stderr=subprocess.PIPE, text=True))

        def has(*, nodes, workers):
            return tuple(len(processes_of(cluster, it)) for it in ("raylet", "_WorkerActor")) == (1 + nodes, workers)

        until(lambda: driver.poll() is not None or has(nodes=2, workers=2))
        server.script = lambda request: Response(program("loop", 1, request.index), delay=1 + request.index % 4 / 3)
        until(lambda: driver.poll() is not None or has(nodes=1, workers=1))
        driver.kill()
        said = driver.communicate()[1].splitlines()
        until(lambda: has(nodes=0, workers=0))

    assert ["asked the cluster's autoscaler" in line for line in said] == [True], said
    result = unrut.load(tmp_path / "run")
    assert {attempt.status for attempt in result.attempts} == {"ok"}
    assert not any("lost" in note for note in result.notes)

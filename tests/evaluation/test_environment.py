import asyncio
import uuid

import pytest

from tests.sandboxes import bubblewrap, marked, write
from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.evaluation.bundle import gather
from unrut.evaluation.environment import open_environment
from unrut.evaluation.protocol import Cases

OBEDIENT = """
import os, random, subprocess, sys, time

class Obedient:
    def __init__(self, problem):
        self.problem, self.steps = problem, 0

    def reset(self, seed):
        return f"{self.problem} {seed} {random.random()} {os.getcwd()}", {"admissible_commands": ["this", "that"]}

    def step(self, action):
        print("noise" * 50_000)
        self.steps += 1
        return eval(action)

make_env = Obedient
"""
COUNT = "str(self.steps), 0.1, False, False, {}"


@pytest.fixture
def using(tmp_path):
    def using(body, source=OBEDIENT, seed=None, **settings):
        evaluator = {"kind": "environment", "file": write(tmp_path, {"world.py": source}) / "world.py", **settings}
        config = Config(
            task={"prompt": "Act."}, evaluator=evaluator, model={"name": "openai/x"}, budget={"attempts": 1}, seed=seed
        )

        async def run():
            async with open_environment(config, gather(config.evaluator), hidden=()) as environment:
                return await body(environment)

        return asyncio.run(run())

    return using


async def play(environment, *actions, problem=None):
    async with environment.episode(problem) as episode:
        return [await episode.reset(), *[await episode.step(action) for action in actions]]


def test_an_episode_is_played_in_the_evaluators_container(using):
    where = "os.uname().nodename, 0, True, False, {}"
    _, seen = using(lambda it: play(it, where), container=[*bubblewrap(), "--hostname", "boxed"])
    assert seen.text == "boxed"


def test_episodes_side_by_side_each_keep_their_own_state(using):
    episodes = using(lambda it: asyncio.gather(play(it, COUNT, COUNT, COUNT), play(it, COUNT)))

    assert [[seen.text for seen in episode[1:]] for episode in episodes] == [["1", "2", "3"], ["1"]]
    assert episodes[0][0].text.endswith("\n\nPossible actions: this | that")


def test_a_problem_opens_the_same_way_every_time_until_the_runs_seed_changes(using):
    def openings(environment):
        return asyncio.gather(*(play(environment, problem={"id": name}) for name in "aab"))

    first, again, other = using(openings)

    assert first == again == using(openings)[0]
    assert first[0].text.startswith("{'id': 'a'}")
    assert len({it[0].text.split()[2] for it in (first, other, using(openings, seed=7)[0])}) == 3


@pytest.mark.parametrize("last", ["True, False, {}", "False, True, {}", "True, None"])
def test_a_replay_adds_up_the_rewards_until_the_episode_ends(using, last):
    actions = "\n".join([*[COUNT] * 9, "", f"self.problem['end'], 0.1, {last}", "1 / 0"])

    verdict = using(lambda it: it.evaluate({"solution.actions": actions}, Cases(problem={"end": "Done."})))

    assert (verdict.score, verdict.metrics) == (1, {"steps": 10})
    assert verdict.feedback == "The episode ended after 10 actions. The last observation:\nDone."


def test_what_goes_wrong_in_a_step_fails_that_episode_and_says_why(using):
    faults = {
        "1 / 0": ("error", "ZeroDivisionError"),
        "sys.exit(2)": ("error", "SystemExit"),
        "os._exit(3)": ("crashed", "exited with code 3"),
        "os.abort()": ("crashed", "signal 6"),
        "'text'": ("error", "must return (observation, reward, terminated, truncated, info), and gave 'text'"),
        "[1], 0, False, {}": ("error", "must be a string, and this was [1]"),
        "'', float('nan'), False, {}": ("error", "finite number, and this was nan"),
        "'', None, False, {}": ("error", "finite number, and this was None"),
        "bytearray(2**33)": ("crashed", "evaluator.memory"),
    }

    async def each(environment):
        return [(await play(environment, action))[-1] for action in (*faults, COUNT)]

    *failures, healthy = using(each)

    for seen, (action, (status, reason)) in zip(failures, faults.items(), strict=True):
        assert seen.failure == status
        assert seen.text.startswith(f'The environment failed at the action "{action}".')
        assert reason in seen.text
    assert healthy.text == "1"


def test_the_time_limit_is_on_a_step_and_not_on_the_thinking_between_steps(using):
    async def slowly(environment):
        async with environment.episode(None) as thinking:
            await thinking.reset()
            hung = await play(environment, "time.sleep(600)")
            return hung[-1], await thinking.step(COUNT)

    hung, patient = using(slowly, timeout=2)

    assert (hung.failure, patient.text) == ("timeout", "1")
    assert "2 seconds (evaluator.timeout)" in hung.text


def test_nothing_survives_an_episode_that_is_cancelled_in_a_step(using):
    marker = uuid.uuid4().hex
    child = f"subprocess.run([sys.executable, '-c', 'import time; time.sleep(600)', '{marker}'])"

    async def cancelling(environment):
        playing = asyncio.create_task(play(environment, child))
        while not (playing.done() or marked(marker)):  # noqa: ASYNC110 - a process sets no event
            await asyncio.sleep(0.02)
        assert playing.cancel()
        await asyncio.wait([playing])
        return marked(marker)

    assert using(cancelling) == []


def test_a_make_env_that_returns_no_environment_fails_at_the_reset(using):
    (seen,) = using(play, "def make_env(): pass")

    assert seen.failure == "error"
    assert "at its reset.\nmake_env must return an object with reset and step, and gave None" in seen.text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def make_env(:", "SyntaxError"),
        ("import absent", "evaluator.python"),
        ("env = 1", r"world.py must define a function make_env\(problem\)"),
        ("def make_env(a, b): pass", "must take one argument, the problem, or none"),
        ("from unrut.textworld import Game\nmake_env = Game('absent.z8')", "There is no file absent.z8"),
    ],
)
def test_a_broken_file_is_refused_before_any_episode(using, source, message):
    with pytest.raises(ConfigError, match=message):
        using(play, source)

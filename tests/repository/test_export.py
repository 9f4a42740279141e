"""From `init --template repo` to a branch."""

import subprocess
import sys

import pytest
import yaml
from typer.testing import CliRunner

import unrut
from tests.cohorts import program, reflecting
from tests.repositories import cheaper, commit, edit, git, standing, write
from tests.scripted import ScriptedServer
from unrut.cli.main import app

SUMS = "src/ledger/sums.py"


def cli(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def run_of(play):
    def run_of(*replies):
        waiting = iter(replies)
        return play(reflecting(lambda _: next(waiting)), {"budget.attempts": len(replies)})[0].path

    return run_of


def work_tree(repo):
    return {
        path: it for path, it in standing(repo).items() if path.parts[0] != ".git" or path.name in ("index", "HEAD")
    }


def test_a_branch_holds_the_best_change_and_nothing_else_moves(run_of, repo):
    run = run_of(cheaper(10, 5), cheaper(5, 6))
    start = git(repo, "rev-parse", "HEAD")
    write(commit(repo, {"later.txt": ""}), {"logo.png": "Work in progress."})
    before = work_tree(repo)

    cli("export", run, "--branch", "best")
    cli("export", run, "--branch", "other", "--attempt", "L1.2")

    assert work_tree(repo) == before
    assert git(repo, "rev-parse", "best^") == start
    assert git(repo, "diff", "best^", "best") == cli("export", run, "--patch").stdout
    assert git(repo, "log", "-1", "--format=%s", "best") == "Lower the cost to 5\n"
    assert git(repo, "show", f"other:{SUMS}").startswith("COST = 6")
    with pytest.raises(unrut.ConfigError, match="already exists"):
        cli("export", run, "--branch", "best")


def test_a_change_to_windows_files_fits_the_work_tree_and_the_history(run_of, repo):
    git(repo, "config", "core.autocrlf", "true")
    (repo / SUMS).unlink()
    git(repo, "checkout", SUMS)
    run = run_of(cheaper(10, 5))

    cli("export", run, "--branch", "best")
    git(repo, "apply", given=cli("export", run, "--patch").stdout_bytes)

    assert git(repo, "diff", "--numstat", "HEAD", "best") == f"1\t1\t{SUMS}\n"
    assert (repo / SUMS).read_bytes().startswith(b"COST = 5\r\n")
    assert git(repo, "diff", "best") == ""


def test_a_change_to_uncommitted_work_waits_for_its_commit(run_of, repo):
    write(repo, {SUMS: "COST = 9\ntotal = sum\n"})
    run = run_of(cheaper(9, 5))
    with pytest.raises(unrut.ConfigError, match="commit that first"):
        cli("export", run, "--branch", "best")
    commit(repo)
    assert "not committed when the run began" in cli("export", run, "--branch", "best").stdout
    assert git(repo, "rev-parse", "best^") == git(repo, "rev-parse", "HEAD")


def test_a_branch_has_the_new_file_that_the_run_began_with_even_after_a_move(run_of, repo, monkeypatch):
    write(repo, {"src/ledger/rate.py": "RATE = 2\n"})
    run = run_of(f"Idea: {'速' * 100}\n" + edit(SUMS, "COST = 10", "from ledger.rate import RATE as COST"))
    monkeypatch.chdir(moved := commit(repo).rename(repo.with_name("moved")))

    cli("export", run, "--branch", "best")

    assert git(moved, "show", "best:src/ledger/rate.py") == "RATE = 2\n"
    assert git(moved, "log", "-1", "--format=%s", "best") == "速" * 69 + "...\n"


def test_the_template_takes_neither_another_task_nor_an_environment_for_the_code(repo):
    cli("init", repo / "first", "--template", "repo")
    commit(repo, {"venv/pyvenv.cfg": "", "venv/lib/a.py": ""})
    cli("init", repo / "second", "--template", "repo")
    assert yaml.safe_load((repo / "second/run.yaml").read_text())["task"]["edit"] == ["src/ledger/**"]


def test_what_cannot_be_exported_is_explained(run_of, play, repo, tmp_path):
    run = run_of(cheaper(10, 11), "No idea.")
    (tmp_path / "task/evaluate.py").write_text("def evaluate(path): return 1")
    loose, _ = play(lambda _: program("loop", 1), {"task": {"prompt": "Do."}})
    refusals = {
        "No attempt has beaten": [run, "--patch"],
        'Did you mean "L1': [run, "--patch", "--attempt", "l1.1"],
        "holds no change": [run, "--patch", "--attempt", "L1.2"],
        "not a valid branch name": [run, "--branch", "--force", "--attempt", "L1.1"],
        "belongs to --patch": [run, "--attempt", "L1.1"],
        "Give one of": [run, "--patch", "--json"],
        "take a run with task.repo": [loose.path, "--patch"],
    }
    for message, words in refusals.items():
        with pytest.raises(unrut.UnrutError, match=message):
            cli("export", *words)
    assert git(repo, "branch").count("\n") == 1


def test_the_template_finds_the_code_and_runs_as_it_is(tmp_path):
    slow = "import time\n\n\ndef double(x):\n    time.sleep(0.2)\n    return 2 * x\n"
    test = "from slow import double\n\n\ndef test_it():\n    assert double(2) == 4\n"
    files = {"slow/__init__.py": slow, "slow/tests/test_it.py": test, "setup.py": "", "docs/conf.py": ""}
    repo = commit(tmp_path / "my: project", files | {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload"})
    replies = iter([edit("", "2 * x", "3 * x"), edit("test_it.py", "== 4", "== 6"), edit("", "sleep(0.2)", "time()")])

    cli("init", task := repo / "faster", "--template", "repo")
    with ScriptedServer(reflecting(lambda _: next(replies))) as server:
        cohort = {"size": 1, "intents": "none", "memory": 0}
        settings = {"model": server.model, "runtime": "inline", "cohort": cohort, "budget.attempts": 3}
        settings |= {"evaluator.repeats": 1, "instrument.settle": False, "controller.questions": False}
        result = unrut.run(task / "run.yaml", out=repo / "runs/1", overrides=settings, progress=False)
    said = cli("export", result.path, "--branch", "faster-one", "--attempt", result.attempts[2].id).stdout

    guessed = yaml.safe_load((task / "run.yaml").read_text())["task"]
    assert (guessed["repo"], guessed["edit"]) == ("..", ["slow/**", "!**/tests/**", "!**/test_*"])
    assert [it.status for it in result.attempts] == ["error", "invalid", "ok"]
    assert "not committed" not in said
    git(repo, "switch", "--quiet", "faster-one")
    assert subprocess.run([sys.executable, "-m", "pytest", "-q", "slow"], cwd=repo).returncode == 0
    assert yaml.safe_load((task / "SKILL.md").read_text().split("---")[1]).keys() == {"name", "description"}


def test_outside_a_repository_the_template_says_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(unrut.ConfigError, match="needs a git repository"):
        cli("init", "new", "--template", "repo")
    assert not (tmp_path / "new").exists()

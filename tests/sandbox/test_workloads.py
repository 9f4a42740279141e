"""Real compilers and runtimes, under the default limits and with no grant but that of their own files."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sandboxes import judge, write
from unrut.core.config import EvaluatorConfig
from unrut.evaluation.bundle import gather
from unrut.evaluation.evaluator import open_evaluator

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def run_each(folder, program, script, *sources, **settings):
    """`script` finds a source in the file `in`, and prints the score."""
    if not (found := shutil.which(program)):
        pytest.skip(f"needs {program} on PATH")
    installation = Path(found).resolve().parents[1]
    command = ["sh", "-ec", f'cp "$0" in; {script}']
    config = EvaluatorConfig(command=command, folder=folder, read=[installation, found], **settings)
    return judge(config, *sources, parallel=2)


def assert_scores(verdict, score):
    assert verdict.score == score, verdict.feedback


C = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
int shared;
void *add(void *it) { shared++; return it; }
int main(int count, char **words) { pthread_t other; %s; puts("7"); }
"""


@pytest.mark.parametrize(
    ("sanitiser", "fault", "report"),
    [
        ("address", "char *it = malloc(1); it[count] = 0; free(it)", "heap-buffer-overflow"),
        ("leak", "for (int i = 0; i < 9; i++) malloc(9)", "detected memory leaks"),
        ("undefined", "shared = 2147483647; shared += count", "signed integer overflow"),
        ("thread", "pthread_create(&other, 0, add, 0); add(0); pthread_join(other, 0)", "data race"),
    ],
)
def test_a_sanitiser_passes_a_sound_program_and_reports_a_faulty_one(tmp_path, sanitiser, fault, report):
    # ThreadSanitizer before GCC 14 cannot start under the address randomisation of newer kernels.
    script = f"gcc -w -x c in -fsanitize={sanitiser} -fno-sanitize-recover=all; setarch -R ./a.out"
    sound, faulty = run_each(tmp_path, "gcc", script, C % "free(malloc(9))", C % fault)
    assert_scores(sound, 7)
    assert report in faulty.feedback


JAVA = """
public class Main {
    static Object kept;
    public static void main(String[] words) throws Exception {
        java.nio.file.Files.createTempFile("a", "b");
        %s
        System.out.println(7);
    }
}
"""


@pytest.mark.parametrize("options", ["-XX:+UseG1GC -XX:MaxRAM=512g", "-XX:+UseSerialGC -Xmx200g -Xms4g -Xmn64m"])
def test_java_runs_as_on_a_large_node(tmp_path, options):
    garbage = JAVA % "for (int i = 0; i < 20_000; i++) kept = new byte[100_000];"
    hoard = JAVA % "while (words.length == 0) kept = new Object[] {kept, new byte[100_000]};"
    script = f"mv in Main.java; java {options} Main.java"
    passed, stopped = run_each(tmp_path, "javac", script, garbage, hoard, memory=512)
    assert_scores(passed, 7)
    assert "evaluator.memory" in stopped.feedback
    assert "JAVA_TOOL_OPTIONS" not in stopped.feedback


JAVASCRIPT = """
const memories = [1, 2, 3].map(() => new WebAssembly.Memory({initial: 16000, maximum: 65536}));
const seven = [0,97,115,109,1,0,0,0,1,5,1,96,0,1,127,3,2,1,0,7,5,1,1,102,0,0,10,6,1,4,0,65,7,11];
const score = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(seven))).exports.f();
const echo = () => console.log(require("child_process").execSync(`echo ${score}`).toString());
new (require("worker_threads").Worker)("", {eval: true}).on("exit", echo);
"""


@pytest.mark.parametrize("runtime", ["node", "bun"])
def test_javascript_runs_with_webassembly_a_worker_and_a_child(tmp_path, runtime):
    assert_scores(*run_each(tmp_path, runtime, f"mv in a.cjs; {runtime} a.cjs", JAVASCRIPT), 7)


def test_go_builds_and_runs(tmp_path):
    source = "package main\nfunc main() { it := make(chan int); go func() { it <- 7 }(); println(<-it) }"
    assert_scores(*run_each(tmp_path, "go", "mv in a.go; GOTOOLCHAIN=local go run a.go 2>&1", source), 7)


def test_rust_builds_and_runs_where_landlock_cannot_confine_sockets(tmp_path, on_any_kernel):
    asked = shutil.which("rustc") and subprocess.run(["rustc", "--print", "sysroot"], capture_output=True, text=True)
    if not asked or asked.returncode:
        pytest.skip("needs rustc on PATH")
    toolchain = asked.stdout.strip()
    script = f"echo 'fn main() {{ print!(\"7\") }}' | {toolchain}/bin/rustc -o a - && ./a"
    candidate = f"import subprocess; result = int(subprocess.check_output({script!r}, shell=True))"
    assert_scores(*judge(on_any_kernel(tmp_path, read=[toolchain]), candidate), 7)


IN_PARALLEL = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.shared_memory import SharedMemory

def note(name, notes):
    (memory := SharedMemory(name)).buf[0] = 1
    memory.close()
    notes.append(1)

def in_parallel(method):
    context, memory = multiprocessing.get_context(method), SharedMemory(create=True, size=1)
    with context.Manager() as manager, context.Pool(1) as pool, ProcessPoolExecutor(1, context) as executor:
        notes = manager.list()
        pool.apply(note, [memory.name, notes])
        executor.submit(note, memory.name, notes).result()
        return len(notes) + memory.buf[0]
"""
METHODS = ("fork", "spawn", "forkserver")


def test_multiprocessing_works_by_every_start_method_in_the_evaluator_and_the_candidate(tmp_path, on_any_kernel):
    evaluator = f"""{IN_PARALLEL}
def evaluate(path, candidate):
    return in_parallel(candidate.METHOD) + candidate.in_parallel(candidate.METHOD)
"""
    candidates = [f"{IN_PARALLEL}\nMETHOD = {method!r}" for method in METHODS]
    for verdict in judge(on_any_kernel(tmp_path, evaluator), *candidates, parallel=2):
        assert_scores(verdict, 6)


@pytest.mark.parametrize("separate", [True, False])
def test_multiprocessing_works_in_a_tested_solution(tmp_path, separate):
    tests = "\n".join(f"assert in_parallel({method!r}) == 3" for method in METHODS)
    config = EvaluatorConfig(kind="tests", file=write(tmp_path, {"t.py": tests}) / "t.py", separate=separate)

    async def run():
        async with open_evaluator(config, gather(config, None, ["solution.py"]), hidden=(), parallel=1) as evaluator:
            return await evaluator.evaluate({"solution.py": IN_PARALLEL})

    assert_scores(asyncio.run(run()), 1)

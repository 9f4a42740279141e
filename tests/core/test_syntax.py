import gc
import time
from concurrent.futures import ThreadPoolExecutor

from unrut.core.syntax import parse_python


def test_threads_parse_python_side_by_side_while_garbage_is_collected():
    def parse(depth):
        return parse(depth - 1) if depth else parse_python("x = [f(1 + 2), {3: (4, 5)}]\n" * 200)

    def let_another_thread_run(*_):
        time.sleep(0.0005)

    gc.callbacks.append(let_another_thread_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            trees = list(pool.map(parse, range(40)))
    finally:
        gc.callbacks.remove(let_another_thread_run)

    assert [len(tree.body) for tree in trees] == [200] * 40

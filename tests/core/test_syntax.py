import gc
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from unrut.core.syntax import parse_python, without_remarks


def test_threads_parse_python_side_by_side_while_garbage_is_collected():
    def parse(number, depth):
        return parse(number, depth - 1) if depth else parse_python(f"x = [f({number} + 2), {{3: (4, 5)}}]\n" * 200)

    def let_another_thread_run(*_):
        time.sleep(0.0005)

    gc.callbacks.append(let_another_thread_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            trees = list(pool.map(parse, range(40), range(40)))
    finally:
        gc.callbacks.remove(let_another_thread_run)

    assert [len(tree.body) for tree in trees] == [200] * 40


@pytest.mark.parametrize(
    ("language", "text", "code"),
    [
        ("python", 'def f():\n    """Doc."""\n    return "# kept"  # gone\n', 'def f(): return "# kept"'),
        ("python", 'def f(:\n    return "# kept"  # gone\n', 'def f(: return "# kept"'),
        ("c", '#include <a.h>\n/* gone */ char *s = "/* kept */"; // gone\n', '#include <a.h> char *s = "/* kept */";'),
        ("ruby", 'x = "# kept" # gone\ny = 1\n', 'x = "# kept" y = 1'),
    ],
    ids=["a tree", "faulty code", "a directive", "no grammar"],
)
def test_remarks_go_and_what_only_looks_like_one_stays(language, text, code):
    assert " ".join(without_remarks(text, language).split()) == code

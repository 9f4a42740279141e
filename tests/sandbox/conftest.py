import subprocess
import sys
from functools import partial

import pytest

from tests.sandboxes import LIKE_DOCKER, older_kernel, patched_inside, task
from unrut.sandbox.inside import landlock


@pytest.fixture(scope="module")
def without_landlock(tmp_path_factory):
    words = ["unshare", "--map-root-user", "--mount", "true"]
    if sys.platform != "linux" or subprocess.run(words, capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    return partial(task, python=older_kernel(tmp_path_factory.mktemp("kernel")))


@pytest.fixture(params=["this kernel", "older Landlock", "no Landlock"])
def on_any_kernel(request, tmp_path_factory):
    """Makes a task, under each of the sandbox's ways to confine."""
    if request.param == "no Landlock":
        return request.getfixturevalue("without_landlock")
    if request.param == "this kernel":
        return task
    if landlock.version() < 5:
        pytest.skip("needs Linux 6.10")
    return partial(task, python=patched_inside(tmp_path_factory.mktemp("kernel"), LIKE_DOCKER))

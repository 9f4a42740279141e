"""Starting a Ray of the run's own that listens on loopback and contacts nothing.

Left to itself, Ray reports usage, looks up the machine's public route, and probes cloud metadata addresses.
"""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

# Ray reads its token once per process, so every Ray that this process starts must share one.
_TOKEN = secrets.token_hex(32)
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this pins Linux to loopback too.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": _TOKEN,
}


@contextmanager
def embedded_ray() -> Iterator[None]:
    """Call it from a thread that outlives the run: Ray's processes die with the thread that started them."""
    folder = Path(tempfile.mkdtemp(prefix="unrut-", dir="/tmp"))  # Short, since socket paths go under it.
    with _environment(_SETTINGS):
        import ray
        from ray._private import ray_constants

        # A program that imported Ray before this point has had these two read already.
        ray_constants.ENABLE_RAY_CLUSTER = False
        ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
        # Only this file in the home folder keeps Ray from probing for a cloud.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        home = str(Path.home())
        try:
            with _environment({"HOME": str(folder)}):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    object_store_memory=256 * 2**20,
                    runtime_env={"env_vars": {"HOME": home}},
                    _temp_dir=str(folder),
                )
            yield
        finally:
            ray.shutdown()
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

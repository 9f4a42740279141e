"""Connecting to a Ray cluster, or starting one of the run's own that listens on loopback and contacts nothing.

Left to itself, Ray reports usage, looks up the machine's public route, and probes cloud metadata addresses.
"""

import asyncio
import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import warnings
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, contextmanager, nullcontext
from importlib.resources import files
from pathlib import Path
from typing import Any
from unittest.mock import patch

from unrut.core.errors import ConfigError, UnrutError
from unrut.orchestrator.runtime.sharing import Shared
from unrut.sandbox.process import to_the_end

# Ray reads its token once per process, so every Ray that this process starts must share one.
_TOKEN = secrets.token_hex(32)
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_GRAFANA_HOST": "DISABLED",
}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # Despite its name, this pins Linux to loopback too.
_EMBEDDED = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": _TOKEN,
    "RAY_worker_niceness": "0",  # Ray would start its workers at a low priority, and here they are the work.
    "RAY_enable_worker_prestart": "0",  # Those that it starts ahead lack the runtime_env, and would never be used.
    "RAY_prestart_worker_first_driver": "0",
    # The node's first try to reach its own object store comes too early, and it would wait a second for the next.
    "RAY_raylet_client_connect_timeout_milliseconds": "20",
    "RAY_raylet_client_num_connect_attempts": "500",
}
_NEEDLESS = ("start_api_server", "start_monitor", "start_log_monitor")
"""A run's own Ray has no dashboard, never scales and relays no logs. `ray.init` has no options that leave these out."""
OWN_CODE = str(files("unrut"))
"""It travels to a cluster with each run, so the nodes need only unrut's dependencies."""
_SECONDS_TO_ANSWER = 10


class _Keeper(ThreadPoolExecutor):
    """The one thread that connects and disconnects. Both take seconds, and an embedded Ray dies with its thread."""

    def __init__(self) -> None:
        super().__init__(1, thread_name_prefix="unrut-ray")
        self._connection = ExitStack()
        self._address: str | None = None
        self._runs: set[object] = set()

    def join(self, run: object, address: str | None) -> None:
        if not self._runs:
            self._connection.enter_context(connection(address))
            self._address = address
        elif address != self._address:
            where = f"the address {self._address}" if self._address else "no address"
            raise ConfigError(
                f"A process has one connection to Ray, and another run in this one was given {where}. "
                "Give both the same, or wait until that run has ended."
            )
        self._runs.add(run)

    def leave(self, run: object) -> None:
        self._runs.discard(run)
        if not self._runs:
            self._connection.close()


_KEEPER = Shared(_Keeper)


@asynccontextmanager
async def shared_connection(address: str | None) -> AsyncIterator[None]:
    """As `connection`, for one of this process's runs. It stays open until the last of them leaves."""
    loop, run = asyncio.get_running_loop(), object()
    with _KEEPER.use() as keeper:
        try:
            await loop.run_in_executor(keeper, keeper.join, run, address)
            yield
        finally:
            await to_the_end(loop.run_in_executor(keeper, keeper.leave, run))


def connection(address: str | None) -> AbstractContextManager[None]:
    """To `address`; or else to the Ray to which this program is already connected, or to an embedded one."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        if address:
            raise ConfigError("This program is connected to Ray already, so it cannot take another address.")
        return nullcontext()
    # In a notebook, Ray's import would ask twice for ipywidgets, for displays that unrut never shows.
    logging.getLogger("ray.widgets").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", message="IProgress not found")
    return _cluster(address) if address else embedded_ray()


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    host = None if address == "auto" else _reachable(address)
    is_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ  # A job has been sent unrut's code already.
    with _environment(QUIET | (LOOPBACK if host in ("127.0.0.1", "localhost", "::1") else {})):
        import ray
        from ray.exceptions import AuthenticationError

        try:
            environment = None if is_job else {"py_modules": [OWN_CODE]}
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR, runtime_env=environment)
        except (ConnectionError, RuntimeError, ValueError, AuthenticationError) as error:
            raise UnrutError(
                f"Ray at {address} cannot be joined: {error}\nThis machine must be one of its nodes; from any other, "
                "use `unrut submit`. If the cluster wants a token, set RAY_AUTH_MODE=token and RAY_AUTH_TOKEN."
            ) from None
        try:
            yield
        finally:
            ray.shutdown()


def _reachable(address: str) -> str:
    """Its host. Ray itself would go on trying a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not port.isdigit():
        raise ConfigError(f'The address of a Ray cluster is HOST:PORT or "auto". For {address}, try `unrut submit`.')
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_ANSWER).close()
    except (OSError, OverflowError) as error:
        raise ConfigError(f"No Ray cluster answers at {address}: {error}.") from None
    return host.strip("[]")


@contextmanager
def embedded_ray() -> Iterator[None]:
    """Call it from a thread that outlives the run: Ray's processes die with the thread that started them."""
    folder = Path(tempfile.mkdtemp(prefix="unrut-", dir="/tmp"))  # Short, since socket paths go under it.
    with (
        _environment({**QUIET, **LOOPBACK, **_EMBEDDED}),
        _reaper(folder) as entrust,
    ):
        import ray
        from ray._private import ray_constants

        # A program that imported Ray before this point has had these two read already.
        ray_constants.ENABLE_RAY_CLUSTER = False
        ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
        # Only this file in the home folder keeps Ray from probing for a cloud.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        try:
            with _starting_apart(folder) as pids:
                ray.init(
                    address="local",
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    object_store_memory=256 * 2**20,
                    runtime_env={"env_vars": {"HOME": str(Path.home())}},
                    _temp_dir=str(folder),
                )
            entrust(pids)
            yield
        finally:
            ray.shutdown()


@contextmanager
def _starting_apart(folder: Path) -> Iterator[list[int]]:
    """Start only the processes that a run needs, give them this HOME and sessions of their own, and note their ids.

    HOME is not set in `os.environ`, where it would redirect every `~` of the program's other threads and runs. In the
    driver's session, a signal to its whole group would end the workers while they wait for paid replies.
    """
    from ray._private import node, services

    popen, pids = services.ConsolePopen, []

    def start(command: list[str], *, env: Mapping[str, str], **options: Any) -> Any:
        process = popen(command, env={**env, "HOME": str(folder)}, start_new_session=True, **options)
        pids.append(process.pid)
        return process

    with ExitStack() as stack:
        stack.enter_context(patch.object(services, "ConsolePopen", start))
        for name in _NEEDLESS:
            stack.enter_context(patch.object(node.Node, name, create=True))
        yield pids


@contextmanager
def _reaper(folder: Path) -> Iterator[Callable[[Iterable[int]], None]]:
    script = Path(__file__).with_name("reaper.py")
    with subprocess.Popen(
        [sys.executable, "-P", script, folder], stdin=subprocess.PIPE, text=True, start_new_session=True
    ) as reaper:
        yield lambda pids: print(*pids, file=reaper.stdin, flush=True)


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

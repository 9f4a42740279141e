"""The dashboard's server. Python computes what is shown, and the page draws it.

The routes are private to the page: a script should use `unrut export --json` or `unrut.load`. But the eight that
`tests/fixtures/public_surface.txt` lists were released, so they keep answering, with the parameters and the top-level
fields that they had then. A new route is no part of that promise.
"""

import json
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import uvicorn
from pydantic import BaseModel, Json, JsonValue, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from unrut.core.errors import ConfigError, UnrutError
from unrut.orchestrator.steering import send
from unrut.views.dashboard import released
from unrut.views.dashboard.detail import detail
from unrut.views.dashboard.following import Runs
from unrut.views.dashboard.guard import Guard
from unrut.views.dashboard.listing import listing
from unrut.views.dashboard.moment import Moment
from unrut.views.dashboard.parts import parts_of
from unrut.views.dashboard.report import STATIC, import_map
from unrut.views.dashboard.tuning import budget_changes, of_a_new_budget, tuning

_USUAL_PORT = 8765


class _Query(BaseModel):
    run: str = ""
    problem: str = ""
    at: int | None = None
    parts: str = ""
    known: str = ""
    """The version that the page has already."""
    cursor: int = 0
    id: str = ""
    calls: bool = True
    weights: Json[dict[str, JsonValue]] = {}
    limits: Json[dict[str, JsonValue]] = {}
    action: Literal["restart", "stop"] | None = None


def _names(runs: Runs, _: _Query) -> object:
    return {"names": runs.names()}


def _view(runs: Runs, query: _Query) -> object:
    with runs.following(query.run) as follower:
        names = () if query.known == follower.version else query.parts.split(",")
        parts = parts_of(Moment.of(follower, query.problem, query.at), names) if names else {}
        return {"version": follower.version, **parts}


def _updates(runs: Runs, query: _Query) -> object:
    with runs.following(query.run) as follower:
        return released.updates(follower, query.problem, query.cursor)


def _tables(runs: Runs, query: _Query) -> object:
    with runs.following(query.run) as follower:
        return released.tables(follower, query.problem, query.at)


def _attempt(runs: Runs, query: _Query) -> object:
    with runs.following(query.run) as follower:
        return detail(follower, follower.history(query.problem), query.id, with_calls=query.calls)


def _deal(runs: Runs, query: _Query) -> object:
    with runs.following(query.run) as follower:
        return tuning(follower.state, follower.history(query.problem).search, query.weights)


def _apply(runs: Runs, query: _Query) -> object:
    with runs.following(query.run) as follower:
        folder, tuned = follower.folder, tuning(follower.state, follower.history(query.problem).search, query.weights)
    if not tuned["intents"]:
        raise ConfigError("This run has no intents to change.")
    send(folder, {"cohort.intents": tuned["written"]}, None)
    return tuned


def _budget(runs: Runs, query: _Query) -> object:
    with runs.following(query.run) as follower:
        return {"effects": of_a_new_budget(follower.state, query.limits)}


def _steer(runs: Runs, query: _Query) -> object:
    with runs.following(query.run) as follower:
        folder = follower.folder
    send(folder, budget_changes(query.limits), query.action)
    return {}


_Answer = Callable[[Runs, _Query], object]
_READS: dict[str, _Answer] = {
    "names": _names,
    "runs": lambda runs, _: listing(runs),
    "view": _view,
    "attempt": _attempt,
    "deal": _deal,
    "budget": _budget,
    "updates": _updates,
    "tables": _tables,
}
_WRITES: dict[str, _Answer] = {"apply": _apply, "steer": _steer}


def application(runs: Runs, token: str) -> Starlette:
    def endpoint(answer: _Answer) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            try:
                content = await run_in_threadpool(answer, runs, _Query.model_validate(dict(request.query_params)))
            except (UnrutError, ValidationError) as error:
                # A browser logs any error status as a fault of the page, and a mistyped weight is none.
                return JSONResponse({"error": str(error)})
            return Response(json.dumps(content, separators=(",", ":"), allow_nan=False), media_type="application/json")

        return respond

    routes = [
        *(Route(f"/api/{name}", endpoint(answer)) for name, answer in _READS.items()),
        *(Route(f"/api/{name}", endpoint(answer), methods=["POST"]) for name, answer in _WRITES.items()),
        Mount("/", StaticFiles(directory=STATIC, html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(Guard, token=token, script=import_map())])


@contextmanager
def serving(root: Path, *, host: str = "127.0.0.1", port: int | None = None) -> Iterator[str]:
    """Serve from a thread, and give the address to open. With no `port`, the usual one or else any that is free."""
    token, runs = secrets.token_urlsafe(24), Runs(root)
    with _listen(host, port) as listener:
        config = uvicorn.Config(
            application(runs, token),
            log_config=None,
            access_log=False,
            lifespan="off",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        name = "127.0.0.1" if host == "0.0.0.0" else f"[{host}]" if ":" in host else host
        address = f"http://{name}:{listener.getsockname()[1]}/?token={token}"
        thread.start()
        threading.Thread(target=runs.read_ahead, daemon=True).start()
        try:
            yield address
            runs.await_a_last_look()
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for number in (_USUAL_PORT, 0) if port is None else (port,):
        try:
            listener = socket.create_server((host, number), family=family)
        except (OSError, OverflowError) as error:
            failure = error
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise ConfigError(f"The dashboard cannot listen on {host}, port {port}: {failure}. Choose another with --port.")

"""Who may use the dashboard.

On loopback anyone may read, but only under a loopback name, which stops a web page from reaching it by DNS rebinding.
Changing a run needs the token and a request from the page itself. From another address, everything needs both.
"""

import base64
import hashlib
import hmac
from ipaddress import ip_address

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp

_POLICY = "default-src 'self'; script-src 'self' '{}'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_NEEDS_TOKEN = "This needs the token. Open the whole address that `unrut watch` printed."


class Guard(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, token: str, script: str) -> None:
        """`script` is the only one that the page may hold inline."""
        super().__init__(app)
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        self._headers = _HEADERS | {"Content-Security-Policy": _POLICY.format(f"sha256-{digest}")}
        self._token = token
        # Cookies ignore ports, and each dashboard on this machine has a token of its own.
        self._cookie = f"unrut-{token[:6]}"

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response: Response
        if refusal := self._refusal(request):
            response = JSONResponse({"error": refusal}, 403)
        elif request.method == "GET" and self._is_token(request.query_params.get("token")):
            response = RedirectResponse("/", 303)  # Takes the token out of the address bar, and so out of links.
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
        else:
            response = await call_next(request)
        response.headers.update(self._headers)
        return response

    def _refusal(self, request: Request) -> str | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        is_near = _is_loopback(request.client.host if request.client else "")
        has_token = any(map(self._is_token, (request.cookies.get(self._cookie), request.query_params.get("token"))))
        is_reading = request.method in ("GET", "HEAD")
        if is_near and not _is_loopback(host.rpartition(":")[0].strip("[]") or host):
            return "The Host header does not name this machine. Open the dashboard as localhost."
        if not (has_token or (is_near and is_reading)):
            return _NEEDS_TOKEN
        if (origin or not is_reading) and origin not in (f"http://{host}", f"https://{host}"):
            return "The request does not come from the dashboard's own page."
        return None

    def _is_token(self, given: str | None) -> bool:
        return given is not None and hmac.compare_digest(given.encode(), self._token.encode())


def _is_loopback(name: str) -> bool:
    try:
        return name.lower() == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False

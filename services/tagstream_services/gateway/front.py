"""What every request passes through: the guard of a server without keys, common headers, and the metrics."""

import logging
import time
from functools import cache

from prometheus_client import Counter, Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tagstream_services import metrics
from tagstream_services.gateway.access import is_loopback_host, is_loopback_origin
from tagstream_services.gateway.following import Follower
from tagstream_services.gateway.problems import Problem

_PAGE_POLICY = b"default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


class Front:
    def __init__(self, app: ASGIApp, follower: Follower) -> None:
        self._app, self._follower = app, follower

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_headers(scope, message)]
            await send(message)

        try:
            refusal = None if self._follower.keys_required else _refuse_stranger(Headers(scope=scope))
            await (refusal.response() if refusal else self._app)(scope, receive, send_with_headers)
        except Exception:
            logging.getLogger(__name__).exception("unexpected error")
            if not status:
                await Problem(500, "the server's log has the cause").response()(scope, receive, send_with_headers)
        requests, seconds = _metrics(getattr(scope.get("route"), "name", None) or "other", status)
        requests.inc()
        seconds.observe(time.perf_counter() - started)


def _refuse_stranger(headers: Headers) -> Problem | None:
    """Loopback alone is no guard: any web page can call it, or point its own name at it."""
    advice = "without keys this server answers only its own machine: make one with `tagstream keys create`"
    if not is_loopback_host(headers.get("host", "")):
        return Problem(403, advice, "Host")
    if (origin := headers.get("origin")) is not None and not is_loopback_origin(origin):
        return Problem(403, advice, "Origin")
    return None


def _headers(scope: Scope, start: Message) -> list[tuple[bytes, bytes]]:
    headers = [(b"x-content-type-options", b"nosniff")]
    if origin := scope.get("state", {}).get("shared_with"):
        headers += [(b"access-control-allow-origin", origin.encode()), (b"vary", b"Origin")]
    if (b"content-type", b"text/html; charset=utf-8") in start["headers"]:
        headers.append((b"content-security-policy", _PAGE_POLICY))
    return headers


@cache
def _metrics(route: str, status: int) -> tuple[Counter, Histogram]:
    return metrics.HTTP_REQUESTS.labels(route, status), metrics.HTTP_SECONDS.labels(route)

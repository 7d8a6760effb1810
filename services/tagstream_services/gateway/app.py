"""The ASGI application and its middleware. To add routes, add a router to `ROUTERS`."""

import logging
import time
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import is_loopback_host, is_loopback_origin
from tagstream_services.gateway.dashboard.overview import Dashboard
from tagstream_services.gateway.other_groups import refuse_other_groups
from tagstream_services.gateway.protocol import Problem, add_error_handlers, header
from tagstream_services.gateway.routes import (
    answers,
    audit,
    erasure,
    moderation,
    pages,
    platform_webhooks,
    posts,
    stored_posts,
    suggest,
    tags,
)
from tagstream_services.gateway.state import Gateway
from tagstream_services.monitoring import metrics
from tagstream_services.runtime.kafka.site_groups import Membership

ROUTERS = (
    suggest.router,
    pages.probes,
    tags.router,
    posts.router,
    stored_posts.router,
    moderation.router,
    audit.router,
    erasure.router,
    answers.router,
    platform_webhooks.router,
    pages.router,
)
_PAGE_POLICY = b"default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


def create_app(gateway: Gateway, membership: Membership | None = None) -> FastAPI:
    app = FastAPI(
        title="Tagstream",
        summary="Live tag suggestions for titles and whole posts",
        version=version("tagstream"),
        docs_url=None,  # both of these pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.gateway, app.state.dashboard = gateway, Dashboard(gateway)
    app.state.answers = answers.AnswerQueue(gateway.settings.answer_model)
    app.state.routes = [route for router in ROUTERS for route in router.routes]
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=pages.STATIC), "static")
    app.add_middleware(Middleware, gateway, membership)
    add_error_handlers(app)
    document = schemas.openapi_document(app)
    app.openapi = lambda: document  # type: ignore[method-assign]
    return app


class Middleware:
    """Refuses other machines if there are no keys, and other groups' sites. Adds common headers and counts requests."""

    def __init__(self, app: ASGIApp, gateway: Gateway, membership: Membership | None) -> None:
        self._app, self._gateway, self._membership = app, gateway, membership

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_headers(scope, message)]
            await send(message)

        try:
            refusal = None if self._gateway.keys_required else _refuse_other_machines(scope)
            if self._membership and not refusal:
                refusal = refuse_other_groups(self._membership, scope)
            await (refusal.response() if refusal else self._app)(scope, receive, send_with_headers)
        except Exception:
            logging.getLogger(__name__).exception("unexpected error")
            if not status:
                await Problem(500, "the server's log has the cause").response()(scope, receive, send_with_headers)
        requests, seconds = _metrics(getattr(scope.get("route"), "name", None) or "other", status)
        requests.inc()
        seconds.observe(time.perf_counter() - started)


def _refuse_other_machines(scope: Scope) -> Problem | None:
    """Loopback alone is no guard: any web page can call it, or point its own name at it."""
    advice = "without keys this server answers only its own machine: make one with `tagstream keys create`"
    if not is_loopback_host(header(scope, b"host") or ""):
        return Problem(403, advice, "Host")
    if (origin := header(scope, b"origin")) is not None and not is_loopback_origin(origin):
        return Problem(403, advice, "Origin")
    return None


def _headers(scope: Scope, start: Message) -> list[tuple[bytes, bytes]]:
    headers = [(b"x-content-type-options", b"nosniff")]
    if origin := scope.get("state", {}).get("allowed_origin"):
        headers += [(b"access-control-allow-origin", origin.encode()), (b"vary", b"Origin")]
    if (b"content-type", b"text/html; charset=utf-8") in start["headers"]:
        headers.append((b"content-security-policy", _PAGE_POLICY))
    return headers


@cache
def _metrics(route: str, status: int) -> tuple[Counter, Histogram]:
    return metrics.HTTP_REQUESTS.labels(route, status), metrics.HTTP_SECONDS.labels(route)

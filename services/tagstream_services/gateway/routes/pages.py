"""What browsers, probes and Prometheus ask for. Only the routes under /v1 need a key.

Those routes are the pages' own, and no public API.
"""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tagstream.events import MAX_TAG_LENGTH
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import AuthorizedSite, bearer_token
from tagstream_services.gateway.api_docs import api_docs_page
from tagstream_services.gateway.protocol import Problem, json_response, site_loading
from tagstream_services.gateway.state import gateway_of
from tagstream_services.gateway.tag_box import tag_box_script
from tagstream_services.monitoring.counters import INTERVAL_SECONDS
from tagstream_services.sites.keys import digest

STATIC = Path(__file__).parents[1] / "static"
_NO_CACHE, _NO_STORE = {"Cache-Control": "no-cache"}, {"Cache-Control": "no-store"}
_TAG_BOX_HEADERS = {
    "Cache-Control": "max-age=600, stale-while-revalidate=604800",  # a visitor's copy serves during an outage
    "Access-Control-Allow-Origin": "*",  # which a browser asks of a module
}

router = APIRouter(include_in_schema=False)
probes = APIRouter(tags=["operations"], responses=schemas.refusals(403))


@router.get("/")
async def try_it() -> FileResponse:
    return FileResponse(STATIC / "try-it.html", headers=_NO_CACHE)


@router.get("/tag-box.js")
def tag_box() -> Response:
    return Response(tag_box_script(), media_type="text/javascript", headers=_TAG_BOX_HEADERS)


@router.get("/docs")
def api_docs(request: Request) -> HTMLResponse:
    return HTMLResponse(api_docs_page(request.app.openapi()), headers=_NO_CACHE)


@router.get("/dashboard")
async def dashboard_page() -> FileResponse:
    return FileResponse(STATIC / "dashboard" / "dashboard.html", headers=_NO_CACHE)


@router.get("/curation")
async def curation_page() -> FileResponse:
    return FileResponse(STATIC / "curation" / "curation.html", headers=_NO_CACHE)


@router.get("/v1/sites")
async def open_sites(request: Request) -> Response:
    """The site that the caller's key is for, or all sites on a server without keys."""
    gateway = gateway_of(request)
    sites = sorted(gateway.keys)
    if gateway.keys_required:
        hashed = digest(bearer_token(request) or "")
        sites = [site for site, keys in gateway.keys.items() if hashed in keys]
    return json_response({"sites": sites, "keys_required": gateway.keys_required}, headers=_NO_STORE)


@router.get("/v1/sites/{site}/dashboard")
def dashboard(request: Request, site: AuthorizedSite) -> Response:
    return json_response(request.app.state.dashboard.overview(site), headers=_NO_STORE)


@router.get("/v1/sites/{site}/dashboard/charts")
def dashboard_charts(request: Request, site: AuthorizedSite, span: str) -> Response:
    if span not in INTERVAL_SECONDS:
        raise Problem(422, f"span must be one of {', '.join(INTERVAL_SECONDS)}", "span")
    return json_response(request.app.state.dashboard.charts(site, span), headers=_NO_STORE)


@router.get("/v1/sites/{site}/dashboard/tag")
def dashboard_tag(
    request: Request, site: AuthorizedSite, name: Annotated[str, Query(max_length=MAX_TAG_LENGTH)]
) -> Response:
    return json_response(request.app.state.dashboard.tag(site, name), headers=_NO_STORE)


@probes.get("/healthz", response_model=schemas.Health)
async def healthz() -> Response:
    """The process answers."""
    return json_response({"status": "ok"})


@probes.get("/readyz", response_model=schemas.Health)
async def readyz(request: Request) -> Response:
    """503 until the large sites without a snapshot are loaded. With the store or the broker down: `degraded`, 200."""
    if (gateway := gateway_of(request)).starting:
        raise site_loading()
    return json_response({"status": "degraded" if gateway.tasks.failing or gateway.writes.failing else "ok"})


@probes.get("/metrics", response_class=PlainTextResponse)
def metrics() -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

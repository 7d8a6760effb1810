"""What probes and Prometheus ask. None of it needs a key."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tagstream_services.gateway import schemas
from tagstream_services.gateway.bodies import json_response
from tagstream_services.gateway.state import gateway_of

router = APIRouter(tags=["operations"], responses=schemas.refusals(403))


@router.get("/healthz", response_model=schemas.Health)
async def healthz() -> Response:
    """The process answers."""
    return json_response({"status": "ok"})


@router.get("/readyz", response_model=schemas.Health)
async def readyz(request: Request) -> Response:
    """The sites are loaded. With the store or the broker away it is `degraded` but 200, as `suggest` still works."""
    gateway = gateway_of(request)
    return json_response({"status": "degraded" if gateway.tasks.failing or gateway.writes.failing else "ok"})


@router.get("/metrics", response_class=PlainTextResponse)
def metrics() -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

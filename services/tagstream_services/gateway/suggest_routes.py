"""Suggestions on request, from memory."""

import asyncio

from fastapi import APIRouter, Request, Response

from tagstream.errors import Unavailable
from tagstream.events import SITE_PATTERN
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import SiteName, admit, share_with_origin
from tagstream_services.gateway.bodies import json_response, read_model
from tagstream_services.gateway.following import POLL_SECONDS, Follower
from tagstream_services.gateway.problems import Problem
from tagstream_services.gateway.state import gateway_of

_LOADING_POLLS = 10
_SITE = {"name": "site", "in": "path", "required": True, "schema": {"type": "string", "pattern": f"^{SITE_PATTERN}$"}}
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "7200",
}

router = APIRouter(prefix="/v1/sites/{site}", tags=["suggestions"], responses=schemas.SITE_REFUSALS)


@router.post(
    "/suggest",
    response_model=schemas.Answer,
    responses=schemas.BODY_REFUSALS,
    openapi_extra=schemas.takes(schemas.Question) | {"parameters": [_SITE]},
)
async def suggest(request: Request) -> Response:
    """Rank tags for a text. Nothing is stored or learned. The only route that takes a publishable key."""
    site = request.path_params["site"]  # as an argument, it would cost about as much as the model does
    await admit(request, site, publishable=True)
    gateway, question = gateway_of(request), await read_model(request, schemas.Question)
    if site not in gateway.follower.loaded:
        if site not in gateway.follower.keys:
            return json_response({"suggestions": [], "abstention": "nothing_learned"})
        await _until_loaded(gateway.follower, site)
    answer = await gateway.asker.ask(site, question.text, question.tags or (), question.limit, question.explain)
    return json_response(answer.to_json())


@router.options("/suggest", include_in_schema=False)
async def preflight(request: Request, site: SiteName) -> Response:
    if "origin" in request.headers and not share_with_origin(request, site):
        raise Problem(403, "none of the site's publishable keys lists this origin", "Origin")
    return Response(status_code=204, headers=_PREFLIGHT)


async def _until_loaded(follower: Follower, site: str) -> None:
    for _ in range(_LOADING_POLLS):
        await asyncio.sleep(POLL_SECONDS)
        if site in follower.loaded:
            return
    raise Unavailable(f"site {site} is not loaded yet")

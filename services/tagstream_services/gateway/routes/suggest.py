"""Suggestions on request, from memory."""

from fastapi import APIRouter, Request, Response

from tagstream.events import DEFAULT_LIMIT, SITE_PATTERN, check_suggest_options, content_from_json, rejected_from_json
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import SiteName, authorize, preflight_response
from tagstream_services.gateway.protocol import json_response, read_object
from tagstream_services.gateway.settings import MAX_POST_REQUEST_BYTES
from tagstream_services.gateway.state import gateway_of
from tagstream_services.gateway.unknown_fields import UnknownFields

_FIELDS = tuple(schemas.SuggestRequest.model_fields)
_SITE = {"name": "site", "in": "path", "required": True, "schema": {"type": "string", "pattern": f"^{SITE_PATTERN}$"}}

router = APIRouter(prefix="/v1/sites/{site}", tags=["suggestions"], responses=schemas.SITE_REFUSALS)


@router.post(
    "/suggest",
    response_model=schemas.SuggestResponse,
    responses=schemas.BODY_REFUSALS,
    openapi_extra=schemas.request_body(schemas.SuggestRequest, _SITE),
)
async def suggest(request: Request) -> Response:
    """Rank tags for a post. Nothing is stored or learned. It takes a publishable key."""
    site = request.path_params["site"]  # as an argument, it would cost about as much as the model does
    await authorize(request, site, publishable=True)
    gateway, fields = gateway_of(request), await read_object(request, MAX_POST_REQUEST_BYTES)
    (unknown := UnknownFields(request, _FIELDS)).check(fields)
    content, rejected = content_from_json(fields), rejected_from_json(fields)
    chosen = [] if fields.get("tags") is None else fields["tags"]
    limit, explain = fields.get("limit", DEFAULT_LIMIT), fields.get("explain", False)
    check_suggest_options(chosen, limit, explain)
    if not gateway.runtime.suggester.is_loaded(site) and not await gateway.wait_until_loaded(site):
        return json_response({"suggestions": [], "abstention": "nothing_learned"} | unknown.to_json())
    answer = (await gateway.suggestions.suggest(site, content, chosen, limit, explain, rejected)).to_json()
    if fields.get("tags") is not None:
        rules = gateway.runtime.suggester.replica(site).policy.rules
        if rules and (violations := list(rules.violations(chosen, content[2]))):
            answer["violations"] = violations
    return json_response(answer | unknown.to_json())


@router.options("/suggest", include_in_schema=False)
async def preflight(request: Request, site: SiteName) -> Response:
    return preflight_response(request, site, "POST")

"""Posts coming in, and what has become of them."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from tagstream.errors import InvalidPost
from tagstream.events import MAX_ID_LENGTH, MAX_VERSION, POST_FIELDS, check_identity, event_from_json
from tagstream.messages_pb2 import Event
from tagstream.suggestions import result_to_json
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import AuthorizedSite
from tagstream_services.gateway.protocol import Problem, check_path, json_response, parse_object, read_body, read_object
from tagstream_services.gateway.settings import MAX_BULK_BYTES, MAX_BULK_LINES, MAX_POST_REQUEST_BYTES
from tagstream_services.gateway.state import gateway_of
from tagstream_services.gateway.unknown_fields import UnknownFields
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.results import latest_result

_JSON_LINES = {"requestBody": {"content": {"application/x-ndjson": {"schema": {"type": "string"}}}}}
# With a schema for this body, a generated client would fail on the usual, empty one.
_ACCEPTED = {"description": 'Empty, unless the post has unknown fields: then JSON, as {"ignored": ["labels"]}.'}

router = APIRouter(prefix="/v1/sites/{site}", tags=["posts"], responses=schemas.SITE_REFUSALS)


async def _post_id(
    request: Request, id: Annotated[str, Path(json_schema_extra={"minLength": 1, "maxLength": MAX_ID_LENGTH})]
) -> str:
    check_path(request, "id")
    check_identity(request.path_params["site"], id)
    return id


PostId = Annotated[str, Depends(_post_id)]


@router.put(
    "/posts/{id:text}",
    status_code=202,
    response_class=Response,
    responses={202: _ACCEPTED} | schemas.BODY_REFUSALS,
    openapi_extra=schemas.request_body(schemas.Post),
)
async def put_post(request: Request, site: AuthorizedSite, post_id: PostId) -> Response:
    """Send a new post, an edit, or the tags that people chose. 202 means that it is durable."""
    post, unknown = await read_object(request, MAX_POST_REQUEST_BYTES), UnknownFields(request, POST_FIELDS)
    unknown.check(post)
    if post.get("id") is not None and str(post["id"]) != post_id:
        raise Problem(422, "id differs from the one in the path", "id")
    await gateway_of(request).writes.write([event_from_json(post | {"id": post_id}, site)])
    return json_response(ignored, 202) if (ignored := unknown.to_json()) else Response(status_code=202)


@router.delete("/posts/{id:text}", status_code=202, response_class=Response)
async def delete_post(
    request: Request,
    site: AuthorizedSite,
    post_id: PostId,
    version: Annotated[int | None, Query(ge=0, lt=MAX_VERSION + 1)] = None,
) -> None:
    """Unlearn a post. 202 means that the deletion is durable."""
    deletion = event_from_json({"id": post_id, "deleted": True, "version": version}, site)
    await gateway_of(request).writes.write([deletion])


@router.post(
    "/posts",
    status_code=202,
    response_model=schemas.Receipt,
    responses=schemas.BODY_REFUSALS,
    openapi_extra=_JSON_LINES | {"parameters": [schemas.STRICT]},
)
async def send_posts(request: Request, site: AuthorizedSite) -> Response:
    """Send posts and deletions as JSON Lines, each with its `id`. Every line that is not refused is durable."""
    body, unknown = await read_body(request, MAX_BULK_BYTES), UnknownFields(request, POST_FIELDS)
    events, refused = await asyncio.to_thread(_read_lines, body, site, unknown)
    await gateway_of(request).writes.write(events)
    return json_response({"accepted": len(events), "refused": refused} | unknown.to_json(), 202)


@router.get("/posts/{id:text}/suggestions", response_model=schemas.Result)
def get_result(request: Request, site: AuthorizedSite, post_id: PostId) -> Response:
    """The latest result for a post."""
    result = latest_result(gateway_of(request).store, site, post_id)
    if result is None:
        raise Problem(404, "this post has no result: it is unknown, deleted, only replayed or still on its way", "id")
    return json_response(result_to_json(result))


@router.get("", response_model=schemas.SiteSize)
def get_site(request: Request, site: AuthorizedSite) -> Response:
    """How many posts the site has learned, and how many tags they use."""
    store = gateway_of(request).store
    size = store.size(serving_model(store, site))
    return json_response({"site": site, "posts": size.posts, "tags": size.tags})


def _read_lines(body: bytes, site: str, unknown: UnknownFields) -> tuple[list[Event], list[dict[str, Any]]]:
    lines = body.rstrip().split(b"\n", MAX_BULK_LINES)
    if len(lines) > MAX_BULK_LINES:
        raise Problem(413, f"the body is above the limit of {MAX_BULK_LINES} lines", "body")
    events, refused = [], []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                unknown.check(post := parse_object(line, "line"))
                events.append(event_from_json(post, site))
        except (Problem, InvalidPost) as error:
            refused.append({"line": number, "field": error.field, "detail": str(error)})
    return events, refused

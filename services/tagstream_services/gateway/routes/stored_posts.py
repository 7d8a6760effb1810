"""Looking up stored posts, by id or by likeness to a text."""

import asyncio

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from tagstream.events import content_from_json
from tagstream.stores.base import attributed_to
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import AuthorizedSite
from tagstream_services.gateway.protocol import Problem, json_response, read_object
from tagstream_services.gateway.routes.posts import PostId
from tagstream_services.gateway.settings import MAX_POST_REQUEST_BYTES
from tagstream_services.gateway.state import gateway_of
from tagstream_services.gateway.unknown_fields import UnknownFields
from tagstream_services.operations.stored_posts import DEFAULT_SIMILAR, MAX_SIMILAR, similar_posts, stored_post

router = APIRouter(prefix="/v1/sites/{site}", tags=["curation"], responses=schemas.SITE_REFUSALS)


class StoredPost(BaseModel):
    id: str
    text: str = Field(description="The title. Empty if release 0.1.0 stored the post.")
    url: str
    author: str
    category: str = Field(description="Case-folded.")
    tags: list[str] = Field(description="As the post spells them, machine tags included.")
    machine_tags: list[str]
    rejected_tags: list[str]


class SimilarRequest(schemas.Content):
    limit: int = Field(DEFAULT_SIMILAR, ge=1, le=MAX_SIMILAR)


class SimilarPost(StoredPost):
    score: float = Field(ge=0, le=1)


class SimilarPosts(schemas.IgnoredFields):
    posts: list[SimilarPost] = Field(description="The most similar first.")


@router.get("/posts/{id:text}", response_model=StoredPost)
def get_post(request: Request, site: AuthorizedSite, post_id: PostId) -> Response:
    """What is stored of a post, apart from its terms."""
    with attributed_to(site):
        post = stored_post(gateway_of(request).store, site, post_id)
    if post is None:
        raise Problem(404, "the site does not have this post: it is unknown, deleted or still on its way", "id")
    return json_response(post)


@router.post(
    "/similar",
    response_model=SimilarPosts,
    responses=schemas.BODY_REFUSALS,
    openapi_extra=schemas.request_body(SimilarRequest),
)
async def find_similar_posts(request: Request, site: AuthorizedSite) -> Response:
    """The stored posts that are most like a title and body. Its time grows with the site's posts."""
    fields = await read_object(request, MAX_POST_REQUEST_BYTES)
    (unknown := UnknownFields(request, SimilarRequest.model_fields)).check(fields)
    (text, body, _), limit = content_from_json(fields), fields.get("limit", DEFAULT_SIMILAR)
    if type(limit) is not int or not 1 <= limit <= MAX_SIMILAR:
        raise Problem(422, f"limit must be a whole number from 1 to {MAX_SIMILAR}", "limit")
    with attributed_to(site):
        posts = await asyncio.to_thread(similar_posts, gateway_of(request).store, site, text, body, limit)
    return json_response({"posts": posts} | unknown.to_json())

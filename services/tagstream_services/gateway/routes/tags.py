"""Listing and looking up a site's tags, from memory."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from tagstream.curation.lookup import MOST_FOUND, FoundTag
from tagstream.events import MAX_CATEGORY_LENGTH, MAX_TAG_LENGTH
from tagstream.tag_fields import MAX_TAGS
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import PublicSite, SiteName, preflight_response
from tagstream_services.gateway.protocol import Problem, json_response
from tagstream_services.gateway.state import gateway_of

_MAX_OFFSET = 1_000_000

router = APIRouter(prefix="/v1/sites/{site}", tags=["curation"], responses=schemas.SITE_REFUSALS)


class TagQuery(BaseModel):
    q: str = Field(
        "",
        max_length=MAX_TAG_LENGTH,
        description="The start of a tag, of one of its words or of an alias, or a near miss. Empty lists all tags.",
    )
    limit: int = Field(10, ge=1, le=MOST_FOUND)
    offset: int = Field(0, ge=0, le=_MAX_OFFSET)
    category: str = Field(
        "", max_length=MAX_CATEGORY_LENGTH, description="If given, even empty, only the tags that are allowed in it."
    )
    chosen: list[schemas.Tag] = Field([], max_length=MAX_TAGS, description="Only the tags that may join these.")


class SiteTag(BaseModel):
    tag: str
    posts: int = Field(description="With those of its aliases.")
    alias: str = Field("", description="The one that matched, if the tag's own name did not.")
    description: str = ""


class SiteTags(BaseModel):
    tags: list[SiteTag] = Field(description="The closest matches first, and among those the most used.")


@router.get("/tags", response_model=SiteTags)
async def find_tags(request: Request, site: PublicSite, query: Annotated[TagQuery, Query()]) -> Response:
    """The site's tags, without those that are blocked. It takes a publishable key."""
    gateway, category = gateway_of(request), query.category if "category" in request.query_params else None
    if getattr(request.state, "is_visitor", False) and query.offset + query.limit > MOST_FOUND:
        raise Problem(403, f"a publishable key reaches only the first {MOST_FOUND:,} tags of a query", "offset")

    def find() -> list[FoundTag]:
        with gateway.runtime.suggester.replica(site).tag_index() as index:
            return index.find(query.q, query.limit, category=category, chosen=query.chosen, offset=query.offset)

    found = await asyncio.to_thread(find) if await gateway.wait_until_loaded(site) else []
    return json_response({"tags": [tag.to_json() for tag in found]})


@router.options("/tags", include_in_schema=False)
async def preflight_tags(request: Request, site: SiteName) -> Response:
    return preflight_response(request, site, "GET")

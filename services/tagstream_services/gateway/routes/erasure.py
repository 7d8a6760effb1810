"""Erasing a post, an author's posts or a site."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from tagstream.attribution import MAX_AUTHOR_LENGTH
from tagstream.erasure import ERASURE_FIELDS, Selection
from tagstream.stores.base import attributed_to
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import AuthorizedSite
from tagstream_services.gateway.protocol import Problem, json_response, read_object
from tagstream_services.gateway.state import Gateway, gateway_of
from tagstream_services.gateway.unknown_fields import UnknownFields
from tagstream_services.operations.erasure import Erased, Erasure

router = APIRouter(prefix="/v1/sites/{site}", tags=["erasure"], responses=schemas.SITE_REFUSALS)

_NAME = {"type": "string", "maxLength": MAX_AUTHOR_LENGTH, "pattern": r"[^\s\x1c-\x1f\x85]"}  # not blank
_AUTHOR = {"anyOf": [_NAME, {"type": "integer"}]}


class ErasureRequest(BaseModel):
    """Exactly one field, and no unknown one."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"minProperties": 1, "maxProperties": 1})

    post: schemas.PostId | int | SkipJsonSchema[None] = Field(None, description="A post's id.")
    author: Annotated[str | None, WithJsonSchema(_AUTHOR)] = Field(None, description="Exactly as the posts have it.")
    all: Literal[True] | SkipJsonSchema[None] = Field(None, description="The site's posts and rules. Its keys stay.")


class ErasureReceipt(BaseModel):
    erased: int = Field(description="How many posts.")
    remaining: list[str] = Field([], description="Where copies may be left, and what the operator can do.")


@router.post(
    "/erasures",
    response_model=ErasureReceipt,
    responses=schemas.BODY_REFUSALS,
    openapi_extra=schemas.request_body(ErasureRequest),
)
async def erase(request: Request, site: AuthorizedSite) -> Response:
    """Erase a post, an author's posts or the whole site. It answers when that is done, and can be repeated."""
    body = await read_object(request)
    (unknown := UnknownFields(request, ERASURE_FIELDS)).check(body)
    if names := unknown.to_json().get("ignored"):  # it may have been meant to narrow the erasure
        raise Problem(422, f"the field {names[0]!r} is unknown, so nothing was erased", names[0])
    if len(body) > 1:  # a null author beside `all` must not erase the site
        raise Problem(422, "give exactly one of post, author and all", "body")
    selection = Selection.from_json(body, site)
    return json_response((await run_in_threadpool(_erase, gateway_of(request), selection)).to_json())


def _erase(gateway: Gateway, selection: Selection) -> Erased:
    with attributed_to(selection.site):
        erased = Erasure(gateway.runtime, selection).run()
    gateway.refresh(selection.site)  # so that the very next request lacks the posts
    return erased

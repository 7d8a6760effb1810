"""Blocking tags and making aliases."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request, Response

from tagstream.decision.policy import Policy, check_tag
from tagstream.events import MAX_TAG_LENGTH
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import AuthorizedSite
from tagstream_services.gateway.protocol import Problem, blaming, check_path, json_response, read_object
from tagstream_services.gateway.state import Gateway, gateway_of
from tagstream_services.gateway.unknown_fields import UnknownFields
from tagstream_services.sites.policy import change_policy, site_policy

router = APIRouter(prefix="/v1/sites/{site}/moderation", tags=["moderation"], responses=schemas.SITE_REFUSALS)


async def _tag(
    request: Request, tag: Annotated[str, Path(json_schema_extra={"minLength": 1, "maxLength": MAX_TAG_LENGTH})]
) -> str:
    check_path(request, "tag")
    return _checked("tag", tag)


Tag = Annotated[str, Depends(_tag)]


@router.get("", response_model=schemas.Moderation)
def get_moderation(request: Request, site: AuthorizedSite) -> Response:
    """The site's blocked tags and aliases."""
    return json_response(site_policy(gateway_of(request).store, site).rules_to_json())


@router.put("/blocked/{tag:text}", status_code=204, responses=schemas.refusals(409))
def block_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Never suggest this tag. It is still learned, so the block can be undone."""
    _change(gateway_of(request), site, lambda policy: policy.block(tag))


@router.delete("/blocked/{tag:text}", status_code=204)
def unblock_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Suggest this tag again."""
    _change(gateway_of(request), site, lambda policy: policy.unblock(tag))


@router.put(
    "/aliases/{tag:text}",
    status_code=204,
    responses=schemas.refusals(409) | schemas.BODY_REFUSALS,
    openapi_extra=schemas.request_body(schemas.Alias),
)
async def alias_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Suggest the target wherever this tag would be suggested. Chains of aliases are refused."""
    body = await read_object(request)
    UnknownFields(request, schemas.Alias.model_fields).check(body)
    target = _checked("target", str(given) if type(given := body.get("target")) is int else given)
    await asyncio.to_thread(_change, gateway_of(request), site, lambda policy: policy.alias(tag, target))


@router.delete("/aliases/{tag:text}", status_code=204)
def unalias_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Let this tag stand for itself again."""
    _change(gateway_of(request), site, lambda policy: policy.unalias(tag))


def _checked(field: str, tag: object) -> str:
    with blaming(field):
        return check_tag(tag)


def _change(gateway: Gateway, site: str, change: Callable[[Policy], Policy]) -> None:
    def change_or_conflict(policy: Policy) -> Policy:
        with blaming("tag", 409):
            return change(policy)

    if site not in gateway.store.sites():
        raise Problem(404, f"there is no site {site} yet", "site")
    change_policy(gateway.store, site, change_or_conflict)
    gateway.refresh(site)

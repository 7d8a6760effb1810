"""Blocking tags and making aliases."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request, Response

from tagstream.decision.policy import Policy
from tagstream.errors import InvalidInput
from tagstream.events import MAX_TAG_LENGTH
from tagstream_services import documents
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import OwnSite
from tagstream_services.gateway.bodies import check_path, json_response, read_model
from tagstream_services.gateway.problems import Problem, blaming
from tagstream_services.gateway.state import Gateway, gateway_of
from tagstream_services.moderation import moderation_to_json

router = APIRouter(prefix="/v1/sites/{site}/moderation", tags=["moderation"], responses=schemas.SITE_REFUSALS)


async def _tag(request: Request, tag: Annotated[str, Path(min_length=1, max_length=MAX_TAG_LENGTH)]) -> str:
    check_path(request, "tag")
    return _checked("tag", tag)


Tag = Annotated[str, Depends(_tag)]


@router.get("", response_model=schemas.Moderation)
def get_moderation(request: Request, site: OwnSite) -> Response:
    """The site's blocked tags and aliases."""
    return json_response(moderation_to_json(documents.policy(gateway_of(request).store, site)))


@router.put("/blocked/{tag:text}", status_code=204, responses=schemas.refusals(409))
def block_tag(request: Request, site: OwnSite, tag: Tag) -> None:
    """Never suggest this tag. It is still learned, so the block can be undone."""
    _change(gateway_of(request), site, lambda policy: policy.block(tag))


@router.delete("/blocked/{tag:text}", status_code=204)
def unblock_tag(request: Request, site: OwnSite, tag: Tag) -> None:
    """Suggest this tag again."""
    _change(gateway_of(request), site, lambda policy: policy.unblock(tag))


@router.put(
    "/aliases/{tag:text}",
    status_code=204,
    responses=schemas.refusals(409) | schemas.BODY_REFUSALS,
    openapi_extra=schemas.takes(schemas.Alias),
)
async def alias_tag(request: Request, site: OwnSite, tag: Tag) -> None:
    """Suggest the target wherever this tag would be suggested. Chains of aliases are refused."""
    target = _checked("target", (await read_model(request, schemas.Alias)).target)
    await asyncio.to_thread(_change, gateway_of(request), site, lambda policy: policy.alias(tag, target))


@router.delete("/aliases/{tag:text}", status_code=204)
def unalias_tag(request: Request, site: OwnSite, tag: Tag) -> None:
    """Let this tag stand for itself again."""
    _change(gateway_of(request), site, lambda policy: policy.unalias(tag))


def _checked(field: str, tag: str) -> str:
    with blaming(field):
        Policy().block(tag)  # with no other rules, only the tag itself can be at fault
    return tag


def _change(gateway: Gateway, site: str, change: Callable[[Policy], Policy]) -> None:
    def change_or_conflict(policy: Policy) -> Policy:
        try:
            return change(policy)
        except InvalidInput as error:
            raise Problem(409, str(error), "tag") from None

    if site not in gateway.store.sites():
        raise Problem(404, f"there is no site {site} yet", "site")
    documents.change_policy(gateway.store, site, change_or_conflict)
    gateway.follower.refresh(site)

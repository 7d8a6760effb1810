"""Changing a site's vocabulary and its tag rules."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Request, Response
from pydantic import BaseModel, Field

from tagstream.decision.policy import MAX_DESCRIPTION_LENGTH, Policy, check_tag
from tagstream.events import MAX_CATEGORY_LENGTH, MAX_TAG_LENGTH
from tagstream.tag_fields import MAX_TAGS
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import AuthorizedSite
from tagstream_services.gateway.protocol import Problem, blaming, check_path, json_response
from tagstream_services.gateway.shaped_bodies import read_shape
from tagstream_services.gateway.state import Gateway, gateway_of
from tagstream_services.sites.policy import change_policy, site_policy

router = APIRouter(prefix="/v1/sites/{site}/moderation", tags=["moderation"], responses=schemas.SITE_REFUSALS)


class Alias(BaseModel):
    target: schemas.Tag = Field(min_length=1, description="The tag to use instead. A number is read as it is typed.")


class Declaration(BaseModel):
    description: str = Field("", max_length=MAX_DESCRIPTION_LENGTH, description="What posts with the tag are about.")


class Group(BaseModel):
    tags: list[schemas.Tag] = Field(min_length=1)
    at_most: int = Field(1, ge=1, le=MAX_TAGS, strict=True)
    at_least: int = Field(0, ge=0, le=MAX_TAGS, strict=True)


class Restriction(BaseModel):
    categories: list[Annotated[str, Field(min_length=1, max_length=MAX_CATEGORY_LENGTH)]] = Field(min_length=1)


class MostTags(BaseModel):
    most_tags: int = Field(ge=1, le=MAX_TAGS, strict=True)


class Moderation(BaseModel):
    blocked: list[str]
    aliases: dict[str, str] = Field(description="From each alias to the tag at the end of its chain.")
    declared: dict[str, str] = Field({}, description="From each tag to its description.")
    groups: dict[str, Group] = Field({}, description="By name.")
    categories: dict[str, list[str]] = Field({}, description="From a tag to the only categories that allow it.")
    most_tags: int | None = Field(None, description="On one post.")


_NAME = Path(json_schema_extra={"minLength": 1, "maxLength": MAX_TAG_LENGTH})


async def _tag(request: Request, tag: Annotated[str, _NAME]) -> str:
    check_path(request, "tag")
    return _checked("tag", tag)


async def _group_name(request: Request, name: Annotated[str, _NAME]) -> str:
    check_path(request, "name")
    return _checked("name", name, "group's name")


Tag = Annotated[str, Depends(_tag)]
GroupName = Annotated[str, Depends(_group_name)]


def _taking(shape: type[BaseModel]) -> dict[str, Any]:
    """The arguments of a route that has a body."""
    responses = schemas.refusals(409) | schemas.BODY_REFUSALS
    return {"status_code": 204, "responses": responses, "openapi_extra": schemas.request_body(shape)}


@router.get("", response_model=Moderation)
def get_moderation(request: Request, site: AuthorizedSite) -> Response:
    """The site's blocked tags and aliases, and any declared tags and rules."""
    return json_response(site_policy(gateway_of(request).store, site).rules_to_json())


@router.put("/blocked/{tag:text}", status_code=204, responses=schemas.refusals(409))
async def block_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Never suggest this tag. It is still learned, so the block can be undone."""
    await _change(request, site, lambda policy: policy.block(tag))


@router.delete("/blocked/{tag:text}", status_code=204)
async def unblock_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Suggest this tag again."""
    await _change(request, site, lambda policy: policy.unblock(tag))


@router.put("/aliases/{tag:text}", **_taking(Alias))
async def alias_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Rename this tag, or merge it into another. Its posts count for the target."""
    target = _checked("target", (await read_shape(request, Alias)).target)
    await _change(request, site, lambda policy: policy.alias(tag, target))


@router.delete("/aliases/{tag:text}", status_code=204)
async def unalias_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Undo a rename or a merge."""
    await _change(request, site, lambda policy: policy.unalias(tag))


@router.put("/declared/{tag:text}", **_taking(Declaration))
async def declare_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Suggest this tag from its name and description, even if no post has it."""
    declaration = await read_shape(request, Declaration)
    await _change(request, site, lambda policy: policy.declare(tag, declaration.description))


@router.delete("/declared/{tag:text}", status_code=204)
async def undeclare_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Forget the declaration. Posts that have the tag keep it."""
    await _change(request, site, lambda policy: policy.undeclare(tag))


@router.put("/groups/{name:text}", **_taking(Group))
async def group_tags(request: Request, site: AuthorizedSite, name: GroupName) -> None:
    """Limit how many of these tags a post has."""
    group = await read_shape(request, Group)
    tags = [_checked("tags", tag) for tag in group.tags]
    await _change(request, site, lambda policy: policy.group(name, tags, group.at_most, group.at_least), "tags")


@router.delete("/groups/{name:text}", status_code=204)
async def ungroup_tags(request: Request, site: AuthorizedSite, name: GroupName) -> None:
    """Remove a group. Its tags stay."""
    await _change(request, site, lambda policy: policy.ungroup(name))


@router.put("/categories/{tag:text}", **_taking(Restriction))
async def restrict_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Allow this tag only on posts in these categories."""
    restriction = await read_shape(request, Restriction)
    categories = [_checked("categories", name, "category") for name in restriction.categories]
    await _change(request, site, lambda policy: policy.restrict(tag, categories))


@router.delete("/categories/{tag:text}", status_code=204)
async def unrestrict_tag(request: Request, site: AuthorizedSite, tag: Tag) -> None:
    """Allow this tag everywhere."""
    await _change(request, site, lambda policy: policy.restrict(tag, ()))


@router.put("/most-tags", **_taking(MostTags))
async def limit_tags(request: Request, site: AuthorizedSite) -> None:
    """Limit how many tags a post has."""
    most_tags = (await read_shape(request, MostTags)).most_tags
    await _change(request, site, lambda policy: replace(policy, most_tags=most_tags))


@router.delete("/most-tags", status_code=204)
async def unlimit_tags(request: Request, site: AuthorizedSite) -> None:
    """Remove that limit."""
    await _change(request, site, lambda policy: replace(policy, most_tags=None))


def _checked(field: str, name: object, kind: str = "tag") -> str:
    with blaming(field):
        return check_tag(name, kind)


async def _change(request: Request, site: str, change: Callable[[Policy], Policy], field: str = "tag") -> None:
    """A conflict with the site's other rules is blamed on `field`."""

    def change_or_conflict(policy: Policy) -> Policy:
        with blaming(field, 409):
            return change(policy)

    def store_and_apply(gateway: Gateway) -> None:
        if not gateway.store.has_site(site):
            raise Problem(404, f"there is no site {site} yet", "site")
        change_policy(gateway.store, site, change_or_conflict)
        gateway.refresh(site)

    await asyncio.to_thread(store_and_apply, gateway_of(request))

"""Who may call a route, and how often.

A route under `/v1/sites/{site}` that takes `site: OwnSite` needs that site's secret key, once there are any keys.
"""

import asyncio
import re
from typing import Annotated

from fastapi import Depends, Path, Request

from tagstream.events import SITE_PATTERN, check_site
from tagstream_services.gateway.following import POLL_SECONDS, Follower
from tagstream_services.gateway.problems import Problem, blaming
from tagstream_services.gateway.state import gateway_of
from tagstream_services.keys import Key, digest, looks_like_key

_LOOPBACK = r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]{1,5})?"
is_loopback_host = re.compile(_LOOPBACK, re.IGNORECASE).fullmatch
is_loopback_origin = re.compile(f"https?://{_LOOPBACK}").fullmatch

SiteName = Annotated[str, Path(json_schema_extra={"pattern": f"^{SITE_PATTERN}$"}, examples=["default"])]


async def admit(request: Request, site: str, *, publishable: bool = False) -> None:
    """Raise a `Problem` unless the caller may use the site. With `publishable`, other sites' pages may call too."""
    gateway, origin = gateway_of(request), request.headers.get("origin")
    with blaming("site"):
        check_site(site)
    if publishable:
        share_with_origin(request, site)
    key = await _key(request, gateway.follower, site) if gateway.follower.keys_required else None
    caller, rate = (key and key.id, ""), gateway.settings.key_rate
    if key is None and origin and not publishable and origin.partition("://")[2] != request.headers.get("host"):
        raise Problem(403, "a page from another origin can only call suggest", "Origin")
    if key and key.kind == "publishable":
        if not publishable:
            raise Problem(403, "a publishable key can only call suggest", "Authorization")
        if origin not in key.origins:
            raise Problem(403, "this publishable key works only from the origins listed for it", "Origin")
        caller, rate = (key.id, request.client.host if request.client else ""), gateway.settings.visitor_rate
    if gateway.requests.count(caller) > rate:
        raise Problem(429, f"the limit is {rate} requests a second")


def share_with_origin(request: Request, site: str) -> bool:
    """Let the calling page read the answer, even a refusal, if the site lists its origin."""
    follower, origin = gateway_of(request).follower, request.headers.get("origin")
    if not origin:
        return False
    if follower.keys_required and not any(origin in key.origins for key in follower.keys.get(site, {}).values()):
        return False
    request.state.shared_with = origin  # without keys, `Front` has let only this machine's pages through
    return True


async def _key(request: Request, follower: Follower, site: str) -> Key:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Problem(401, "send a key as 'Authorization: Bearer KEY'", "Authorization")
    hashed = digest(token := token.strip())
    if hashed not in follower.keys.get(site, ()) and looks_like_key(token):
        await asyncio.sleep(2 * POLL_SECONDS)  # it may have been made a moment ago
    if key := follower.keys.get(site, {}).get(hashed):
        return key
    raise Problem(401, "this is not one of the site's keys", "Authorization")


async def _own_site(request: Request, site: SiteName) -> str:
    await admit(request, site)
    return site


OwnSite = Annotated[str, Depends(_own_site)]

"""Who may call a route, and how often.

A route that takes `site: AuthorizedSite` needs that site's secret key, once there are any keys. For `PublicSite`, a
publishable key will do.
"""

import asyncio
import re
from typing import Annotated

from fastapi import Depends, Path, Request, Response

from tagstream.errors import InvalidSetting
from tagstream.events import SITE_PATTERN, check_site
from tagstream_services.gateway.protocol import Problem, header, site_in_trouble
from tagstream_services.gateway.state import POLL_SECONDS, Gateway, gateway_of
from tagstream_services.sites.keys import Key, digest, looks_like_key

_LOOPBACK = r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]{1,5})?"
is_loopback_host = re.compile(_LOOPBACK, re.IGNORECASE).fullmatch
is_loopback_origin = re.compile(f"https?://{_LOOPBACK}").fullmatch
_PREFLIGHT = {"Access-Control-Allow-Headers": "Authorization, Content-Type", "Access-Control-Max-Age": "7200"}

SiteName = Annotated[str, Path(json_schema_extra={"pattern": f"^{SITE_PATTERN}$"}, examples=["default"])]


async def authorize(request: Request, site: str, *, publishable: bool = False) -> None:
    """Raise a `Problem` unless the caller may use the site. With `publishable`, other sites' pages may call too."""
    gateway, origin = gateway_of(request), header(request.scope, b"origin")
    try:
        check_site(site)
    except InvalidSetting as error:
        raise Problem(422, str(error), "site") from None
    if publishable and origin:
        allow_origin(request, site)
    key = await _key(request, gateway, site) if gateway.keys_required else None
    caller, rate = (key and key.id, ""), gateway.settings.key_rate
    if key is None and origin and not publishable and origin.partition("://")[2] != header(request.scope, b"host"):
        raise Problem(403, "a page from another origin can only call suggest and look up tags", "Origin")
    if key and key.kind == "publishable":
        if not publishable:
            raise Problem(403, "a publishable key can only call suggest and look up tags", "Authorization")
        if origin not in key.origins:
            raise Problem(403, "this publishable key works only from the origins listed for it", "Origin")
        request.state.is_visitor = True
        caller, rate = (key.id, request.client.host if request.client else ""), gateway.settings.visitor_rate
    if gateway.requests.count(caller) > rate:
        raise Problem(429, f"the limit is {rate} requests a second")


def allow_origin(request: Request, site: str) -> bool:
    """Let the calling page read the answer, even a refusal, if the site lists its origin."""
    gateway, origin = gateway_of(request), header(request.scope, b"origin")
    if not origin:
        return False
    if gateway.keys_required and not any(origin in key.origins for key in gateway.keys.get(site, {}).values()):
        return False
    request.state.allowed_origin = origin  # without keys, the middleware has let only this machine's pages through
    return True


def preflight_response(request: Request, site: str, method: str) -> Response:
    """For a route that takes a publishable key."""
    if "origin" in request.headers and not allow_origin(request, site):
        raise Problem(403, "none of the site's publishable keys lists this origin", "Origin")
    return Response(status_code=204, headers={"Access-Control-Allow-Methods": method} | _PREFLIGHT)


def bearer_token(request: Request) -> str | None:
    scheme, _, token = (header(request.scope, b"authorization") or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def _key(request: Request, gateway: Gateway, site: str) -> Key:
    if (token := bearer_token(request)) is None:
        raise Problem(401, "send a key as 'Authorization: Bearer KEY'", "Authorization")
    hashed = digest(token)
    if hashed not in gateway.keys.get(site, ()) and looks_like_key(token):
        await asyncio.sleep(2 * POLL_SECONDS)  # it may have been made a moment ago
    if key := gateway.keys.get(site, {}).get(hashed):
        return key
    if site in gateway.damaged_keys:  # the key may be right, and a caller drops a post that gets 401
        raise site_in_trouble()
    raise Problem(401, "this is not one of the site's keys", "Authorization")


async def _authorized_site(request: Request, site: SiteName) -> str:
    await authorize(request, site)
    return site


async def _public_site(request: Request, site: SiteName) -> str:
    await authorize(request, site, publishable=True)
    return site


AuthorizedSite = Annotated[str, Depends(_authorized_site)]
PublicSite = Annotated[str, Depends(_public_site)]

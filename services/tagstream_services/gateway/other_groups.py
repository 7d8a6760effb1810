"""Refusing requests for a site that is not this gateway's group's, and changes to one that is moving."""

import re

from starlette.types import Scope

from tagstream.errors import InvalidSetting, Unavailable
from tagstream.events import SITE_PATTERN
from tagstream_services.gateway.nginx import SITE_PATHS
from tagstream_services.gateway.protocol import Problem
from tagstream_services.runtime.kafka.site_groups import Membership

_site_and_route = re.compile(f"{SITE_PATHS}({SITE_PATTERN})(/.*)?", re.DOTALL).fullmatch
_READS = "/suggest", "/similar", "/audit"  # routes whose POST changes nothing


def refuse_other_groups(membership: Membership, scope: Scope) -> Problem | None:
    """A listed site gets 503, so that its server keeps the post until the proxy and the groups agree again.

    Ask this before the key is checked: only the site's own group has its keys, and a caller drops a post that gets 401.
    """
    if not (found := _site_and_route(scope["path"])):
        return None
    site, route = found.groups()
    try:
        membership.check(site, writing=scope["method"] not in ("GET", "HEAD", "OPTIONS") and route not in _READS)
    except (InvalidSetting, Unavailable) as error:
        return Problem(503 if site in membership.file.current().sites else 404, str(error), "site")
    return None

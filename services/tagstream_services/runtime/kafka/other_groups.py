"""What a service does with the records of a site that is not its group's. It never handles them."""

import math
from typing import NamedTuple

from tagstream.errors import InvalidSetting
from tagstream.events import now_ms
from tagstream_services.runtime.kafka.site_groups import Membership

# A new site's first post may pass a gateway before the services' machines have the file that lists it.
UNLISTED_WAIT_MS = 10 * 60 * 1000


class Refusal(NamedTuple):
    error: InvalidSetting
    held_after_ms: float  # later records are held, as the site may yet become this group's. Others are dead letters.


def refusal_of(membership: Membership | None, site: str) -> Refusal | None:
    """None if the site's records are to be handled."""
    if membership is None:
        return None
    groups = membership.file.current()  # before the check, so that the end of a move cannot come between the two
    try:
        membership.check(site)
    except InvalidSetting as error:
        error.site = site
        if site not in groups.sites:
            return Refusal(error, now_ms() - UNLISTED_WAIT_MS)
        names = {group.name for group in (groups.sites[site], groups.moving.get(site)) if group}
        return Refusal(error, -math.inf if membership.group.name in names else math.inf)
    return None

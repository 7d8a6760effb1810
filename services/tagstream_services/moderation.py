"""A site's blocked tags and aliases, as the command line and the gateway show them."""

from typing import Any

from tagstream.decision.policy import Policy


def moderation_to_json(policy: Policy) -> dict[str, Any]:
    return {"blocked": sorted(policy.blocked.values()), "aliases": dict(sorted(policy.aliases.items()))}

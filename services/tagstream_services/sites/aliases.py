"""Judging results by the names that their tags have now, after renames and merges."""

from collections.abc import Sequence

from tagstream.decision.policy import Policy
from tagstream.messages_pb2 import Result
from tagstream.stores.base import Store
from tagstream_services.sites.policy import POLICY, site_policy


def resolve_aliases(store: Store, site: str, results: Sequence[Result]) -> Sequence[Result]:
    """The results with each alias replaced by its target. Of two suggestions that become one, the first stays.

    A post keeps its old tags when they are renamed, so a suggestion of the new name would otherwise count as wrong.
    """
    if not (results and store.document(site, POLICY)):  # one read, where the policy takes three
        return results
    policy = site_policy(store, site)
    return [_resolved(result, policy) for result in results] if policy.aliases else results


def _resolved(result: Result, policy: Policy) -> Result:
    tags = result.event.tags.names[:]
    if not any(map(policy.target, [*tags, *(suggestion.tag for suggestion in result.suggestions)])):
        return result
    (resolved := Result()).CopyFrom(result)
    if tags:
        resolved.event.tags.names[:] = [policy.resolved(tag) for tag in tags]
    del resolved.suggestions[:]
    seen = set()
    for suggestion in result.suggestions:
        if (key := policy.resolved_key(suggestion.tag)) not in seen:
            seen.add(key)
            resolved.suggestions.append(suggestion)
            resolved.suggestions[-1].tag = policy.resolved(suggestion.tag)
    return resolved

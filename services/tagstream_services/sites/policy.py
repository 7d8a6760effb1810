"""A site's stored policy: its miss cost and tag rules."""

from collections.abc import Callable
from functools import lru_cache

from tagstream.decision.policy import Policy, parse_miss_cost
from tagstream.errors import DamagedState, InvalidSetting
from tagstream.stores.base import DOCUMENTS, Store, Transaction

POLICY = "policy"
MAX_POLICY_BYTES = 4_000_000  # so that its copy fits in one Kafka record


def site_policy(store: Store, site: str) -> Policy:
    return _parse_policy(site, store.document(site, POLICY))


def change_policy(store: Store, site: str, change: Callable[[Policy], Policy]) -> bool:
    """Says whether the policy now differs."""

    def apply(transaction: Transaction) -> bool:
        new = change(old := _parse_policy(site, transaction.get(site, DOCUMENTS, POLICY)))
        if len(content := new.to_bytes()) > MAX_POLICY_BYTES and len(content) > len(old.to_bytes()):
            raise InvalidSetting(f"a site's blocked tags and aliases can take at most {MAX_POLICY_BYTES:,} bytes")
        transaction.put(site, DOCUMENTS, POLICY, content)
        return new != old

    return store.transact(apply)


@lru_cache(256)
def _parse_policy(site: str, stored: bytes | None) -> Policy:
    try:
        policy = Policy.from_bytes(stored)
        return Policy(parse_miss_cost(policy.miss_cost), {**policy.blocked}, {**policy.aliases})
    except (ValueError, TypeError, InvalidSetting):
        raise DamagedState(f"the stored miss cost and tag rules of site {site} are damaged") from None

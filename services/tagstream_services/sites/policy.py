"""A site's stored policy: its miss cost and tag rules."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import lru_cache
from weakref import WeakValueDictionary

from tagstream.decision.policy import Policy, parse_miss_cost
from tagstream.errors import DamagedState, InvalidSetting
from tagstream.ledger import ModelId
from tagstream.stores.base import DOCUMENTS, Store, Transaction
from tagstream.tags import stored_tag_key
from tagstream.text.settings import parse_text_settings
from tagstream_services.sites.models import TEXT, serving_model

POLICY = "policy"
MAX_POLICY_BYTES = 4_000_000  # so that its copy fits in one Kafka record

_in_use = WeakValueDictionary[tuple[str, bytes | None, str | None], Policy]()


def site_policy(store: Store, site: str) -> Policy:
    """Its rules follow the letter case of the serving model's language."""
    return _parse_policy(site, store.document(site, POLICY), _language(store, site))


def change_policy(store: Store, site: str, change: Callable[[Policy], Policy]) -> bool:
    """Says whether the policy now differs."""

    def apply(transaction: Transaction) -> bool:
        new = change(old := _parse_policy(site, transaction.get(site, DOCUMENTS, POLICY), _language(store, site)))
        if len(content := new.to_bytes()) > MAX_POLICY_BYTES and len(content) > len(old.to_bytes()):
            raise InvalidSetting(f"a site's tag rules and declared tags can take at most {MAX_POLICY_BYTES:,} bytes")
        transaction.put(site, DOCUMENTS, POLICY, content)
        return new != old

    return store.transact(apply)


def unknown_tags(store: Store, model: ModelId, policy: Policy, tags: Collection[str]) -> set[str]:
    """Those that no post has, and that the site has not named itself."""
    keys = {tag: stored_tag_key(tag, policy.language) for tag in tags}
    used = store.used_tags(model, list(keys.values())) if keys else set()
    named = set(map(policy.key, [*policy.declared, *policy.targets.values()]))
    return {tag for tag, key in keys.items() if key not in used and policy.key(tag) not in named}


def _language(store: Store, site: str) -> str | None:
    """None if the site has no usable text settings. Their damage is reported by those who need them."""
    try:
        stored = store.document(serving_model(store, site), TEXT)
        return parse_text_settings(stored).language if stored else None
    except DamagedState:
        return None


@lru_cache(8)  # for callers that keep no policy themselves
def _parse_policy(site: str, stored: bytes | None, language: str | None) -> Policy:
    """The same object for as long as a step holds it, so that an evicted site's is freed."""
    return _in_use.get(key := (site, stored, language)) or _in_use.setdefault(key, _new_policy(*key))


def _new_policy(site: str, stored: bytes | None, language: str | None) -> Policy:
    try:
        policy = Policy.from_bytes(stored)
        policy = replace(policy, miss_cost=parse_miss_cost(policy.miss_cost))
        return policy.in_language(language) if language else policy
    except (ValueError, TypeError, InvalidSetting):
        raise DamagedState(f"the stored miss cost and tag rules of site {site} are damaged") from None

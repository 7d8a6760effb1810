"""A model's text settings, and a site's policy: its miss cost and tag rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from tagstream.decision.policy import Policy, parse_miss_cost
from tagstream.errors import DamagedState, InvalidSetting
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.base import DOCUMENTS, Store, Transaction
from tagstream.text.analyzer import shared_analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS, parse_text_settings
from tagstream_services.sites.models import serving_model

TEXT, POLICY = "text", "policy"


def configure_site(store: Store, site: str, text: TextSettings, miss_cost: str | float | None = None) -> None:
    """Change the settings that are given. A site that has learned posts can only confirm its text settings."""
    cost = None if miss_cost is None else parse_miss_cost(miss_cost)

    def change(transaction: Transaction) -> None:
        model = serving_model(store, site)
        stored = transaction.get(model, DOCUMENTS, TEXT)
        current = parse_text_settings(stored) if stored else DEFAULT_TEXT_SETTINGS
        for field, value in text.ListFields():
            if stored and (old := getattr(current, field.name)) != value and store.size(model).posts:
                raise InvalidSetting(
                    f"site {site} has learned its posts with {field.name.replace('_', ' ')} {old}, not {value}:"
                    " leave that setting out, or use another site or state, or change it with `tagstream rebuild`"
                )
        put_text_settings(transaction, model, merged(current, text))

    store.transact(change)
    if cost is not None:
        change_policy(store, site, lambda policy: replace(policy, miss_cost=cost))


def text_settings(store: Store, model: ModelId) -> TextSettings | None:
    stored = store.document(model, TEXT)
    return None if stored is None else parse_text_settings(stored)


def put_text_settings(transaction: Transaction, model: ModelId, settings: TextSettings) -> None:
    """Raises `InvalidSetting` if this process cannot analyse text with them."""
    shared_analyzer(content := settings.SerializeToString())
    transaction.put(model, DOCUMENTS, TEXT, content)


def ensure_text_settings(store: Store, model: ModelId, defaults: TextSettings) -> TextSettings:
    """The model's settings, which become `defaults` if it has none."""
    table = model, DOCUMENTS
    while (settings := text_settings(store, model)) is None:
        store.write(expected={table: {TEXT: None}}, records={table: {TEXT: defaults.SerializeToString()}})
    return settings


def merged(settings: TextSettings, changes: TextSettings) -> TextSettings:
    """A copy of `settings` with the fields that `changes` fills in."""
    return TextSettings.FromString(settings.SerializeToString() + changes.SerializeToString())


def site_policy(store: Store, site: str) -> Policy:
    return _parse_policy(site, store.document(site, POLICY))


def change_policy(store: Store, site: str, change: Callable[[Policy], Policy]) -> bool:
    """Says whether the policy now differs."""

    def apply(transaction: Transaction) -> bool:
        new = change(old := _parse_policy(site, transaction.get(site, DOCUMENTS, POLICY)))
        transaction.put(site, DOCUMENTS, POLICY, new.to_bytes())
        return new != old

    return store.transact(apply)


@lru_cache(256)
def _parse_policy(site: str, stored: bytes | None) -> Policy:
    try:
        policy = Policy.from_bytes(stored)
        return Policy(parse_miss_cost(policy.miss_cost), {**policy.blocked}, {**policy.aliases})
    except (ValueError, TypeError, InvalidSetting):
        raise DamagedState(f"the stored miss cost and tag rules of site {site} are damaged") from None

"""A model's stored text settings, and configuring a site."""

import secrets
from dataclasses import replace

from tagstream.decision.policy import parse_miss_cost
from tagstream.errors import InvalidSetting
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.base import DOCUMENTS, Store, Transaction
from tagstream.text.encoder import pin_encoder
from tagstream.text.encoder.files import full_name
from tagstream.text.posts import shared_analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS, NO_ENCODER, parse_text_settings, shown_settings
from tagstream_services.sites.models import MODELS, TEXT, SiteModels, parse_models
from tagstream_services.sites.policy import change_policy

# A change of the text settings stores this before it checks that the model has no posts, and a write of posts removes
# it. Each is written only if this document is as it was read, so one of the two always notices the other.
_CHANGING = "changing text"


def configure_site(store: Store, site: str, text: TextSettings, miss_cost: str | float | None = None) -> None:
    """Change the settings that are given. A site with posts or a standby can only confirm its text settings."""
    cost = None if miss_cost is None else parse_miss_cost(miss_cost)

    def change(transaction: Transaction) -> bool:
        """False if it has to start over."""
        model, standby = parse_models(site, transaction.get(site, DOCUMENTS, MODELS))
        stored = transaction.get(model, DOCUMENTS, TEXT)
        current = parse_text_settings(stored) if stored else DEFAULT_TEXT_SETTINGS
        # A site with posts keeps its encoder's version, even if the name now means a newer one.
        wanted = merged(current, text, pin=not (stored and text.encoder and store.size(model).posts))
        if stored and wanted == current:
            shared_analyzer(stored)  # raises if this process cannot use them
            return True
        if stored:
            _check_changeable(store, SiteModels(model, standby), current, wanted)
            store.write(records={(model, DOCUMENTS): {_CHANGING: (mark := secrets.token_bytes(8))}})
            if transaction.get(model, DOCUMENTS, _CHANGING) != mark or store.size(model).posts:
                return False
            transaction.put(model, DOCUMENTS, _CHANGING, None)
        put_text_settings(transaction, model, wanted)
        return True

    while not store.transact(change):
        pass
    if cost is not None:
        change_policy(store, site, lambda policy: replace(policy, miss_cost=cost))


def _check_changeable(store: Store, models: SiteModels, old: TextSettings, new: TextSettings) -> None:
    site, before, after = models.serving.site, shown_settings(old), shown_settings(new)
    name = next(name for name in before if before[name] != after[name])
    difference = f"{name.replace('_', ' ')} {before[name]}, not {after[name]}"
    if store.size(models.serving).posts:
        raise InvalidSetting(
            f"site {site} has learned its posts with {difference}:"
            " leave that setting out, or use another site or state, or change it with `tagstream rebuild`"
        )
    if models.standby:  # a message names the settings of only one of its two models
        raise InvalidSetting(
            f"site {site} keeps {difference}, while it has a standby model: `tagstream rebuild drop` removes it"
        )


def hold_text_settings(transaction: Transaction, model: ModelId, *, adds_posts: bool = False) -> TextSettings | None:
    """The model's settings. The transaction is written only while they hold, and the posts that it adds fix them."""
    transaction.load(model, DOCUMENTS, [TEXT, _CHANGING])
    if adds_posts and transaction.get(model, DOCUMENTS, _CHANGING):
        transaction.put(model, DOCUMENTS, _CHANGING, None)
    stored = transaction.get(model, DOCUMENTS, TEXT)
    return None if stored is None else parse_text_settings(stored)


def text_settings(store: Store, model: ModelId) -> TextSettings | None:
    stored = store.document(model, TEXT)
    return None if stored is None else parse_text_settings(stored)


def put_text_settings(transaction: Transaction, model: ModelId, settings: TextSettings) -> None:
    """Raises `InvalidSetting` if this process cannot analyse text with them."""
    shared_analyzer(content := _pinned(settings).SerializeToString())
    transaction.put(model, DOCUMENTS, TEXT, content)


def ensure_text_settings(store: Store, model: ModelId, defaults: TextSettings) -> TextSettings:
    """The model's settings, which become `defaults` if it has none."""
    table = model, DOCUMENTS
    while (settings := text_settings(store, model)) is None:
        store.write(expected={table: {TEXT: None}}, records={table: {TEXT: _pinned(defaults).SerializeToString()}})
    return settings


def merged(settings: TextSettings, changes: TextSettings, *, pin: bool = True) -> TextSettings:
    """A copy of `settings` with the fields that `changes` fills in. The encoder `none` removes the encoder.

    An encoder that `changes` names without a version gets the one that its name means now, which may download it or
    raise `InvalidSetting`. Without `pin` nothing is looked up: the same encoder keeps its version, another has none.
    """
    result = TextSettings.FromString(settings.SerializeToString() + changes.SerializeToString())
    if changes.encoder == NO_ENCODER:
        result.encoder = result.encoder_version = ""
    elif changes.encoder and not changes.encoder_version:
        result.encoder = full_name(changes.encoder)
        if pin or result.encoder != settings.encoder:
            result.encoder_version = ""
    return _pinned(result) if pin else result


def _pinned(settings: TextSettings) -> TextSettings:
    """No encoder is stored without its version."""
    if not settings.encoder or settings.encoder_version:
        return settings
    name, version = pin_encoder(settings.encoder)
    return merged(settings, TextSettings(encoder=name, encoder_version=version))

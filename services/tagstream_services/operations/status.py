"""A site's state in a few figures, what is wrong with it, and repairing that."""

from typing import Any

from tagstream.errors import DamagedState
from tagstream.ledger import ModelId
from tagstream.stores.base import Store, attributed_to
from tagstream.text.settings import CHOICES, DEFAULT_TEXT_SETTINGS
from tagstream_services.sites.keys import read_keys
from tagstream_services.sites.models import site_models
from tagstream_services.sites.settings import site_policy, text_settings
from tagstream_services.sites.webhooks import site_webhook
from tagstream_services.sites.weights import StoredWeights, read_weights, write_weights


def site_status(store: Store, site: str) -> dict[str, Any]:
    """The fingerprint reads all of the site's sums. Damage raises `DamagedState` if it hides a figure."""
    model, standby = site_models(store, site)
    size, settings = store.size(model), text_settings(store, model) or DEFAULT_TEXT_SETTINGS
    status = {"site": site, "posts": size.posts, "tags": size.tags, "fingerprint": store.fingerprint(model)}
    status |= {name: getattr(settings, name) for name in CHOICES} | {"miss_cost": site_policy(store, site).miss_cost}
    if standby:
        status["standby"] = describe_model(store, standby)
    if damage := site_damage(store, site):
        status["damage"] = damage
    return status


def site_damage(store: Store, site: str) -> str | None:
    """Why the site's settings, keys, webhook or weights cannot be used, if so. Cheap: it does not read the ledger."""
    try:
        with attributed_to(site):
            model = site_models(store, site).serving
            for read in site_policy, read_keys, site_webhook:
                read(store, site)
            text_settings(store, model)
            read_weights(store, model).classifier(site)
    except DamagedState as error:
        return str(error)
    return None


def discard_unusable_weights(store: Store, site: str) -> bool:
    """A model without weights starts from the shipped ones. Says whether any were discarded."""
    stored = {model: read_weights(store, model) for model in site_models(store, site) if model}
    unusable = {model: weights for model, weights in stored.items() if not weights.is_usable()}
    for model, weights in unusable.items():
        write_weights(store, model, StoredWeights(), expected=weights)
    return bool(unusable)


def describe_model(store: Store, model: ModelId) -> str:
    settings = text_settings(store, model) or DEFAULT_TEXT_SETTINGS
    named = ", ".join(f"{name.replace('_', ' ')} {getattr(settings, name)}" for name in CHOICES)
    return f"{store.size(model).posts:,} posts ({named})"

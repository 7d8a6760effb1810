"""A site's state in a few figures."""

from typing import Any

from tagstream.stores.base import Store
from tagstream.text.settings import CHOICES, DEFAULT_TEXT_SETTINGS
from tagstream_services import documents
from tagstream_services.models import models


def site_status(store: Store, site: str) -> dict[str, Any]:
    """The fingerprint reads all of the site's sums."""
    model, standby = models(store, site)
    size, settings = store.size(model), documents.model_settings(store, model) or DEFAULT_TEXT_SETTINGS
    return {
        "site": site,
        "posts": size.posts,
        "tags": size.tags,
        "fingerprint": store.fingerprint(model),
        "language": settings.language,
        "tagger": settings.tagger,
        "word_classes": settings.word_classes,
        "miss_cost": documents.policy(store, site).miss_cost,
    } | ({"standby": describe_model(store, standby)} if standby else {})


def describe_model(store: Store, model: str) -> str:
    settings = documents.model_settings(store, model) or DEFAULT_TEXT_SETTINGS
    named = ", ".join(f"{name.replace('_', ' ')} {getattr(settings, name)}" for name in CHOICES)
    return f"{store.size(model).posts:,} posts ({named})"

"""A site's state in a few figures."""

from typing import Any

from tagstream.stores.base import Store
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services import documents


def site_status(store: Store, site: str) -> dict[str, Any]:
    """The fingerprint reads all of the site's sums."""
    size, settings = store.size(site), documents.text_settings(store, site) or DEFAULT_TEXT_SETTINGS
    return {
        "site": site,
        "posts": size.posts,
        "tags": size.tags,
        "fingerprint": store.fingerprint(site),
        "language": settings.language,
        "tagger": settings.tagger,
        "word_classes": settings.word_classes,
        "miss_cost": documents.policy(store, site).miss_cost,
    }

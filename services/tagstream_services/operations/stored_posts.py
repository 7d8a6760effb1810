"""Looking up a stored post, and the stored posts that are most like a text."""

from typing import Any

from tagstream.curation.similar import most_similar
from tagstream.ledger import has_terms
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import Store
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream.tag_fields import all_tags
from tagstream.text.posts import shared_analyzer
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.settings import text_settings

DEFAULT_SIMILAR, MAX_SIMILAR = 10, 100


def stored_post(store: Store, site: str, post_id: str) -> dict[str, Any] | None:
    entry = store.entries(serving_model(store, site), [post_id]).get(post_id)
    return post_to_json(entry) if entry and has_terms(entry) else None


def similar_posts(store: Store, site: str, text: str, body: str, limit: int) -> list[dict[str, Any]]:
    """Best first, each with its `score`. It reads the whole ledger, so that no process needs an index in memory."""
    model = serving_model(store, site)
    if (settings := text_settings(store, model)) is None:
        return []
    analyzed = shared_analyzer(settings.SerializeToString())([text], [body])
    ledger = (entry for page in LedgerFollower(store, model).pages() for entry in page.entries)
    scores = dict(most_similar(ledger, analyzed.terms[0], analyzed.body_terms[0], limit))
    entries = store.entries(model, list(scores))
    return [
        post_to_json(entries[post]) | {"score": score}
        for post, score in scores.items()
        if post in entries and has_terms(entries[post])  # it may have been deleted meanwhile
    ]


def post_to_json(entry: Entry) -> dict[str, Any]:
    """The fields of a post that was sent, but for its body, of which only terms are stored."""
    return {
        "id": entry.id,
        "text": entry.text,
        "url": entry.url,
        "author": entry.author,
        "category": entry.category,
        "tags": all_tags(entry),
        "machine_tags": entry.machine_tags.names[:],
        "rejected_tags": entry.rejected_tags.names[:],
    }

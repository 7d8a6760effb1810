"""Finding the posts that two models of a site do not hold alike, whatever their text settings."""

from struct import Struct

from tagstream.learning_cost import learned_terms
from tagstream.ledger import ModelId, is_learned
from tagstream.messages_pb2 import ORIGIN_LIVE, Entry
from tagstream.stores.base import Store
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream_services.sites.models import TEXT

# Hashes of the version with the tags, of the text, the terms and the arrival, and whether the change was live. Packed,
# since both ledgers are held at once.
_SUMMARY = Struct("=qIqq?")


def differing_posts(store: Store, first: ModelId, second: ModelId) -> set[str]:
    """Those that only one model has learned, or that they hold with another text, version or tags."""
    copies = [(LedgerFollower(store, model), dict[str, bytes | None]()) for model in (first, second)]
    same_settings = store.document(first, TEXT) == store.document(second, TEXT)

    def differing() -> set[str]:
        for ledger, posts in copies:
            for page in ledger.pages():
                if page.from_scratch:
                    posts.clear()
                posts.update((entry.id, _summary(entry)) for entry in page.entries)
        (_, one), (_, other) = copies
        return {post for post in one.keys() | other if _differ(one.get(post), other.get(post), same_settings)}

    # A live write between the readings of the two ledgers is a difference that the next reading does not find.
    found = differing()
    for _ in range(3):
        found = found and found & differing()
    return found


def _summary(entry: Entry) -> bytes | None:
    if not is_learned(entry):
        return None
    tags, arrival = entry.tags.names, entry.arrival
    terms = learned_terms(entry.terms, len(tags))  # format 1 kept them all
    hashes = hash((entry.version, *tags)), entry.text_hash, hash(terms), hash((arrival.time_ms, arrival.offset))
    return _SUMMARY.pack(*hashes, entry.origin == ORIGIN_LIVE)


def _differ(one: bytes | None, other: bytes | None, same_settings: bool) -> bool:
    if one is None or other is None:
        return one != other
    labels, texts, terms, arrivals, live = zip(_SUMMARY.unpack(one), _SUMMARY.unpack(other), strict=True)
    if labels[0] != labels[1]:
        return True
    if all(texts):
        return bool(texts[0] != texts[1])
    # An entry of format 1 has no hash of its text.
    if same_settings:
        return bool(terms[0] != terms[1])
    return any(live) and arrivals[0] != arrivals[1]  # one model has had a live event that the other has not

"""Taking a tag that only erased posts had out of the suggestions that are stored for other posts."""

from collections.abc import Callable, Collection
from functools import partial

import orjson

from tagstream.messages_pb2 import Delivery, Result
from tagstream.stores.base import Store, Transaction
from tagstream.tags import tag_key
from tagstream_services.publisher.outbox import FAILED, OUTBOX
from tagstream_services.sites.results import RESULTS

_Rewrite = Callable[[bytes], bytes]  # returns its argument if it has nothing to take out


def remove_suggestions(store: Store, site: str, tag_keys: Collection[str]) -> None:
    """Reads every result and delivery of the site."""

    def change(table: str, keys: list[str], rewrite: _Rewrite, transaction: Transaction) -> None:
        transaction.load(site, table, keys)
        for key in keys:
            if stored := transaction.get(site, table, key):
                transaction.put(site, table, key, rewrite(stored))

    for table, without in (RESULTS, _result_without), (OUTBOX, _delivery_without), (FAILED, _delivery_without):
        rewrite = partial(without, tag_keys)
        for page in store.pages(site, table):
            if keys := [key for key, stored in page.items() if rewrite(stored) != stored]:
                store.transact(partial(change, table, keys, rewrite))


def _result_without(tag_keys: Collection[str], stored: bytes) -> bytes:
    result = Result.FromString(stored)
    for suggestion in (unwanted := [one for one in result.suggestions if tag_key(one.tag) in tag_keys]):
        result.suggestions.remove(suggestion)
    return result.SerializeToString() if unwanted else stored


def _delivery_without(tag_keys: Collection[str], stored: bytes) -> bytes:
    delivery = Delivery.FromString(stored)
    body = orjson.loads(delivery.body)
    suggestions = body["data"].get("suggestions", [])
    if (kept := [one for one in suggestions if tag_key(one["tag"]) not in tag_keys]) == suggestions:
        return stored
    body["data"]["suggestions"] = kept
    delivery.body = orjson.dumps(body)
    return delivery.SerializeToString()

"""Backing a site up, and restoring it in either runtime."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import IO

from tagstream.decision.classifier import MetaClassifier
from tagstream.errors import InvalidInput, Unavailable
from tagstream.export_file import Header, read_export, write_export
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import Cursor, Store
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services import documents
from tagstream_services.control import rebuild
from tagstream_services.control.ledger_reader import LedgerReader
from tagstream_services.documents import POLICY, WEIGHTS
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.models import Models, models, serving

_AT_ONCE = 2000


def export_site(store: Store, site: str, file: IO[bytes]) -> None:
    """Write the serving model and the policy. Posts may be learned meanwhile."""
    model = serving(store, site)

    def pages() -> Iterator[list[Entry]]:
        yield from LedgerReader(store, model)
        if model not in models(store, site):
            raise Unavailable(f"the model of site {site} was dropped while it was being exported: try again")

    settings = documents.model_settings(store, model) or DEFAULT_TEXT_SETTINGS
    header = Header(site, _now_ms(), settings, documents.policy(store, site), store.read(model, WEIGHTS))
    write_export(file, header, pages())


def check_export(file: IO[bytes], name: str) -> Header:
    """Read the file to its end, and rewind it."""
    header, entries = read_export(file, name)
    deque(entries, maxlen=0)
    file.seek(0)
    return header


def weights_fit(header: Header) -> bool:
    """A release whose decider has another shape starts from its shipped weights instead."""
    try:
        MetaClassifier.from_bytes(header.weights)
    except InvalidInput:
        return False
    return True


def import_site(
    store: Store, site: str, file: IO[bytes], name: str, kafka: KafkaSettings | None = None, *, replace: bool = False
) -> None:
    """Load a file that has passed `check_export`.

    A site that is in use is restored as it is rebuilt: into a standby, which serves once it is whole.
    """
    header, entries = read_export(file, name)
    blank = models(store, site) == Models(site) and not store.changes(site, Cursor(), 1).entries
    if not replace and not (blank and store.read(site, POLICY) is None):
        raise InvalidInput(f"site {site} is not empty: pass --replace to import over it, or name another --site")
    if blank:
        documents.choose_text_settings(store, model := site, header.settings)
    else:
        model = rebuild.add_standby(store, site, header.settings)

    exported_ms = min(header.time_ms, _now_ms())
    while batch := list(islice(entries, _AT_ONCE)):
        for entry in batch:
            if not entry.HasField("arrival"):  # so that it does not overwrite what comes live meanwhile
                entry.arrival.time_ms = exported_ms
        store.learn({model: batch})
    while not store.swap(model, WEIGHTS, store.read(model, WEIGHTS), header.weights if weights_fit(header) else None):
        pass
    documents.change_policy(store, site, lambda _: header.policy)
    if not blank:
        rebuild.switch(store, site, force=True)
        rebuild.drop_standby(store, site, kafka)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000

"""Backing a site up, and restoring it in either runtime."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import IO

from tagstream.errors import InvalidSetting, Unavailable
from tagstream.events import now_ms
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import DOCUMENTS, Cursor, Store
from tagstream.stores.export_file import Header, read_export, write_export
from tagstream.stores.ledger_follower import PAGE, LedgerFollower
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.operations import rebuild
from tagstream_services.runtime.base import Runtime
from tagstream_services.sites.models import SiteModels, serving_model, site_models
from tagstream_services.sites.settings import POLICY, configure_site, site_policy, text_settings
from tagstream_services.sites.weights import StoredWeights, read_weights, write_weights


def export_site(store: Store, site: str, file: IO[bytes]) -> None:
    """Write the serving model and the policy. Posts may be learned meanwhile."""
    model = serving_model(store, site)

    def pages() -> Iterator[list[Entry]]:
        for number, page in enumerate(LedgerFollower(store, model).pages()):
            if number and page.from_scratch:
                raise Unavailable("the store was restarted or emptied while its ledger was being read: try again")
            yield page.entries
        if model not in site_models(store, site):
            raise Unavailable(f"the model of site {site} was dropped while it was being exported: try again")

    settings = text_settings(store, model) or DEFAULT_TEXT_SETTINGS
    header = Header(site, now_ms(), settings, site_policy(store, site), *read_weights(store, model))
    write_export(file, header, pages())


def check_export(file: IO[bytes], name: str) -> None:
    """Read the file to its end, and rewind it."""
    deque(read_export(file, name)[1], maxlen=0)
    file.seek(0)


def import_site(runtime: Runtime, site: str, file: IO[bytes], name: str, *, replace: bool = False) -> bool:
    """Load a file that has passed `check_export`. Says whether its weights fit this release, and so were kept.

    A site that is in use is restored as it is rebuilt: into a standby, which serves once it is whole.
    """
    store, model = runtime.store, ModelId(site)
    header, entries = read_export(file, name)
    blank = site_models(store, site) == SiteModels(model) and not store.changes(model, Cursor(), 0).remaining
    if not replace and not (blank and store.document(site, POLICY) is None):
        raise InvalidSetting(f"site {site} is not empty: pass --replace to import over it, or name another --site")
    if blank:
        configure_site(store, site, header.settings)
    else:
        model = rebuild.add_standby(store, site, header.settings)

    exported_ms = min(header.time_ms, now_ms())
    while batch := list(islice(entries, PAGE)):
        for entry in batch:
            if not entry.HasField("arrival"):  # so that it does not overwrite what comes live meanwhile
                entry.arrival.time_ms = exported_ms
        store.write(entries={model: batch})
    usable = (weights := StoredWeights(header.weights, header.feature_list)).is_usable()
    write_weights(store, model, weights if usable else StoredWeights())
    store.write(records={(site, DOCUMENTS): {POLICY: header.policy.to_bytes()}})
    if not blank:
        rebuild.switch(store, site, force=True)
        rebuild.drop_standby(runtime, site)
    return usable

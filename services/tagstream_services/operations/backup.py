"""Backing a site up, and restoring it in either runtime."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import IO

from tagstream.errors import InvalidSetting, Unavailable
from tagstream.events import now_ms
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import ORIGIN_LIVE, Entry, TextSettings
from tagstream.stores.base import Cursor, Store
from tagstream.stores.export_file import Header, read_export, write_export
from tagstream.stores.ledger_follower import PAGE, LedgerFollower
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS, NO_ENCODER
from tagstream_services.operations import rebuild
from tagstream_services.runtime.base import Runtime
from tagstream_services.sites.imports import IMPORT, UnfinishedImport, unfinished_import
from tagstream_services.sites.models import SiteModels, new_model, replace_models, serving_model, site_models
from tagstream_services.sites.policy import POLICY, site_policy
from tagstream_services.sites.reviews import export_reviews, import_reviews
from tagstream_services.sites.settings import configure_site, text_settings
from tagstream_services.sites.weights import StoredWeights, read_weights, write_weights


def export_site(store: Store, site: str, file: IO[bytes]) -> None:
    """Write the serving model, the policy and the reviews. Posts may be learned meanwhile."""
    model = serving_model(store, site)

    def pages() -> Iterator[list[Entry]]:
        for number, page in enumerate(LedgerFollower(store, model).pages()):
            if number and page.from_scratch:
                raise Unavailable("the store was restarted or emptied while its ledger was being read: try again")
            yield page.entries
        if model not in site_models(store, site):
            raise Unavailable(f"the model of site {site} was dropped while it was being exported: try again")

    settings = text_settings(store, model) or DEFAULT_TEXT_SETTINGS
    policy, weights = site_policy(store, site), read_weights(store, model)
    header = Header(site, now_ms(), settings, policy, *weights, export_reviews(store, site))
    write_export(file, header, pages())


def check_export(file: IO[bytes], name: str) -> None:
    """Read the file to its end, and rewind it."""
    deque(read_export(file, name)[1], maxlen=0)
    file.seek(0)


def import_site(runtime: Runtime, site: str, file: IO[bytes], name: str, *, replace: bool = False) -> bool:
    """Load a file that has passed `check_export`. Says whether its weights fit this release, and so were kept.

    A site is restored as it is rebuilt: into a standby, which learns live events too, and serves once it is whole.
    After an interruption, a call with the same export goes on with that standby.
    """
    store = runtime.store
    header, entries = read_export(file, name)
    started = _start_import(runtime, site, header, name, replace)
    usable = (weights := StoredWeights(header.weights, header.feature_list)).is_usable()
    if (old := serving_model(store, site)) != (model := ModelId.parse(started.model)):
        for page in LedgerFollower(store, old).pages():  # or an older export would bring erased posts back
            if erased := [entry for entry in page.entries if entry.erased and entry.origin == ORIGIN_LIVE]:
                store.write(entries={model: erased})
        _load(store, model, entries, min(header.time_ms, started.started_ms))
        if not started.replaces:  # live posts that came just before the standby did; both have the same text settings
            for page in LedgerFollower(store, old).pages():
                _load(store, model, iter(page.entries), started.started_ms)
        write_weights(store, model, weights if usable else StoredWeights())
        import_reviews(store, model, header.reviews)
        replace_models(store, SiteModels(old, model), SiteModels(model), {POLICY: header.policy.to_bytes()})
    rebuild.drop_standby(runtime, site, wait=started.replaces)
    return usable


def _start_import(runtime: Runtime, site: str, header: Header, name: str, replace: bool) -> UnfinishedImport:
    """The unfinished import of this export, or else a new one, in place of that of any other export."""
    store, export = runtime.store, f"{header.site} {header.time_ms} {header.settings.SerializeToString().hex()}"
    earlier = unfinished_import(store, site)
    if earlier and earlier.export == export and (replace or not earlier.replaces):
        return earlier
    serving, standby = site_models(store, site)
    blank = not (store.changes(serving, Cursor(), 0).remaining or (standby and not earlier))
    if not replace and not (blank and store.document(site, POLICY) is None):
        raise InvalidSetting(f"site {site} is not empty: pass --replace to import over it, or name another --site")
    if earlier:
        rebuild.drop_standby(runtime, site, wait=False)
    if blank:
        changes = TextSettings(encoder=NO_ENCODER)  # unless the export names one
        changes.MergeFrom(header.settings)
        configure_site(store, site, changes)
    started = UnfinishedImport(str(model := new_model(site)), name, export, now_ms(), replaces=not blank)
    rebuild.add_standby(store, site, header.settings, model, {IMPORT: started.to_bytes()})
    return started


def _load(store: Store, model: ModelId, entries: Iterator[Entry], time_ms: int) -> None:
    """An entry without an arrival gets this time, so that it does not overwrite what comes live meanwhile."""
    while batch := list(islice(entries, PAGE)):
        for entry in batch:
            if not entry.HasField("arrival"):
                entry.arrival.time_ms = time_ms
        store.write(entries={model: batch})

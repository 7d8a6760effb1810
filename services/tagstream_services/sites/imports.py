"""The note that an import keeps in the store until it has finished."""

from typing import NamedTuple

import orjson

from tagstream.errors import InvalidSetting
from tagstream.stores.base import DOCUMENTS, Store
from tagstream_services.sites.models import site_models

IMPORT = "import"


class UnfinishedImport(NamedTuple):
    model: str  # the one that is loaded: the standby until it is whole, and then the one that serves
    file: str
    export: str  # equal for the same export, under any file name
    started_ms: int
    replaces: bool  # the site was not empty

    def to_bytes(self) -> bytes:
        return orjson.dumps(self._asdict())


def unfinished_import(store: Store, site: str) -> UnfinishedImport | None:
    """It may still be running. A note that cannot be read, or whose model is dropped, counts as none."""
    try:
        found = UnfinishedImport(**orjson.loads(store.document(site, IMPORT) or b""))
    except (ValueError, TypeError):
        return None
    return found if found.model in [str(model) for model in site_models(store, site) if model] else None


def forget_import(store: Store, site: str, finished: UnfinishedImport) -> None:
    """The note of a later import stays."""
    table = site, DOCUMENTS
    store.write(expected={table: {IMPORT: finished.to_bytes()}}, records={table: {IMPORT: None}})


def describe_import(store: Store, site: str) -> str | None:
    """What an unfinished import has left, and what to do about it."""
    if not (found := unfinished_import(store, site)):
        return None
    start, advice = f"the import of {found.file} into site {site}", "unless it is still running, run it again"
    if found.model == str(site_models(store, site).serving):
        return f"{start} is whole and serves, but has not erased the old model: {advice}"
    return f"{start} has not finished, and none of it is served: {advice}, or give it up with `tagstream rebuild drop`"


def check_no_import(store: Store, site: str) -> None:
    if fault := describe_import(store, site):
        raise InvalidSetting(fault)

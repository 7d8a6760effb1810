"""Moving a site to another group: copying it, telling whether a copy is spare, and dropping one.

Both groups get a note of a finished copy. Either side is spare while the other has the same note and its own ledger is
as it was then. So the same drop ends a move, or gives it up.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing
from tempfile import TemporaryFile
from typing import NamedTuple

from tagstream.errors import DamagedState, InvalidSetting, Unavailable
from tagstream.messages_pb2 import Result
from tagstream.stores.base import DOCUMENTS, Cursor, Store
from tagstream_services.operations.backup import export_site, import_site
from tagstream_services.pipeline import PIPELINE
from tagstream_services.publisher.outbox import OUTBOX
from tagstream_services.runtime.deployment import Deployment, GroupedDeployment
from tagstream_services.runtime.kafka.settings_topic import COPIED
from tagstream_services.runtime.kafka.site_groups import Group
from tagstream_services.sites.connection import CONNECTION
from tagstream_services.sites.imports import check_no_import
from tagstream_services.sites.keys import KEYS
from tagstream_services.sites.models import serving_model, site_models
from tagstream_services.sites.results import RESULTS
from tagstream_services.sites.webhooks import site_webhook
from tagstream_services.sites.weights import StoredWeights

_COPY = "copy"  # a document: the copy's random name, a space, and how many writes this side's ledger had then
_UNFINISHED = b"unfinished"
_SECRETS = KEYS, CONNECTION  # the documents that an export leaves out
_DELIVERY_SECONDS = 30  # without progress


class Copied(NamedTuple):
    group: Group
    posts: int
    fingerprint: str


def copy_site(groups: GroupedDeployment, site: str) -> Copied:
    """Copy a site that is marked as moving to its next group. It stays whole in the old one, and can be run again."""
    listed = groups.file.current()
    old = groups.for_site(site)
    if (group := listed.moving.get(site)) is None:
        raise InvalidSetting(f'site {site} is not moving: add "{site}" = "GROUP" under [moving] in the groups file')
    new = groups.for_group(group)
    new.cluster(PIPELINE).create_topics()  # so that the keys and settings get their copies on `settings`
    with closing(old.open_store()) as source, new.open(PIPELINE) as runtime:
        target = runtime.store
        _check_movable(source, site)
        _wait_for_services(old, site)
        _wait_for_deliveries(source, site)
        _drop(target, site, group, source)
        _put_note(target, site, _UNFINISHED)
        writes = _writes(source, site)
        with TemporaryFile() as file:
            export_site(source, site, file)
            file.seek(0)
            import_site(runtime, site, file, f"group {listed.of_site(site).name}")
        _copy_records(source, target, site)
        fingerprint, copied = (store.fingerprint(serving_model(store, site)) for store in (source, target))
        if _writes(source, site) != writes:
            raise Unavailable(f"site {site} has changed while it was copied: stop its writers, and run this again")
        if copied != fingerprint:
            raise DamagedState(f"site {site} has the fingerprint {fingerprint}, but its copy has {copied}")
        name = secrets.token_hex(8).encode()
        _put_note(source, site, b"%s %d" % (name, writes))
        _put_note(target, site, b"%s %d" % (name, _writes(target, site)))
        return Copied(group, target.size(serving_model(target, site)).posts, fingerprint)


def drop_site(groups: GroupedDeployment, site: str, group: Group, *, force: bool = False) -> list[str]:
    """Remove all of a site from the Redis of a group that is not its own. With `force`, also if it is not spare.

    Redis's files are rewritten, since no later erasure reaches them. Returns what that leaves to the operator.
    """
    listed = groups.file.current()
    if listed.sites.get(site) == group:
        raise InvalidSetting(f"site {site} is in group {group.name}: only a copy in another group can be dropped")
    with closing(groups.for_group(group).open_store()) as store:
        if site not in store.sites():
            raise InvalidSetting(f"group {group.name} holds nothing of site {site}")
        if force:
            _remove(store, site)
        else:
            with closing(groups.for_site(site).open_store()) as owner:
                _drop(store, site, group, owner)
        return store.purge()


def is_spare(store: Store, site: str, owner: Store) -> bool:
    """Whether this store's copy of the site has nothing that `owner` was not given."""
    if (note := store.document(site, _COPY)) == _UNFINISHED:
        return True
    name = (owner.document(site, _COPY) or b"").partition(b" ")[0]
    return note == b"%s %d" % (name, _writes(store, site))


def not_spare(site: str, group: Group) -> str:
    return (
        f"group {group.name} holds site {site}, with data that the site's own group may lack: list the site there again"
        f" and move it, or discard that data with `tagstream groups drop --site {site} --group {group.name} --force`"
    )


def _check_movable(store: Store, site: str) -> None:
    if site not in store.sites():
        raise InvalidSetting(f"site {site} has nothing to copy: just list it in the other group")
    check_no_import(store, site)
    if site_models(store, site).standby:
        raise InvalidSetting(f"site {site} has a standby model: take it out of [moving], and finish its rebuild first")


def _wait_for_services(deployment: Deployment, site: str) -> None:
    cluster = deployment.cluster(PIPELINE)
    cluster.wait_until_handled(also=cluster.progress())
    for service, progress in cluster.progress().items():
        if site in progress.held_sites:
            raise InvalidSetting(f"the {service} holds back posts of site {site}: mend that first, as its log says")


def _wait_for_deliveries(store: Store, site: str) -> None:
    """Or both groups would send them, and the old one's could arrive after a newer result."""
    least, deadline = None, 0.0
    while (webhook := site_webhook(store, site)) and not webhook.disabled and (waiting := store.count(site, OUTBOX)):
        if waiting != least:
            least, deadline = waiting, time.monotonic() + _DELIVERY_SECONDS
        elif time.monotonic() > deadline:
            raise Unavailable(
                f"{waiting:,} deliveries wait for the webhook of site {site}: see `tagstream webhook show`,"
                " and run this again once they are sent"
            )
        time.sleep(0.1)


def _copy_records(source: Store, target: Store, site: str) -> None:
    target.write(records={(site, DOCUMENTS): dict(zip(_SECRETS, source.get(site, DOCUMENTS, _SECRETS), strict=True))})
    for table in source.tables(site):
        for page in source.pages(site, table):
            target.write(records={(site, table): dict(_without_partitions(page)) if table == RESULTS else page})


def _without_partitions(results: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """Or the old topic's offsets would be compared with the new one's, and a later edit could seem stale."""
    for post, stored in results.items():
        result = Result.FromString(stored)
        if result.event.HasField("arrival"):
            result.event.arrival.ClearField("partition")
        yield post, result.SerializeToString()


def _drop(store: Store, site: str, group: Group, owner: Store) -> None:
    if site in store.sites() and not is_spare(store, site, owner):
        raise InvalidSetting(not_spare(site, group))
    _remove(store, site)


def _remove(store: Store, site: str) -> None:
    """The note goes last, so that an interrupted removal can be finished."""
    _put_note(store, site, _UNFINISHED)
    for table in store.tables(site):
        for page in store.pages(site, table):
            store.write(records={(site, table): dict.fromkeys(page)})
    for model in (model for model in store.models() if model.site == site):
        store.drop(model)
        store.write(records={(model, DOCUMENTS): dict.fromkeys([*COPIED[DOCUMENTS], *StoredWeights().as_records()])})
    _put_note(store, site, None)


def _writes(store: Store, site: str) -> int:
    """Unlike the fingerprint, this counts untagged posts too."""
    return store.changes(serving_model(store, site), Cursor(), 0).remaining


def _put_note(store: Store, site: str, note: bytes | None) -> None:
    store.write(records={(site, DOCUMENTS): {_COPY: note}})

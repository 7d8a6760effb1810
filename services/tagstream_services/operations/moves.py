"""Moving a site to another group: copying it, telling whether a copy is spare, and dropping one.

Both groups get a note of a finished copy. Either side is spare while the other has the same note and its own posts,
settings and verdicts are as they were then. So the same drop ends a move, or gives it up.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing
from copy import deepcopy
from datetime import UTC, datetime
from hashlib import blake2b
from tempfile import TemporaryFile
from typing import NamedTuple

from tagstream.errors import DamagedState, InvalidSetting, Unavailable
from tagstream.events import now_ms
from tagstream.ledger import resolve_entries
from tagstream.messages_pb2 import Entry, Result
from tagstream.stores.base import DOCUMENTS, Cursor, Store
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream_services.connectors.records import WRITES
from tagstream_services.operations.backup import export_site, import_site
from tagstream_services.pipeline import PIPELINE
from tagstream_services.publisher.outbox import ANSWERS, OUTBOX
from tagstream_services.runtime.deployment import Deployment, GroupedDeployment
from tagstream_services.runtime.kafka.cluster import PATIENCE_SECONDS
from tagstream_services.runtime.kafka.dead_letters import is_of_site, read_dead_letters
from tagstream_services.runtime.kafka.settings_topic import COPIED
from tagstream_services.runtime.kafka.site_groups import Group
from tagstream_services.runtime.kafka.waiting import wait_for_sink
from tagstream_services.sites.connection import CONNECTION
from tagstream_services.sites.imports import check_no_import
from tagstream_services.sites.keys import KEYS
from tagstream_services.sites.models import TEXT, serving_model, site_models
from tagstream_services.sites.policy import POLICY, site_policy
from tagstream_services.sites.results import RESULTS
from tagstream_services.sites.reviews import REVIEWS
from tagstream_services.sites.webhooks import SETTING, WEBHOOK, site_webhook
from tagstream_services.sites.weights import StoredWeights

_COPY = "copy"  # a document: the copy's time and random name, and this side's `_state` then, with spaces between
_UNFINISHED = b"unfinished"
_SECRETS = KEYS, CONNECTION  # the documents that an export leaves out
_TABLES = REVIEWS, ANSWERS, WRITES  # those that can change while the ledger does not, and that no service refills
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
    groups.check_apart([listed.of_site(site), group])
    new = groups.for_group(group)
    new.cluster(PIPELINE).create_topics()  # so that the keys and settings get their copies on `settings`
    started_ms = now_ms()
    with closing(old.open_store()) as source, new.open(PIPELINE) as runtime:
        target = runtime.store
        _check_movable(source, site)
        _wait_for_services(old, source, site)
        _wait_for_deliveries(source, site)
        _check_spare(target, site, group, source)
        _remove(target, site)
        _put_note(target, site, _UNFINISHED)
        state = _state(source, site)
        with TemporaryFile() as file:
            export_site(source, site, file)
            file.seek(0)
            import_site(runtime, site, file, f"group {listed.of_site(site).name}")
        _copy_records(source, target, site)
        fingerprint, copied = (store.fingerprint(serving_model(store, site)) for store in (source, target))
        if _state(source, site) != state:
            raise Unavailable(f"site {site} has changed while it was copied: stop its writers, and run this again")
        if copied != fingerprint:
            raise DamagedState(f"site {site} has the fingerprint {fingerprint}, but its copy has {copied}")
        name = f"{started_ms} {secrets.token_hex(8)}".encode()
        _put_note(source, site, b"%s %s" % (name, state))
        _put_note(target, site, b"%s %s" % (name, _state(target, site)))
        return Copied(group, target.size(serving_model(target, site)).posts, fingerprint)


def drop_site(groups: GroupedDeployment, site: str, group: Group, *, force: bool = False) -> list[str]:
    """Remove all of a site from the Redis of a group that is not its own. With `force`, also if it is not spare.

    Redis's files are rewritten, since no later erasure reaches them. Returns what that leaves to the operator.
    """
    listed = groups.file.current()
    if listed.sites.get(site) == group:
        raise InvalidSetting(f"site {site} is in group {group.name}: only a copy in another group can be dropped")
    if site in listed.sites:
        groups.check_apart([listed.sites[site], group])
    with closing((deployment := groups.for_group(group)).open_store()) as store:
        if site not in store.sites():
            raise InvalidSetting(f"group {group.name} holds nothing of site {site}")
        if not force:
            with closing(groups.for_site(site).open_store()) as owner:
                _wait_for_services(deployment, store, site)
                _check_spare(store, site, group, owner)
            _check_no_letters(deployment, store, site, group)
        _remove(store, site)
        return store.purge()


def is_spare(store: Store, site: str, owner: Store) -> bool:
    """Whether this store's copy of the site has nothing that `owner` was not given."""
    if (note := store.document(site, _COPY)) == _UNFINISHED:
        return _is_part_of(store, site, owner)
    name = (owner.document(site, _COPY) or b"").rpartition(b" ")[0]
    return note == b"%s %s" % (name, _state(store, site))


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


def _wait_for_services(deployment: Deployment, store: Store, site: str) -> None:
    cluster = deployment.cluster(PIPELINE)
    cluster.wait_until_handled(also=(in_use := cluster.progress()))
    for sink in (service for service in PIPELINE.services if not service.writes and service.process in in_use):
        ends = {where.partition: span.stop for where, span in cluster.spans(sink.reads.name).items()}
        wait_for_sink(store, sink, ends, PATIENCE_SECONDS, site)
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


def _check_spare(store: Store, site: str, group: Group, owner: Store) -> None:
    if site in store.sites() and not is_spare(store, site, owner):
        raise InvalidSetting(not_spare(site, group))


def _check_no_letters(deployment: Deployment, store: Store, site: str, group: Group) -> None:
    """A post that reaches a group which the site has left is in neither Redis."""
    if not (note := store.document(site, _COPY)) or note == _UNFINISHED:
        return
    cluster, copied_ms = deployment.cluster(PIPELINE), int(note.split()[0])
    if any(letter.time_ms >= copied_ms and is_of_site(letter, cluster, site) for letter in read_dead_letters(cluster)):
        since = f"{datetime.fromtimestamp(copied_ms // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
        raise InvalidSetting(
            f"group {group.name} has set aside posts of site {site} since the copy: see `tagstream dead-letters list"
            f" --group {group.name} --since {since}`, send them to the site's own group, and then drop with --force"
        )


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


def _state(store: Store, site: str) -> bytes:
    """A digest of what users can change. Unlike the fingerprint, the count of writes covers untagged posts."""
    models = site_models(store, site)
    writes = store.changes(models.serving, Cursor(), 0).remaining
    settings = store.document(models.serving, TEXT), store.document(site, POLICY), _secrets(store, site)
    digest = blake2b(repr((writes, str(models.serving), str(models.standby), settings)).encode(), digest_size=16)
    for table in _TABLES:
        for page in store.pages(site, table):
            digest.update(repr(page).encode())
    return digest.hexdigest().encode()


def _secrets(store: Store, site: str) -> list[bytes | None]:
    return [*store.get(site, DOCUMENTS, _SECRETS), *store.get(site, WEBHOOK, [SETTING])]


def _is_part_of(store: Store, site: str, owner: Store) -> bool:
    """An unfinished copy has no state to compare with, and may have been served since. So all of it is read."""
    if store.document(site, POLICY) and site_policy(store, site).to_bytes() != site_policy(owner, site).to_bytes():
        return False
    if any(one not in (None, own) for one, own in zip(_secrets(store, site), _secrets(owner, site), strict=True)):
        return False
    if any(None in owner.get(site, table, list(page)) for table in _TABLES for page in store.pages(site, table)):
        return False
    for model in (model for model in store.models() if model.site == site):
        for page in LedgerFollower(store, model).pages():
            own = owner.entries(serving_model(owner, site), [entry.id for entry in page.entries])
            if resolve_entries(own, [one for one in page.entries if not _is_same(one, own.get(one.id, Entry()))]):
                return False
    return True


def _is_same(copied: Entry, own: Entry) -> bool:
    """But for the arrival, which an export shortens and an import may add."""
    own = deepcopy(own)
    own.arrival.CopyFrom(copied.arrival)
    return copied == own


def _put_note(store: Store, site: str, note: bytes | None) -> None:
    store.write(records={(site, DOCUMENTS): {_COPY: note}})

"""A snapshot only saves time: with a good one, a bad one or none, a replica scores as a recount does."""

import os
import pickle
import pwd
import random
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry, Replaced
from tagstream.model.evidence import SOURCES, linear
from tagstream.stores import snapshots
from tagstream.stores.base import Cursor
from tagstream.stores.redis import RedisStore
from tagstream.stores.snapshots import PARTIAL, Snapshots
from tagstream_services.sites.replica import Replica
from tests.model.posts import described
from tests.replicas.edited_site import EditedSite
from tests.steps.posts import MODEL


@pytest.fixture
def site(store):
    """It has a snapshot."""
    (site := EditedSite(store)).edit(20)
    site.replica()
    assert site.snapshot.exists()
    return site


def start(site):
    """Checks a new replica, and returns how many entries it has read."""
    with site.watching_reads() as read:
        replica = site.replica()
    site.check(replica)
    return len(read)


@pytest.mark.parametrize("language", ["en", "de"])
def test_a_snapshot_and_the_feed_equal_a_recount_in_every_source(store, monkeypatch, language):
    monkeypatch.setattr(linear, "_AT_ONCE_UP_TO", 0)
    site = EditedSite(store, language=language)
    site.replica()
    saved = site.ledger()
    for edits in 0, 10, 80, 10:
        site.edit(edits)
        site.policy = site.policy.declare(f"new {edits}", "wacx")
        with site.watching_reads() as read:
            loaded = site.replica().model
        assert read == [entry.id for entry in site.ledger() if entry not in saved]
        saved, recounted = site.ledger() if edits == 80 else saved, site.recount()  # so many bring a new snapshot
        for kind in SOURCES:
            (tags, found), (same_tags, expected) = (described(one, kind, site.texts) for one in (loaded, recounted))
            assert np.array_equal(loaded.tags.names[tags], recounted.tags.names[same_tags])
            assert all(np.array_equal(found[name][tags > 0], expected[name][tags > 0]) for name in kind.features)


def test_new_posts_after_a_snapshot_train_the_linear_model_as_if_there_had_been_no_restart(store):
    site = EditedSite(store, posts=65)
    site.replica()
    site.write(*map(site.random.entry, range(65, 70)))
    assert start(site) == 5


def test_a_snapshot_is_replaced_only_after_enough_changes(site):
    replica, first = site.replica(), site.snapshot.read_bytes()
    for edits, is_replaced in (10, False), (80, True):
        site.edit(edits)
        replica.catch_up()
        assert site.snapshot.read_bytes() == first  # a running process waits between two
        replica.save()
        assert (site.snapshot.read_bytes() != first) == is_replaced
    assert start(site) == 0


def test_a_small_site_gets_none(store):
    (site := EditedSite(store, posts=19)).replica().save()
    assert not site.snapshot.exists()


def flipped(content, bit):
    return content[: bit // 8] + bytes([content[bit // 8] ^ 1 << bit % 8]) + content[bit // 8 + 1 :]


DAMAGE = {
    "empty": lambda good: b"",
    "only the header": lambda good: good[: good.index(b"\n") + 1],
    "truncated": lambda good: good[:-1],
    "longer": lambda good: good + b"\0",
    "flipped": lambda good: flipped(good, 4 * len(good)),
    "other JSON": lambda good: b'{"a": 1}\n',
    "not text": lambda good: b"\x89PNG" * 50_000,
}


def test_a_damaged_snapshot_is_passed_over_and_replaced(site, caplog):
    for name, damage in DAMAGE.items():
        caplog.clear()
        site.snapshot.write_bytes(damage(site.snapshot.read_bytes()))
        assert [start(site), start(site)] == [len(site.ledger()), 0], name
        assert caplog.messages == [f"Passing over the snapshot {site.snapshot}: it is damaged."]


def test_no_flipped_bit_changes_what_is_read(store):
    EditedSite(store, posts=12)
    files, cursor = Snapshots(store), store.changes(MODEL, Cursor(replaced=0)).cursor
    assert files.write(MODEL, "settings", np.arange(9), cursor)
    assert files.read(MODEL, "settings")[0].tolist() == list(range(9))
    good = files.path(MODEL).read_bytes()
    header = 8 * (good.index(b"\n") + 1)
    for bit in [*range(header), *random.Random(0).sample(range(header, 8 * len(good)), 50)]:
        files.path(MODEL).write_bytes(flipped(good, bit))
        if found := files.read(MODEL, "settings"):  # the header is checked as parsed
            assert (found[0].tolist(), found[1]) == (list(range(9)), cursor)


def test_another_sites_snapshot_is_passed_over(site):
    site.store.write(entries={(other := ModelId("other")): site.ledger()[:50]})
    Replica(site.store, other).catch_up(site.language, site.policy)
    Snapshots(site.store).path(other).replace(site.snapshot)
    assert start(site) == len(site.ledger())


@pytest.mark.parametrize("what", ["aliases", "language", "release", "ledger", "history"])
def test_a_snapshot_that_is_out_of_date_is_passed_over_and_replaced(site, monkeypatch, what):
    match what:
        case "aliases":
            site.policy = replace(site.policy, aliases={})
        case "language":
            site.language = "de"
        case "release":
            monkeypatch.setattr(snapshots, "_code_digest", lambda: "another")
        case "ledger":
            site.store.drop(MODEL)
            site = EditedSite(site.store, seed=1, posts=100)
        case "history":
            monkeypatch.setattr("tagstream.stores.base.HISTORY_KEPT", 5)
            site.edit(20)
            site.edit(1)
    assert [start(site), start(site)] == [len(site.ledger()), 0]


def test_a_file_that_holds_anything_but_a_model_is_not_unpickled(site):
    files, cursor = Snapshots(site.store), site.store.changes(MODEL, Cursor(replaced=0)).cursor
    assert files.write(MODEL, "settings", pickle.Pickler, cursor)
    assert files.read(MODEL, "settings") is None


def test_what_a_killed_writer_has_left_is_not_read_and_is_removed(site):
    site.snapshot.replace(site.snapshot.with_suffix(PARTIAL))
    assert start(site) == len(site.ledger())
    assert list(site.snapshot.parent.iterdir()) == [site.snapshot]


def test_only_its_owner_can_read_a_snapshot(site):
    assert [path.stat().st_mode & 0o077 for path in (site.snapshot, site.snapshot.parent)] == [0, 0]


@pytest.mark.parametrize("fault", ["Permission denied", "File exists"])
def test_without_a_writable_folder_there_is_one_warning_and_a_recount(store, monkeypatch, caplog, fault):
    site, folder, os_open = EditedSite(store), store.snapshot_folder, os.open

    def read_only(path, flags, *arguments):  # permissions do not bind root
        if flags & os.O_CREAT and str(path).startswith(str(folder)):
            raise PermissionError(13, fault)
        return os_open(path, flags, *arguments)

    if fault == "File exists":
        folder.parent.mkdir(exist_ok=True)
        folder.touch()
    else:
        monkeypatch.setattr(os, "open", read_only)
    assert start(site) == len(site.ledger())
    assert caplog.messages == [f"No snapshot can be kept in {folder}, so starts are slow: {fault}."]


def test_a_user_without_a_home_gets_no_folder_in_the_working_directory(redis_url, closed_later, monkeypatch):
    for name in "TAGSTREAM_SNAPSHOTS", "XDG_CACHE_HOME", "HOME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", Mock(side_effect=KeyError))
    assert closed_later(RedisStore(redis_url)).snapshot_folder.parent == Path("/var/cache/tagstream/snapshots")


def test_a_site_that_has_lost_most_posts_since_its_snapshot_is_counted_again(site, monkeypatch):
    monkeypatch.setattr("tagstream.model.model.CHECKED_EVERY", 5)
    monkeypatch.setattr("tagstream.model.model.SPARE_CELLS", 0)
    site.write(*(Entry(id=str(post)) for post in range(3, site.posts)))
    site.check(replica := site.replica())
    assert not replica.model.needs_recount


@pytest.mark.parametrize("record", [b"\xff", Replaced(id="0", tags=[7]).SerializeToString()], ids=["cut", "other tag"])
def test_a_damaged_replaced_entry_causes_a_recount(site, monkeypatch, caplog, record):
    site.write(*map(site.random.entry, range(40)))
    site.replica()  # which writes a snapshot that has post 0
    with monkeypatch.context() as damaging:
        for module in "redis", "sqlite":
            damaging.setattr(f"tagstream.stores.{module}.replaced_records", lambda *_: {"0": record})
        site.write(site.random.entry(0))
    assert start(site) >= len(site.ledger())
    assert "a replaced entry of site" in caplog.text


def test_only_a_writer_of_the_same_model_keeps_a_snapshot_from_being_written(site):
    files, cursor = Snapshots(site.store), site.store.changes(MODEL, Cursor(replaced=0)).cursor
    with snapshots._only_writer(partial := site.snapshot.with_suffix(PARTIAL)):
        assert [files.write(model, "settings", [], cursor) for model in (MODEL, ModelId("other"))] == [False, True]
        files.remove_stale()
        assert partial.exists()
    files.remove_stale()
    assert not partial.exists()


def test_two_databases_of_one_redis_have_a_folder_each(redis_url, closed_later):
    stores = [closed_later(RedisStore(f"{redis_url.rpartition('/')[0]}/{number}")) for number in (0, 1)]
    assert stores[0].snapshot_folder != stores[1].snapshot_folder

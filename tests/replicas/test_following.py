"""A replica that follows a ledger scores as a recount of it does, on both stores."""

import sqlite3
from contextlib import closing
from unittest.mock import patch

import numpy as np
import pytest

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Entry
from tagstream.model.evidence import linear, popularity
from tagstream.model.evidence.terms import Terms
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.sites.replica import Replica
from tests.kafka.pipeline import eventually
from tests.model.posts import entry
from tests.replicas.edited_site import EditedSite, own_connection
from tests.steps.posts import MODEL


@pytest.mark.parametrize(("language", "page"), [("en", 1), ("de", 3), ("en", 16), ("fr", 16)])
def test_edits_are_followed_without_a_reload_also_when_they_come_between_pages(store, monkeypatch, language, page):
    site, changes = EditedSite(store, seed=page, language=language), store.changes
    monkeypatch.setattr("tagstream.stores.ledger_follower.PAGE", page)
    random = site.random.random

    def after_a_write(*arguments):
        if random.random() < 0.15:
            site.edit(random.randint(1, page + 1))
        return changes(*arguments)

    with patch.object(store, "changes", after_a_write):
        model = (replica := site.replica()).model
    for _ in range(4):
        site.check(replica)
        for _ in range(3):
            site.edit(random.randint(1, 12))
        with patch.object(store, "changes", after_a_write):
            replica.catch_up()
    site.check(replica)
    assert replica.model is model


def test_a_read_that_fails_between_pages_loses_nothing(store):
    site, changes, calls = EditedSite(store), store.changes, []
    model = (replica := site.replica()).model
    site.edit(80)

    def one_page(*arguments):
        calls.append(arguments)
        if len(calls) % 2 == 0:
            raise Unavailable("the store is down")
        return changes(*arguments)

    for _ in range(3):
        with patch.object(store, "changes", one_page), pytest.raises(Unavailable):
            replica.catch_up()
    site.check(replica)
    assert replica.model is model


def test_declared_tags_change_in_place_and_aliases_mean_a_recount(store):
    site = EditedSite(store)
    model, tags = (replica := site.replica()).model, site.random.tags
    site.edit(20)
    site.policy = site.policy.undeclare(tags[3]).declare("new", "wacx").declare(tags[4].title())
    site.check(replica)
    assert replica.model is model
    site.policy = site.policy.unalias(tags[0])
    site.check(replica)


def test_once_too_many_of_the_newest_posts_are_deleted_older_ones_are_fetched(store, monkeypatch):
    for name, value in {"WINDOW": 16, "STEP": 8}.items():
        monkeypatch.setattr(linear, name, value)
    for name, value in {"NEEDED": 24, "KEPT": 32}.items():
        monkeypatch.setattr(f"tagstream.model.tables.posts.{name}", value)
    monkeypatch.setattr(popularity, "_WINDOWS", np.array([4, 8, 24]))
    site = EditedSite(store, posts=140)
    model = (replica := site.replica()).model
    site.write(*(Entry(id=str(post)) for post in range(132, 140)))
    site.check(replica)
    assert not model.is_recent("0")
    assert not model.needs_recount
    site.write(*(Entry(id=str(post)) for post in range(60, 132)))
    replica.catch_up()
    assert (replica.model, len(model)) == (model, 60)
    eventually(lambda: replica.refit_is_due)
    site.check(replica)
    assert replica.model.is_recent("59")


@pytest.mark.parametrize(("edits", "reloads"), [(2, False), (30, True)])
def test_only_a_replica_that_is_behind_the_kept_history_recounts(store, monkeypatch, edits, reloads):
    monkeypatch.setattr("tagstream.stores.base.HISTORY_KEPT", 12)
    site = EditedSite(store)
    model = (replica := site.replica()).model
    for _ in range(5):
        for _ in range(3):  # so few writes that their names are kept
            site.edit(edits)
        site.check(replica)
    assert (replica.model is not model) == reloads


def remove_history(store):
    """Leaves the ledger as a writer of format 1 would have."""
    with own_connection(store) as direct:
        if isinstance(store, SqliteStore):
            direct.execute("DELETE FROM records WHERE name IN ('feeds', ?)", [f"replaced in {MODEL}"])
        else:
            direct.delete(f"tagstream:site:{MODEL}:replaced")
            assert direct.hdel(f"tagstream:site:{MODEL}:head", "complete_after")


@pytest.mark.parametrize("then_upgraded", [False, True])
def test_edits_by_a_writer_of_format_1_cause_a_recount_and_later_ones_do_not(store, then_upgraded):
    site = EditedSite(store)
    remove_history(store)
    replica = site.replica()
    site.edit(10)
    remove_history(store)
    site.edit(10 * then_upgraded)
    site.check(replica)
    model = replica.model
    site.edit(10)
    site.check(replica)
    assert replica.model is model


def backed_up(store):
    """Returns a function that puts the present state back."""
    with own_connection(store) as direct:
        if isinstance(store, SqliteStore):
            direct.backup(copy := sqlite3.connect(":memory:"))
        else:
            copy = {key: direct.dump(key) for key in direct.scan_iter()}

    def put_back():
        with own_connection(store) as direct:
            if isinstance(store, SqliteStore):
                with closing(copy):
                    copy.backup(direct)
            else:
                direct.flushall()
                for key, value in copy.items():
                    direct.restore(key, 0, value)

    return put_back


@pytest.mark.parametrize("later_edits", [0, 10, 60])
@pytest.mark.parametrize("wiped", [False, True])
def test_a_wipe_or_a_backup_put_back_causes_a_recount_though_numbers_are_given_again(store, wiped, later_edits):
    put_back = backed_up(store) if wiped else None
    site = EditedSite(store, posts=30)
    put_back = put_back or backed_up(store)
    site.edit(10)
    replica = site.replica()
    assert site.snapshot.exists()
    put_back()
    for _ in range(later_edits // 10):
        site.edit(10)
    site.check(site.replica())
    site.check(replica)


def test_repeated_edits_do_not_grow_a_model(store):
    site, sizes = EditedSite(store, posts=30), []
    versions = [[site.change() for _ in range(30)] for _ in range(4)]
    model = (replica := site.replica()).model
    for _ in range(8):
        for version in versions:
            site.write(*version)
            replica.catch_up()
        sizes.append(replica.memory)
    assert max(sizes[4:]) <= 1.02 * max(sizes[:4])
    assert replica.model is model


def test_endless_edits_with_new_words_do_not_grow_a_model(store, monkeypatch):
    monkeypatch.setattr("tagstream.model.model.CHECKED_EVERY", 5)
    monkeypatch.setattr("tagstream.model.model.SPARE_CELLS", 20)
    replica, words = Replica(store, MODEL), []
    for edit in range(150):
        store.write(entries={MODEL: [entry(1, f"word{edit}", ["tag"])]})
        replica.catch_up()
        words.append(len(replica.model.sources[Terms].words))
    assert 10 < max(words) < 50
    assert len(replica.model) == 1


def test_the_model_that_answers_during_a_reload_still_unlearns(store, monkeypatch):
    site, changes = EditedSite(store), store.changes
    site.write(entry("secret", "zqword", ["secret"]))
    old = (replica := site.replica()).model
    site.policy = site.policy.alias("one", "other")

    def deleting_meanwhile(*arguments):
        monkeypatch.setattr(store, "changes", changes)
        site.write(Entry(id="secret"))
        return changes(*arguments)

    monkeypatch.setattr(store, "changes", deleting_meanwhile)
    site.check(replica)
    assert replica.model is not old
    assert old.tag_use("secret") == ("secret", 0)

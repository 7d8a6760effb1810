"""What an erasure does to snapshots, to the log of replaced entries and to running replicas."""

import threading
from unittest.mock import Mock

import pytest

from tagstream.erasure import Selection
from tagstream.messages_pb2 import Entry
from tagstream.stores.sqlite import SqliteStore
from tagstream.text.term_keys import term_key
from tagstream_services.operations import erasure
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import Context
from tagstream_services.sites.model_copy import ModelCopy
from tests.kafka.pipeline import eventually
from tests.model.posts import Content, entry
from tests.replicas.edited_site import EditedSite, own_connection
from tests.steps.posts import MODEL

VECTOR, WORDS = b"zqvector", ["zqtitl", "zqbodi", "zqforum", "zqtag", "zqearlier"]
TRACES = [VECTOR, *map(str.encode, WORDS), *(term_key(word).to_bytes(8, "little", signed=True) for word in WORDS)]


@pytest.fixture
def site(store):
    site = EditedSite(store)
    for title in "zqearlier", "zqtitl":
        site.write(entry("planted", Content(f"{title} waax", "zqbodi", "zqforum", VECTOR), ["zqtag", "renamed"]))
    return site


@pytest.fixture
def erase(store, monkeypatch):
    """The replicas that are given catch up while the erasure waits for them."""

    def run(*running, post="planted"):
        monkeypatch.setattr(erasure, "time", Mock(sleep=lambda _: [replica.catch_up() for replica in running]))
        erasure.Erasure(EmbeddedRuntime(PIPELINE, Context(store)), Selection(MODEL.site, post)).run()

    return run


def traces(store, tmp_path):
    contents = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    if not isinstance(store, SqliteStore):
        with own_connection(store) as client:
            read = {b"hash": client.hgetall, b"zset": lambda key: client.zrange(key, 0, -1), b"set": client.smembers}
            for key in client.scan_iter():
                found = read.get(client.type(key), lambda _: [])(key)
                contents += [key, *found, *(found.values() if isinstance(found, dict) else ())]
    return {trace for trace in TRACES if any(trace in content for content in contents)}


@pytest.mark.parametrize("how", ["post", "deleted post", "whole site"])
def test_no_word_key_or_vector_is_left_nor_written_again(site, erase, tmp_path, how):
    replica = site.replica()
    if how == "deleted post":
        site.write(Entry(id="planted"))
    assert {VECTOR, b"zqtag", *TRACES[-len(WORDS) :]} <= traces(site.store, tmp_path)
    erase(replica, post="" if how == "whole site" else "planted")
    assert not traces(site.store, tmp_path)
    site.edit(80)
    for _ in range(2):
        replica.save()
        assert not traces(site.store, tmp_path)
        replica.catch_up()
    site.check(site.replica())
    assert site.snapshot.exists()
    assert not traces(site.store, tmp_path)


@pytest.mark.parametrize("post", ["planted", ""], ids=["post", "whole site"])
def test_another_machines_snapshot_is_removed_when_the_site_is_next_loaded_there(site, erase, tmp_path, post):
    site.replica()
    elsewhere = site.snapshot.read_bytes()
    erase(post=post)
    site.snapshot.write_bytes(elsewhere)
    site.check(site.replica())
    assert not traces(site.store, tmp_path)


@pytest.fixture
def recount_may_go(monkeypatch):
    event, follow = threading.Event(), ModelCopy.follow

    def held_back(*arguments, **options):
        assert threading.current_thread() is threading.main_thread() or event.wait(30)
        return follow(*arguments, **options)

    monkeypatch.setattr(ModelCopy, "follow", held_back)
    yield event
    event.set()


def test_a_running_replica_serves_without_the_post_while_it_recounts(site, erase, recount_may_go):
    model = (replica := site.replica()).model
    erase(replica)
    for _ in range(2):
        site.check(replica)
        site.edit(10)
    assert (replica.model, model.tag_use("zqtag"), site.snapshot.exists()) == (model, ("zqtag", 0), False)
    recount_may_go.set()
    eventually(lambda: replica.refit_is_due)
    site.edit(10)
    site.check(replica)
    assert "zqtag" not in replica.model.tags.keys
    assert site.snapshot.exists()


def test_a_recount_that_has_fallen_behind_does_not_take_the_place_of_a_good_model(site, erase, monkeypatch):
    model = (replica := site.replica()).model
    erase(replica)
    replica.catch_up()
    eventually(lambda: replica.refit_is_due)
    with monkeypatch.context() as patch:  # as if it ended just after the next erasure
        patch.setattr(replica._recount, "done", lambda: False)
        erase(replica, post="1")
    site.check(replica)
    assert replica.model is model
    eventually(lambda: replica.refit_is_due)
    site.check(replica)
    assert "zqtag" not in replica.model.tags.keys


def test_a_replica_that_missed_the_erasure_recounts_at_once(site, erase):
    replica = site.replica()
    erase()
    site.check(replica)
    assert "zqtag" not in replica.model.tags.keys

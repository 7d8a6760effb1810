"""The contract for the ledger, on both stores."""

import pytest

from tagstream.fingerprint import fingerprint_of_ledger
from tagstream.ledger import ModelId
from tagstream.stores.base import DOCUMENTS, Changes, Cursor, Size
from tests.stores.oracle import MODEL, Follower, Post, learn

RYE = Post("1", "rye bread", ["food", "Хлеб"])
SUSHI = Post("2", "寿司", ["Food", "料理"])


def test_an_unknown_site_is_empty_and_reading_does_not_create_it(store):
    learn(store)
    assert store.changes(MODEL, Cursor()) == Changes([], Cursor(), from_scratch=False, remaining=0)
    assert (store.size(MODEL), store.fingerprint(MODEL), store.sites()) == (Size(0, 0), "0" * 32, [])


def test_what_is_learned_is_there_for_the_next_to_open_the_store(store, open_store):
    learn(store, RYE, SUSHI)
    cursor = store.changes(MODEL, Cursor()).cursor
    store.close()
    other = open_store()
    assert other.changes(MODEL, Cursor()).entries == [RYE.entry(), SUSHI.entry()]
    assert other.changes(MODEL, cursor) == Changes([], cursor, from_scratch=False, remaining=0)
    assert (other.size(MODEL), other.sites()) == (Size(posts=2, tags=3), ["s"])


def test_a_post_with_no_tags_chosen_counts_and_an_untagged_one_does_not(store):
    learn(store, Post("1", "rye", []), Post("2", "bread"))
    assert store.size(MODEL) == Size(posts=1, tags=0)


def test_a_repeat_writes_nothing(store):
    learn(store, RYE)
    cursor = store.changes(MODEL, Cursor()).cursor
    learn(store, RYE, RYE)
    assert store.changes(MODEL, cursor) == Changes([], cursor, from_scratch=False, remaining=0)


def test_changes_come_in_pages_in_the_order_of_the_last_change(store):
    learn(store, *(RYE._replace(id=id) for id in "abcd"))
    learn(store, SUSHI._replace(id="b"))
    follower = Follower(store, limit=3)
    pages = [follower.step(), follower.step()]
    assert [[entry.id for entry in page.entries] for page in pages] == [["a", "c", "d"], ["b"]]
    assert [(page.from_scratch, page.remaining) for page in pages] == [(True, 1), (False, 0)]


@pytest.mark.parametrize("version", [0, 2**53, 2**64 - 2])
def test_a_deletion_leaves_a_tombstone_that_keeps_older_versions_out(store, version):
    learn(store, RYE._replace(version=version))
    learn(store, RYE._replace(version=version + 1, deleted=True))
    learn(store, RYE._replace(version=version))
    (tombstone,) = store.changes(MODEL, Cursor()).entries
    assert (tombstone.version, tombstone.terms, tombstone.HasField("tags")) == (version + 1, "", False)
    assert (store.size(MODEL), store.fingerprint(MODEL)) == (Size(0, 0), "0" * 32)


def test_a_deletion_without_a_version_keeps_the_stored_one(store):
    learn(store, RYE._replace(version=3), Post("1", deleted=True))
    learn(store, RYE._replace(version=2))
    assert store.size(MODEL).posts == 0


def test_sites_keep_apart_in_one_write_whatever_their_names(store):
    posts = {
        ModelId("a"): RYE,
        ModelId("a", "9f2c"): SUSHI._replace(id="1"),
        ModelId("a:centroid:food"): SUSHI,
        ModelId("küche {1}"): RYE._replace(terms="größe"),
    }
    store.write(entries={model: [post.entry()] for model, post in posts.items()})
    assert (store.models(), store.sites()) == (list(posts), ["a", "a:centroid:food", "küche {1}"])
    for model, post in posts.items():
        assert store.changes(model, Cursor()).entries == [post.entry()]
        assert store.fingerprint(model) == fingerprint_of_ledger([post.entry()])


def test_drop_removes_one_model_s_ledger_and_sums_and_nothing_else(store):
    def state(model):
        return store.changes(model, Cursor()).entries, store.size(model), store.fingerprint(model)

    kept, other = ModelId("s", "kept"), ModelId("other")
    for model in (MODEL, kept, other):
        learn(store, RYE, model=model)
    store.write(records={("s", DOCUMENTS): {"d": b"x"}, ("s", "t"): {"k": b"v"}})
    before = state(kept)
    store.drop(MODEL)
    store.drop(other)
    assert (state(MODEL), state(kept), store.sites()) == (state(ModelId("never used")), before, ["s"])
    assert (store.document("s", "d"), store.scan("s", "t")) == (b"x", [("k", b"v")])


def test_a_follower_starts_anew_after_a_drop_though_the_ledger_has_regrown(store):
    learn(store, RYE)
    follower = Follower(store)
    follower.catch_up()
    store.drop(MODEL)
    learn(store, SUSHI, SUSHI._replace(id="3"))
    assert follower.catch_up().keys() == {"2", "3"}


def test_a_cursor_beyond_the_end_starts_anew(store):
    learn(store, RYE)
    changes = store.changes(MODEL, Cursor(store.changes(MODEL, Cursor()).cursor.lineage, 99))
    assert (changes.from_scratch, changes.entries) == (True, [RYE.entry()])


def test_more_posts_terms_and_tags_than_one_statement_or_one_lua_call_takes(store):
    posts = [Post(str(n), f"term{n}", ["food", f"tag{n}"]) for n in range(8200)]
    learn(store, *posts)
    assert store.size(MODEL) == Size(8200, 8201)
    assert store.fingerprint(MODEL) == fingerprint_of_ledger(post.entry() for post in posts)
    assert len(store.changes(MODEL, Cursor(), 10_000).entries) == 8200
    learn(store, *(post._replace(deleted=True) for post in posts))
    assert (store.size(MODEL), store.fingerprint(MODEL)) == (Size(0, 0), "0" * 32)


def test_the_revision_changes_with_a_write_by_this_store_or_another(store, open_store):
    first = store.revision()
    learn(store, RYE)
    second = store.revision()
    open_store().write(records={("s", DOCUMENTS): {"policy": b"{}"}})
    assert first != second != store.revision()


def test_the_revision_of_a_folder_stays_while_it_is_only_read(sqlite_store):
    learn(sqlite_store, RYE)
    revision = sqlite_store.revision()
    assert sqlite_store.changes(MODEL, Cursor()).entries
    assert sqlite_store.revision() == revision


def test_entries_are_found_by_post(store):
    learn(store, RYE, SUSHI)
    assert store.entries(MODEL, ["2", "unknown"]) == {"2": SUSHI.entry()}
    assert store.entries(MODEL, []) == store.entries(ModelId("other"), ["2"]) == {}

"""The scorer never takes a post that its model has learned for a fair test, though the model keeps few posts' ids."""

from unittest.mock import Mock

import pytest

from tagstream.errors import DamagedState
from tagstream.messages_pb2 import Entry
from tagstream_services.runtime.batches import PostBatch
from tagstream_services.runtime.steps import Context
from tagstream_services.scorer.step import Scorer
from tagstream_services.tokenizer.step import Tokenizer
from tests.model.posts import entry
from tests.steps.posts import MODEL, post, run


@pytest.fixture
def scorer(store, monkeypatch):
    for name in "NEEDED", "KEPT":
        monkeypatch.setattr(f"tagstream.model.tables.posts.{name}", 4)
    newer = [entry(n, "rye", ["bread"]) for n in range(120)]
    store.write(entries={MODEL: [entry("old", "zqword", ["secret"]), *newer]})
    (scorer := Scorer(Context(store), MODEL)).refresh()
    assert not scorer.context.replicas[MODEL].model.is_recent("old")
    return scorer


def score(scorer, post_id):
    """Whether the post is held out, and whether its own tag is a candidate."""
    tokens = run(Tokenizer(scorer.context, MODEL.site), PostBatch.from_messages([post(post_id, "zqword", ["secret"])]))
    columns = scorer(tokens).columns
    return bool(columns.held_out[0]), "secret" in columns.names[columns.tags]


def test_an_old_post_is_not_held_out(scorer):
    assert [score(scorer, post_id)[0] for post_id in ("old", "119", "new")] == [False, False, True]


@pytest.mark.parametrize("change", [Entry(id="old"), Entry(id="old", terms="zqword")], ids=["deleted", "untagged"])
def test_a_post_that_has_just_lost_its_tags_is_unlearned_before_it_is_held_out(scorer, store, change):
    store.write(entries={MODEL: [change]})
    assert score(scorer, "old") == (True, False)


def test_a_post_that_is_learned_between_the_look_up_and_the_scoring_is_not_held_out(scorer, store):
    def entries(model, posts):
        monkeypatch.undo()
        store.write(entries={MODEL: [entry("new", "zqword", ["secret"])]})
        scorer.sync()
        return {}

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(store, "entries", entries)
        assert score(scorer, "new") == (False, True)


def test_scoring_never_reloads_and_so_may_pass_over_a_fair_test(scorer, store):
    model = scorer.context.replicas[MODEL].model
    store.write(entries={MODEL: [Entry(id="old")]})
    store.forget_replaced(MODEL, 1000)
    assert score(scorer, "old") == (False, True)
    assert scorer.context.replicas[MODEL].model is model


def test_a_post_whose_entry_is_damaged_is_scored_and_not_held_out(scorer, store, monkeypatch):
    monkeypatch.setattr(store, "entries", Mock(side_effect=DamagedState("an entry cannot be read")))
    assert score(scorer, "old") == (False, True)

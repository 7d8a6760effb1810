"""The steps, called in turn as both runtimes call them."""

from unittest.mock import Mock

import numpy as np
import pytest

from tagstream.decision.classifier import MetaClassifier
from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Candidates, Entry, Event, Tags, TextSettings, Tokens
from tagstream.model.features import FEATURES
from tagstream.model.model import Model
from tagstream.stores.sqlite import SqliteStore
from tagstream.text import analyzer
from tagstream.text.analyzer import Analyses
from tagstream_services import replica
from tagstream_services.decider import Decider
from tagstream_services.documents import WEIGHTS, choose_text_settings
from tagstream_services.embedded import EmbeddedRuntime
from tagstream_services.replica import Replica
from tagstream_services.scorer import Scorer
from tagstream_services.tokenizer import Tokenizer
from tests.model.posts import RandomSite, entry


def post(post_id, text="rye bread", tags=("bread",), site="a", **fields):
    return Event(site=site, id=str(post_id), text=text, tags=None if tags is None else Tags(names=tags), **fields)


def random_posts(seed, count):
    site = RandomSite(seed, tags=10)
    return [post(f"{seed}-{i}", site.text(), site.entry(i).tags.names) for i in range(count)]


def offered(result):
    return [suggestion.tag for suggestion in result.suggestions]


@pytest.fixture
def runtime(tmp_path):
    with EmbeddedRuntime(SqliteStore(tmp_path)) as runtime:
        yield runtime


def stored_state(store):
    return MetaClassifier.from_bytes(store.read("a", WEIGHTS)).state


def test_a_post_is_scored_before_it_is_learned(runtime):
    first, second = (runtime.process([post(i)])[0] for i in (1, 2))
    assert (offered(first), offered(second)) == ([], ["bread"])


def test_only_a_posts_first_tags_are_a_test(runtime):
    results = runtime.process([post(1, tags=None), post(1), post(1), post(2, deleted=True)]) + runtime.process(
        [post(1)]
    )
    assert [result.held_out for result in results] == [True, True, False, False, False]


def test_sites_in_one_batch_stay_apart_and_in_order(runtime):
    runtime.process([post(1, tags=["of a"]), post(1, tags=["of b"], site="b")])
    results = runtime.process([post(2, site="b"), post(2), post(3, site="b"), post(1, site="c")])
    assert list(map(offered, results)) == [["of b"], ["of a"], ["of b"], []]


def test_suggestions_are_never_learned(runtime):
    runtime.process([post(1)])
    before = runtime.store.fingerprint("a")
    assert offered(runtime.process([post(2, tags=None)])[0]) == ["bread"]
    assert runtime.store.fingerprint("a") == before


def test_posts_that_are_already_learned_do_not_train_the_decider(runtime):
    posts = random_posts(0, 300)
    list(runtime.replay("a", posts))
    trained = stored_state(runtime.store)
    list(runtime.replay("a", posts))
    assert not np.array_equal(trained, MetaClassifier().state)
    assert np.array_equal(trained, stored_state(runtime.store))


def test_deciders_pool_their_work_and_a_new_one_goes_on_from_it(runtime):
    store = runtime.store
    runtime.process(random_posts(0, 100))
    one, two = (Scorer(store)(Tokenizer(store)(random_posts(seed, 70))) for seed in (1, 2))
    start, alone = MetaClassifier().state, []
    for batch in one, two:
        (decider := Decider(store))(batch)
        decider.share()
        alone.append(stored_state(store) - start)
        assert store.swap("a", WEIGHTS, store.read("a", WEIGHTS), None)

    first, second = Decider(store), Decider(store)
    first(one), second(two)
    for decider in first, second, first:
        decider.share()
    assert np.allclose(stored_state(store), start + sum(alone), atol=1e-4)
    assert first(one[:5]) == second(one[:5]) == Decider(store)(one[:5])


def test_the_stream_and_a_request_get_the_same_suggestions(runtime):
    list(runtime.replay("a", random_posts(0, 200)))
    runtime.suggester.refresh("a")
    texts = [event.text for event in random_posts(1, 20)]
    streamed = runtime.process([post(i, text, None) for i, text in enumerate(texts)])
    for result, asked in zip(streamed, runtime.suggester.suggest("a", texts), strict=True):
        assert [(s.tag, s.selected) for s in result.suggestions] == [(s.tag, s.selected) for s in asked]
        assert [s.confidence for s in result.suggestions] == pytest.approx(asked.confidences, abs=1e-5)


@pytest.mark.parametrize(("features", "hashes"), [(len(FEATURES) - 1, 4), (len(FEATURES), 0)])
def test_malformed_candidates_are_refused(runtime, features, hashes):
    candidates = Candidates(tokens=Tokens(event=post(1)), tags=["a"], features=bytes(features), hashes=bytes(hashes))
    with pytest.raises(InvalidInput, match="a hash and 55 features"):
        Decider(runtime.store)([candidates])


def test_a_replica_starts_anew_when_its_site_is_dropped(runtime):
    store, copy = runtime.store, Replica(runtime.store, "a")
    store.learn({"a": [entry(i, "rye", ["old"]) for i in range(5000)]})
    assert (copy.catch_up(), copy.catch_up(), len(copy.model)) == (5000, 0, 5000)
    store.drop("a")
    store.learn({"a": [entry("new", "rye", ["new"])]})
    copy.catch_up()
    assert copy.model.tags.keys == ["", "new"]


def test_endless_edits_do_not_grow_a_replica(runtime, monkeypatch):
    monkeypatch.setattr(replica, "_SPARE_POSTS", 10)
    copy, room = Replica(runtime.store, "a"), []
    for edit in range(60):
        runtime.store.learn({"a": [entry(1, f"word{edit}", ["tag"]), Entry(id="2")]})
        copy.catch_up()
        room.append(copy.model.forgotten)
    assert max(room) == 12
    assert len(copy.model) == 1


def test_a_replica_that_was_interrupted_halfway_reloads(runtime, monkeypatch):
    store, copy = runtime.store, Replica(runtime.store, "a")
    store.learn({"a": [entry(1, "rye", ["old"])]})
    copy.catch_up()
    store.learn({"a": [entry(1, "rye", ["new"])]})
    with monkeypatch.context() as patch:
        patch.setattr(copy.model, "_count", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            copy.catch_up()
    copy.catch_up()
    tags, _, _ = copy.model.score(Analyses(["rye"], ["rye"]))
    assert [copy.model.tags.names[tag] for tag in tags[0] if tag] == ["new"]


def test_readers_wait_only_for_changes_to_the_model_in_use(runtime, monkeypatch):
    copy, apply, waits = Replica(runtime.store, "a"), Model.apply, []
    monkeypatch.setattr(Model, "apply", lambda *given: (waits.append(copy.lock.locked()), apply(*given)))
    for post_id in 1, 2:
        runtime.store.learn({"a": [entry(post_id, "rye", ["bread"])]})
        copy.catch_up()
    assert waits == [False, True]


def test_all_sites_and_steps_with_equal_settings_share_an_analyzer(runtime, monkeypatch):
    analyzer.shared_analyzer.cache_clear()
    monkeypatch.setattr(analyzer, "Analyzer", made := Mock(wraps=analyzer.Analyzer))
    choose_text_settings(runtime.store, "c", TextSettings(language="de"))
    for site in "abc":
        runtime.process([post("1", site=site)])
        runtime.suggester.refresh(site)
    assert [call.args[0].language for call in made.call_args_list] == ["en", "de"]

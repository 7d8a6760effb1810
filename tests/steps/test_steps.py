"""The steps, called in turn as both runtimes call them."""

from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

from tagstream.decision.classifier import MetaClassifier
from tagstream.errors import InvalidPost
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Candidates, Entry, TextSettings, Tokens
from tagstream.model.features import FEATURES
from tagstream.model.model import Model
from tagstream.stores.base import DOCUMENTS
from tagstream.text.posts import PostAnalyzer, shared_analyzer
from tagstream_services.decider.step import Decider
from tagstream_services.learner.step import Learner, Relearner
from tagstream_services.pipeline import POSTS
from tagstream_services.runtime.batches import CandidateBatch, PostBatch
from tagstream_services.runtime.steps import Context
from tagstream_services.sites import replica
from tagstream_services.sites.replica import Replica
from tagstream_services.sites.results import latest_result
from tagstream_services.sites.settings import TEXT, configure_site, text_settings
from tagstream_services.sites.weights import StoredWeights, read_weights, write_weights
from tests.model.posts import Content, RandomSite, analyze, candidates, entry, model_of
from tests.steps.posts import MODEL, candidates_for, offered, post, process, random_posts, run


def stored_state(store):
    return read_weights(store, MODEL).classifier("a").state


def test_a_post_is_scored_before_it_is_learned(runtime):
    first, second = (process(runtime, [post(i)])[0] for i in (1, 2))
    assert (offered(first), offered(second)) == ([], ["bread"])


def test_only_a_posts_first_tags_are_a_test(runtime):
    results = process(runtime, [post(1, tags=None), post(1), post(1), post(2, deleted=True)])
    results += process(runtime, [post(1)])
    assert [result.held_out for result in results] == [True, True, False, False, False]


def test_sites_in_one_batch_stay_apart_and_in_order(runtime):
    runtime.send(POSTS, [post(1, tags=["of a"]), post(1, tags=["of b"], site="b")])
    events = [post(2, site="b"), post(2), post(3, site="b"), post(1, site="c")]
    assert runtime.send(POSTS, [*events, post(4, site="b"), post(4), post(4, site="b", deleted=True)]) == {}
    results = [latest_result(runtime.store, event.site, event.id) for event in events]
    assert list(map(offered, results)) == [["of b"], ["of a"], ["of b"], []]
    assert [runtime.store.size(ModelId(site)).posts for site in "abc"] == [3, 3, 1]


def test_suggestions_are_never_learned(runtime):
    process(runtime, [post(1)])
    before = runtime.store.fingerprint(MODEL)
    assert offered(process(runtime, [post(2, tags=None)])[0]) == ["bread"]
    assert runtime.store.fingerprint(MODEL) == before


def test_posts_that_are_already_learned_do_not_train_the_decider(runtime):
    posts = random_posts(0, 300)
    list(runtime.replay("a", posts))
    trained = stored_state(runtime.store)
    list(runtime.replay("a", posts))
    assert not np.array_equal(trained, MetaClassifier().state)
    assert np.array_equal(trained, stored_state(runtime.store))


def test_deciders_pool_their_work_and_a_new_one_goes_on_from_it(runtime):
    store, context = runtime.store, runtime.context
    process(runtime, random_posts(0, 100))
    one, two = (candidates_for(context, random_posts(seed, 70)) for seed in (1, 2))
    start, alone = MetaClassifier().state, []
    for batch in one, two:
        run(decider := Decider(context, MODEL), batch)
        decider.sync()
        alone.append(stored_state(store) - start)
        assert alone[-1].any()
        write_weights(store, MODEL, StoredWeights())

    first, second = Decider(context, MODEL), Decider(context, MODEL)
    run(first, one), run(second, two)
    for decider in first, second, first:
        decider.sync()
    assert np.allclose(stored_state(store), start + sum(alone), atol=1e-4)
    few = candidates_for(context, random_posts(1, 5))
    assert run(first, few) == run(second, few) == run(Decider(context, MODEL), few)


@pytest.mark.parametrize(("features", "hashes"), [(len(FEATURES) - 1, 4), (len(FEATURES), 0)])
def test_malformed_candidates_are_refused(runtime, features, hashes):
    candidates = Candidates(tokens=Tokens(event=post(1)), tags=["a"], features=bytes(features), hashes=bytes(hashes))
    with pytest.raises(InvalidPost, match="a hash and all its features"):
        run(Decider(runtime.context, MODEL), CandidateBatch.from_messages([candidates]))


def test_the_learner_relearns_into_a_wiped_store_with_the_settings_that_it_has_seen(runtime):
    store, learners_context, events = runtime.store, Context(runtime.store), [post(1, "Hochschuldidaktik")]
    configure_site(store, "a", TextSettings(language="de"))
    store.transact(partial(Learner(learners_context, MODEL), candidates_for(runtime.context, events)))
    before = store.fingerprint(MODEL)
    store.drop(MODEL)
    store.write(records={(MODEL, DOCUMENTS): {TEXT: None}})
    store.transact(partial(Relearner(learners_context, "a"), PostBatch.from_messages(events)))
    assert (text_settings(store, MODEL).language, store.fingerprint(MODEL)) == ("de", before)


def test_a_replica_starts_anew_when_its_model_is_dropped(runtime):
    store, copy = runtime.store, Replica(runtime.store, MODEL)
    store.write(entries={MODEL: [entry(i, "rye", ["old"]) for i in range(5000)]})
    for behind in 5000, 0:
        copy.catch_up()
        assert (copy.behind, len(copy.model)) == (behind, 5000)
    store.drop(MODEL)
    store.write(entries={MODEL: [entry("new", "rye", ["new"])]})
    copy.catch_up()
    assert copy.model.tags.keys == ["", "new"]


def test_suggestions_forget_a_deleted_post_within_the_refit_time_though_nothing_else_is_written(runtime, monkeypatch):
    clock, site, secret = Mock(return_value=1000.0), RandomSite(0, tags=10), Content("qqq waax", "zzz")
    monkeypatch.setattr(replica, "time", Mock(monotonic=clock))
    ledger = list(map(site.entry, range(600)))
    runtime.store.write(entries={MODEL: [entry(name, secret, site.tags[:1]) for name in "ab"] + ledger})
    for deleted in [], [Entry(id="a")], [Entry(id="b")]:
        runtime.store.write(entries={MODEL: deleted})
        runtime.suggester.refresh("a")
    model, expected = runtime.context.replicas[MODEL].model, candidates(model_of(ledger), [secret])
    assert candidates(model, [secret]) != expected
    clock.return_value += replica.REFIT_SECONDS
    runtime.suggester.refresh("a")
    assert candidates(model, [secret]) == expected


def test_a_replica_that_was_interrupted_halfway_reloads(runtime, monkeypatch):
    store, copy = runtime.store, Replica(runtime.store, MODEL)
    store.write(entries={MODEL: [entry(1, "rye", ["old"])]})
    copy.catch_up()
    store.write(entries={MODEL: [entry(1, "rye", ["new"])]})
    with monkeypatch.context() as patch:
        patch.setattr(copy.model, "_count", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            copy.catch_up()
    copy.catch_up()
    tags = copy.model.score(analyze(["rye"])).tags
    assert [copy.model.tags.names[tag] for tag in tags[0] if tag] == ["new"]


def test_readers_wait_only_for_changes_to_the_model_in_use(runtime, monkeypatch):
    copy, learn, waits = Replica(runtime.store, MODEL), Model.learn, []
    monkeypatch.setattr(Model, "learn", lambda *given: (waits.append(copy.lock.locked()), learn(*given)))
    for post_id in 1, 2:
        runtime.store.write(entries={MODEL: [entry(post_id, "rye", ["bread"])]})
        copy.catch_up()
    assert waits == [False, True]


def test_all_sites_and_steps_with_equal_settings_share_an_analyzer(runtime, monkeypatch):
    shared_analyzer.cache_clear()
    monkeypatch.setattr("tagstream.text.posts.PostAnalyzer", made := Mock(wraps=PostAnalyzer))
    configure_site(runtime.store, "c", TextSettings(language="de"))
    for site in "abc":
        process(runtime, [post("1", site=site)])
        runtime.suggester.refresh(site)
    assert sorted(call.args[0].language for call in made.call_args_list) == ["de", "en"]

"""A new site is set to German while its first posts are on their way. The change is refused, or reaches every post."""

from contextlib import closing, suppress
from functools import partial

import pytest

from tagstream.errors import InvalidSetting
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.base import Transaction
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tagstream.text.posts import shared_analyzer
from tagstream_services.learner.step import Learner, Relearner
from tagstream_services.operations.rebuild import start
from tagstream_services.runtime.batches import CandidateBatch, PostBatch, TokenBatch
from tagstream_services.runtime.steps import Context
from tagstream_services.scorer.step import Scorer
from tagstream_services.sites.settings import configure_site, text_settings
from tagstream_services.tokenizer.step import Tokenizer
from tests.steps.posts import MODEL, candidates_for, post, run

GERMAN, TEXT = TextSettings(language="de"), "Häuser"
POST = post(1, TEXT, ["Haus"])


@pytest.fixture(params=["sqlite", "redis"])
def stores(request, tmp_path):
    """Two connections, as two processes have."""
    url = request.param == "redis" and request.getfixturevalue("redis_url")
    connect = partial(RedisStore, url) if url else partial(SqliteStore, tmp_path)
    with closing(connect()) as one, closing(connect()) as other:
        yield one, other


def language_of_the_post(store):
    settings = text_settings(store, MODEL)
    assert store.entries(MODEL, ["1"])["1"].terms == shared_analyzer(settings.SerializeToString())([TEXT]).terms[0]
    return settings.language


@pytest.mark.parametrize("kind", [Learner, Relearner])
def test_a_change_between_the_learners_reads_and_its_write(stores, kind):
    store, other = stores
    candidates = candidates_for(context := Context(store), [POST])
    learn = partial(kind(context, "a"), candidates if kind is Learner else candidates.tokens.posts)
    learn(transaction := Transaction(store))
    configure_site(other, "a", GERMAN)
    assert not transaction.commit()
    store.transact(learn)
    assert language_of_the_post(store) == "de"


def test_a_first_post_before_any_one_of_the_changes_reads_and_writes(stores, monkeypatch):
    (store, other), languages = stores, []
    for moment in range(12):
        store.drop(MODEL)
        configure_site(store, "a", TextSettings(language="en"))
        learn = partial(Learner(context := Context(store), MODEL), candidates_for(context, [POST]))
        calls = iter(range(100))

        def racing(call, *given, calls=calls, moment=moment, learn=learn, **named):
            if next(calls) == moment:
                store.transact(learn)
            return call(*given, **named)

        with monkeypatch.context() as patch, suppress(InvalidSetting):
            for name in "get", "size", "write":
                patch.setattr(other, name, partial(racing, getattr(other, name)))
            configure_site(other, "a", GERMAN)
        if next(calls) <= moment:
            store.transact(learn)
        languages.append(language_of_the_post(store))
    assert (languages[0], languages[-1]) == ("en", "de")


def test_a_post_that_was_tokenized_before_the_change_is_scored_with_the_new_terms(runtime):
    context = runtime.context
    tokens = run(Tokenizer(context, "a"), PostBatch.from_messages([post(2, "Häusern")]))
    run(scorer := Scorer(context, MODEL), tokens)
    configure_site(runtime.store, "a", GERMAN)
    runtime.process(PostBatch.from_messages([POST]))
    (scored,) = run(scorer, TokenBatch.from_messages(tokens.to_messages())).to_messages()
    assert (scored.tags, scored.tokens.settings.language) == (["Haus"], "de")
    assert context.replicas[MODEL].model.language == "de"


def test_messages_with_other_settings_share_no_batch(runtime):
    (english,) = candidates_for(runtime.context, [POST]).to_messages()
    configure_site(runtime.store, "a", GERMAN)
    (german,) = candidates_for(runtime.context, [POST]).to_messages()
    assert TokenBatch.receive(english.tokens, 0, 0, 0) != TokenBatch.receive(german.tokens, 0, 0, 0)
    assert CandidateBatch.receive(english, 0, 0, 0) != CandidateBatch.receive(german, 0, 0, 0)


def test_a_standby_fixes_the_settings(runtime):
    configure_site(runtime.store, "a", TextSettings(language="en"))
    start(runtime.store, "a", TextSettings(word_classes="all"))
    configure_site(runtime.store, "a", TextSettings(language="en"))
    with pytest.raises(InvalidSetting, match="keeps language en, not de, while it has a standby"):
        configure_site(runtime.store, "a", GERMAN)

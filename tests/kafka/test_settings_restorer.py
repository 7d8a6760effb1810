"""A wiped Redis gets the operator's settings back, and nothing that was removed on purpose."""

from contextlib import closing
from dataclasses import replace

import pytest
import redis

from tagstream.messages_pb2 import Event, Result, TextSettings
from tagstream.stores.redis import RedisStore
from tagstream_services.operations.rebuild import add_standby
from tagstream_services.pipeline import PUBLISHER
from tagstream_services.publisher.sender import WebhookSender
from tagstream_services.runtime.batches import ResultBatch
from tagstream_services.runtime.kafka import settings_restorer
from tagstream_services.runtime.kafka.settings_restorer import SettingsRestorer
from tagstream_services.runtime.step_runner import StepRunner
from tagstream_services.runtime.steps import Context
from tagstream_services.sites.keys import create_key, read_keys, revoke_key
from tagstream_services.sites.models import site_models
from tagstream_services.sites.settings import change_policy, configure_site, site_policy, text_settings
from tagstream_services.sites.webhooks import remove_webhook, set_webhook, site_webhook
from tests.kafka.pipeline import eventually
from tests.publisher.receiver import SECRET, Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def store(redis_url, receiver, monkeypatch):
    monkeypatch.setattr(settings_restorer, "_COPY_SECONDS", 0)
    with closing(RedisStore(redis_url)) as store:
        set_webhook(store, "forum", receiver.url, SECRET)
        yield store


@pytest.fixture
def wipe(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client.flushall


def started_restorer(store):
    (restorer := SettingsRestorer(store, "test")).sync()
    return restorer


def test_settings_come_back_even_if_a_new_service_is_there_first(store, wipe, receiver):
    def settings():
        text = [text_settings(store, model) for model in site_models(store, "forum")]
        return text, [read(store, "forum") for read in (read_keys, site_webhook, site_policy)]

    create_key(store, "forum", "secret")
    configure_site(store, "forum", TextSettings(language="de"))
    change_policy(store, "forum", lambda policy: replace(policy, miss_cost=4))
    add_standby(store, "forum", TextSettings(language="en", tagger="lexicon", word_classes="open"))
    before, restorer = settings(), started_restorer(store)
    wipe()
    started_restorer(store)
    meanwhile = ResultBatch("forum", [Result(event=Event(site="forum", id="meanwhile"))])
    StepRunner(PUBLISHER, Context(store)).write([meanwhile], {})
    restorer.sync()
    assert settings() == before
    receiver.listen()
    with WebhookSender(store, lambda: True):
        eventually(lambda: receiver.posts() == {"meanwhile"})


def test_what_was_removed_or_set_anew_stands(store, wipe, receiver):
    key, restorer = create_key(store, "forum", "secret"), started_restorer(store)
    set_webhook(store, "moved", receiver.url)
    revoke_key(store, "forum", key)
    remove_webhook(store, "forum")
    restorer.sync()
    wipe()
    anew = set_webhook(store, "moved", receiver.url + "/anew")
    restorer.sync()
    assert (read_keys(store, "forum"), site_webhook(store, "forum"), site_webhook(store, "moved")) == ({}, None, anew)


def test_settings_are_restored_once_for_each_wipe(store, wipe):
    first, second = started_restorer(store), started_restorer(store)
    wipe()
    first.sync()
    remove_webhook(store, "forum")
    second.sync()
    assert site_webhook(store, "forum") is None


def test_a_service_that_was_frozen_restores_nothing(store, wipe, monkeypatch):
    restorer = started_restorer(store)
    monkeypatch.setattr(settings_restorer, "_TRUSTED_SECONDS", 0)
    wipe()
    restorer.sync()
    assert store.sites() == []

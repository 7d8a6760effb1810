"""A wiped Redis gets the operator's settings back, and nothing that was removed on purpose."""

from contextlib import closing
from dataclasses import replace

import pytest
import redis

from tagstream.messages_pb2 import Event, Result, TextSettings
from tagstream.stores.redis import RedisStore
from tagstream_services import documents
from tagstream_services.control.rebuild import add_standby
from tagstream_services.kafka import keeping
from tagstream_services.kafka.keeping import Keeper
from tagstream_services.keys import create_key, read_keys, revoke_key
from tagstream_services.models import models
from tagstream_services.publisher import outbox
from tagstream_services.publisher.results import publish
from tagstream_services.publisher.webhooks import remove_webhook, set_webhook, webhook_of

URL = "http://127.0.0.1/never-called"


@pytest.fixture
def store(redis_url, monkeypatch):
    monkeypatch.setattr(keeping, "_COPY_SECONDS", 0)
    with closing(RedisStore(redis_url)) as store:
        set_webhook(store, "forum", URL)
        yield store


@pytest.fixture
def wipe(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client.flushall


def keeper_of(store):
    (keeper := Keeper(store)).tend()
    return keeper


def test_settings_come_back_even_if_a_new_service_is_there_first(store, wipe):
    def settings():
        standby = documents.model_settings(store, models(store, "forum").standby)
        readers = read_keys, webhook_of, documents.text_settings, documents.policy
        return standby, [read(store, "forum") for read in readers]

    create_key(store, "forum", "secret")
    documents.choose_text_settings(store, "forum", TextSettings(language="de"))
    documents.change_policy(store, "forum", lambda policy: replace(policy, miss_cost=4))
    add_standby(store, "forum", TextSettings(language="en", tagger="lexicon", word_classes="open"))
    before, keeper = settings(), keeper_of(store)
    wipe()
    keeper_of(store)
    publish(store, [Result(event=Event(site="forum", id="meanwhile"))])
    keeper.tend()
    assert settings() == before
    assert store.count("forum", outbox.OUTBOX) == 1


def test_what_was_removed_or_set_anew_stands(store, wipe):
    key, keeper = create_key(store, "forum", "secret"), keeper_of(store)
    set_webhook(store, "moved", URL)
    revoke_key(store, "forum", key)
    remove_webhook(store, "forum")
    keeper.tend()
    wipe()
    anew = set_webhook(store, "moved", URL + "/anew")
    keeper.tend()
    assert (read_keys(store, "forum"), webhook_of(store, "forum"), webhook_of(store, "moved")) == ({}, None, anew)


def test_settings_are_restored_once_for_each_wipe(store, wipe):
    first, second = keeper_of(store), keeper_of(store)
    wipe()
    first.tend()
    remove_webhook(store, "forum")
    second.tend()
    assert webhook_of(store, "forum") is None


def test_a_service_that_was_frozen_restores_nothing(store, wipe, monkeypatch):
    keeper = keeper_of(store)
    monkeypatch.setattr(keeping, "_TRUSTED_SECONDS", 0)
    wipe()
    keeper.tend()
    assert store.sites() == []

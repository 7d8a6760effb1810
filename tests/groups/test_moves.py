"""What keeps a move from losing data. These need Kafka and Redis, and no service."""

from contextlib import closing

import pytest

from tagstream.errors import InvalidSetting, Unavailable
from tagstream.ledger import ModelId, entry_for
from tagstream.stores.redis import RedisStore
from tagstream_services.api import Site
from tagstream_services.operations import moves
from tagstream_services.pipeline import POSTS
from tagstream_services.publisher.outbox import OUTBOX
from tagstream_services.sites.models import serving_model
from tests.groups.layout import Layout
from tests.kafka.pipeline import fresh_settings, post

COPY, DROP = ("groups", "copy", "--site", "cooking"), ("groups", "drop", "--site", "cooking", "--group")


@pytest.fixture
def layout(tmp_path, kafka, redis_url):
    groups = {
        name: {"topic_prefix": fresh_settings(kafka).topic_prefix, "redis": f"{redis_url[:-1]}{database}"}
        for database, name in enumerate("ab")
    }
    (layout := Layout(tmp_path, kafka, groups)).options += ["--partitions", "1"]
    layout.put("cooking", "a")
    return layout


@pytest.fixture
def stores(layout):
    with closing(RedisStore(layout.groups["a"]["redis"])) as a, closing(RedisStore(layout.groups["b"]["redis"])) as b:
        learn(a, 1)
        yield a, b


def learn(store, post_id, tags=("bread",)):
    store.write(entries={serving_model(store, "cooking"): [entry_for(post(post_id, tags=tags), "bake")]})


def test_a_site_that_is_only_listed_elsewhere_is_reported_and_kept(layout, stores):
    assert layout.invoke("groups", "check").stderr == ""
    for group, fault in (("b", "with data that the site's own group may lack"), (None, "which is in no group")):
        layout.put("cooking", group)
        result = layout.invoke("groups", "check")
        assert (result.exit_code, f"Error: group a holds site cooking, {fault}" in result.stderr) == (1, True)
    layout.put("cooking", "b")
    with pytest.raises(InvalidSetting, match="may lack"):
        layout.run(*DROP, "a")
    layout.put("cooking", "b", moving_to="a")
    learn(stores[1], 2)
    with pytest.raises(InvalidSetting, match="group a holds site cooking"):
        layout.run(*COPY)
    assert list(stores[0].entries(ModelId("cooking"), ["1", "2"])) == ["1"]
    layout.run(*DROP, "a", "--force")
    assert stores[0].models() == []


def test_a_post_that_the_copy_missed_is_noticed(layout, stores, monkeypatch):
    layout.put("cooking", "a", moving_to="b")
    copy_records = moves._copy_records
    with monkeypatch.context() as patch:
        patch.setattr(moves, "_copy_records", lambda *given: (learn(stores[0], 2), copy_records(*given)))
        with pytest.raises(Unavailable, match="has changed while it was copied"):
            layout.run(*COPY)
    layout.run(*COPY)
    learn(stores[0], 3, tags=None)  # which leaves the fingerprint as it is
    layout.put("cooking", "b")
    assert layout.invoke("groups", "check").exit_code == 1
    with pytest.raises(InvalidSetting, match="may lack"):
        layout.run(*DROP, "a")

    layout.put("cooking", "a")
    layout.run(*DROP, "b")
    assert (len(stores[0].entries(ModelId("cooking"), ["1", "2", "3"])), stores[1].models()) == (3, [])


def test_a_copy_waits_for_the_webhooks_deliveries(layout, stores, monkeypatch):
    monkeypatch.setattr(RedisStore, "wait_until_durable", lambda _: None)
    layout.run("webhook", "set", "http://127.0.0.1/never-called", "--site", "cooking")
    stores[0].write(records={("cooking", OUTBOX): {"result/1": b""}})
    layout.put("cooking", "a", moving_to="b")
    monkeypatch.setattr(moves, "_DELIVERY_SECONDS", 0)
    with pytest.raises(Unavailable, match="1 deliveries wait"):
        layout.run(*COPY)


def test_a_site_that_is_open_takes_no_change_while_it_moves_or_after(layout, stores):
    with Site("cooking", kafka=layout.kafka, groups_file=layout.path) as site:
        changes = [
            lambda: site.learn([{"id": 2, "text": "Rye", "tags": ["bread"]}]),
            lambda: site.configure(miss_cost=2),
            lambda: site.erase(post=1),
        ]
        layout.put("cooking", "a", moving_to="b")
        assert site.status().items() >= {"group": "a", "moving_to": "b", "posts": 1}.items()
        for change in (*changes, lambda: layout.run("keys", "create", "--site", "cooking")):
            with pytest.raises(Unavailable, match="moving to group b"):
                change()
        assert list(site._runtime.send(POSTS, [post(2, site="cooking")])) == ["cooking"]  # as a connector would
        layout.put("cooking", "b")
        for call in (*changes, site.status, lambda: site.suggest("Rye")):
            with pytest.raises(InvalidSetting, match="site cooking is in group b, and this is group a"):
                call()

"""What a process reads depends on what has changed, and not on how many sites there are."""

import pytest

from tagstream.decision.classifier import MetaClassifier
from tagstream.ledger import ModelId
from tagstream.model.features import FEATURE_LIST
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.gateway.state import Gateway
from tagstream_services.monitoring.recorder import SizeExporter
from tagstream_services.pipeline import POSTS
from tagstream_services.publisher.sender import WebhookSender
from tagstream_services.sites.keys import create_key, digest
from tagstream_services.sites.webhooks import set_webhook
from tagstream_services.sites.weights import WEIGHTS, StoredWeights, write_weights
from tests.kafka.pipeline import eventually, post
from tests.publisher.receiver import SECRET

pytestmark = pytest.mark.parametrize("store", ["sqlite", "redis"], indirect=True)


def test_upkeep_reads_only_the_sites_that_have_changed(store, watched, runtime, other_process):
    runtime.send(POSTS, [post(1, site=site) for site in "abc"])
    for site in "abc":
        set_webhook(store, site, "http://127.0.0.1/never-called", SECRET)
    gateway, sizes, sender = Gateway(runtime, GatewaySettings()), SizeExporter(store, "gateway"), WebhookSender(store)

    def sites_read_by_upkeep():
        watched.reads.clear()
        for work in gateway._read_keys, gateway._follow_models, runtime.sync, runtime.evict_sites, sizes.export:
            work()
        sender._changed_sites()
        eventually(lambda: not runtime.context.sites.updates.sites())
        return watched.sites_read()

    assert sites_read_by_upkeep() == {"a", "b", "c"}
    eventually(lambda: not sites_read_by_upkeep())
    other_process.send(POSTS, [post(2, "espresso", ["coffee"], "b")])
    key = create_key(store, "new", "secret")
    assert sites_read_by_upkeep() == {"b", "new"}
    assert runtime.suggester.suggest("b", ["espresso"])[0].tags[0] == "coffee"
    assert (list(gateway.keys["new"]), runtime.suggester.is_loaded("new")) == ([digest(key)], False)


def test_weights_are_fetched_only_when_they_have_changed(store, watched, runtime, other_process):
    def confidence_and_fetches():
        watched.reads.clear()
        runtime.suggester.refresh("a")
        return runtime.suggester.suggest("a", ["bread"])[0][0].confidence, watched.reads["a", WEIGHTS]

    other_process.send(POSTS, [post(1, site="a")])
    confidence, fetches = confidence_and_fetches()
    assert fetches == 1
    other_process.send(POSTS, [post(2, tags=None, site="a")])
    write_weights(
        store, ModelId("b"), halved := StoredWeights(MetaClassifier.serialize(MetaClassifier().state / 2), FEATURE_LIST)
    )
    assert confidence_and_fetches() == (confidence, 0)
    write_weights(store, ModelId("a"), halved)
    new_confidence, fetches = confidence_and_fetches()
    assert (new_confidence != confidence, fetches) == (True, 1)

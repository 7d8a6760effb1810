"""`tagstream run gateway` among the real services, on a broker and a Redis that it may stop."""

import pytest

from deploy.local import KafkaServer
from deploy.local.services import SERVICES
from tagstream_services.keys import create_key
from tagstream_services.publisher.outbox import recent_error
from tagstream_services.publisher.webhooks import set_webhook
from tests.gateway.served import Served, refusal
from tests.kafka.pipeline import Pipeline, eventually, fresh_settings
from tests.publisher.receiver import SECRET, Receiver


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployment")
    with KafkaServer(folder / "kafka") as broker, Pipeline(folder, fresh_settings(broker.address)) as pipeline:
        key = create_key(pipeline.store, "forum", "secret")
        place = ["--kafka", broker.address, "--redis", pipeline.redis.url]
        place += ["--topic-prefix", pipeline.settings.topic_prefix, "--partitions", str(pipeline.settings.partitions)]
        gateway = Served(folder / "gateway", place=place, command=("run", "gateway"))
        pipeline.instances.append(gateway)
        gateway.launch()
        pipeline.start(*SERVICES)
        gateway.wait_until_ready()
        site = gateway.site("forum", key).teach()
        eventually(lambda: len(site.suggested("sourdough espresso blade")) == 3)
        yield broker, pipeline, gateway, site


def test_a_post_sent_over_http_reaches_a_webhook_that_was_down(deployment):
    _, pipeline, _, site = deployment
    with Receiver() as webhook:
        set_webhook(pipeline.store, site.name, webhook.url, SECRET, replays=False)
        site.put("while/down", "sour espresso")
        eventually(lambda: recent_error(pipeline.store, site.name))
        webhook.listen()
        site.put("once-up", "a blunt blade")
        eventually(lambda: webhook.posts() >= {"while/down", "once-up"})
    pushed = {call.data["id"]: call.data["suggestions"] for call in webhook.taken}
    assert [pushed[post][0]["tag"] for post in ("while/down", "once-up")] == ["coffee", "knives"]
    assert site("GET", "/posts/while%2Fdown/suggestions").json()["suggestions"] == pushed["while/down"]


def test_suggest_outlives_redis_and_kafka(deployment):
    broker, pipeline, gateway, site = deployment
    pipeline.redis.kill()
    eventually(lambda: gateway.http.get("/readyz").json() == {"status": "degraded"})
    assert refusal(site("GET", "/posts/1/suggestions")) == (503, None)
    site.put(1, "Kafka alone makes a post durable")
    pipeline.redis.start()
    eventually(lambda: gateway.http.get("/readyz").json() == {"status": "ok"})

    pipeline.redis.kill()
    broker.kill()
    refused = site("PUT", "/posts/2", json={"text": "a loaf"})
    assert (refusal(refused), refused.headers["retry-after"]) == ((503, None), "2")
    assert site.suggested("espresso")[0] == "coffee"
    assert refusal(gateway.site(site.name)("POST", "/suggest", json={"text": "a"})) == (401, "Authorization")

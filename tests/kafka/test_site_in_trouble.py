"""Only a bad post is a dead letter. A site in trouble loses no post, shows in status and alerts, and stops no other."""

import json
from collections import defaultdict

import pytest
import redis
from click.testing import CliRunner

from deploy.local.services import SERVICES
from tagstream.decision.classifier import MetaClassifier
from tagstream.errors import InvalidInput
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Candidates, Event, Tokens
from tagstream.stores.redis_connection import SiteKeys
from tagstream_services.cli import tagstream
from tagstream_services.pipeline import PUBLISHER
from tagstream_services.runtime.kafka.dead_letters import read_dead_letters
from tagstream_services.runtime.steps import LARGEST_BATCH
from tagstream_services.sites.results import latest_result
from tagstream_services.sites.webhooks import SETTING, WEBHOOK, set_webhook
from tagstream_services.sites.weights import StoredWeights, write_weights
from tests.kafka.pipeline import Pipeline, eventually, fresh_settings, post, replay
from tests.publisher.receiver import SECRET, Receiver
from tests.replay import commands

pytestmark = pytest.mark.whole_stack

MANY = 2 * LARGEST_BATCH + 200  # so that each of the two partitions holds more than one batch


@pytest.fixture(scope="module")
def pipeline(kafka, tmp_path_factory):
    with Pipeline(tmp_path_factory.mktemp("site-in-trouble"), fresh_settings(kafka)) as running:
        running.start(*SERVICES)
        yield running


def events(site, rows):
    return [
        Event(site=site, id=row["id"], deleted=True)
        if row.get("deleted")
        else post(row["id"], row["text"], row["tags"], site)
        for row in rows
    ]


def new_posts(site, count, first=0):
    return events(site, commands.posts(count, first))


def write_in_turns(pipeline, *lists):
    """To one partition, with one event of each list after the other."""
    pipeline.write("posts", *(event.SerializeToString() for turn in zip(*lists, strict=True) for event in turn))


def assert_each_answered_once_and_in_order(pipeline, site):
    sent, answered = defaultdict(list), defaultdict(list)
    for record in pipeline.records("posts"):
        if Event.FromString(record.value).site == site:
            sent[record.partition].append(record.offset)
    for result in pipeline.results(site):
        answered[result.event.arrival.partition].append(result.event.arrival.offset)
    assert sent
    assert answered == sent


def status(pipeline, site):
    """The exit code, the errors and the warnings."""
    done = CliRunner().invoke(
        tagstream, ["status", "--json", "--site", site, *pipeline.options], catch_exceptions=False
    )
    found = json.loads(done.stdout)
    return done.exit_code, "\n".join(found["errors"]), "\n".join(found["warnings"])


def assert_trouble_shows(pipeline, service, site, healthy):
    held = f"the {service} holds back the posts of site {site},"
    code, errors, _ = status(pipeline, site)
    assert code == 1
    assert held in errors
    code, errors, warnings = status(pipeline, healthy)
    assert (code, errors) == (0, "")
    assert held in warnings

    def site_errors(name):
        return pipeline[service].metric("tagstream_site_errors_total", service=service, site=name)

    before = site_errors(site)
    eventually(lambda: site_errors(site) > before)
    assert site_errors(healthy) == 0
    assert pipeline[service].get("/healthz")[0] == 200


def wait_until_none_is_held(pipeline):
    eventually(lambda: not any(one.held_sites or one.waiting for one in pipeline.cluster.progress().values()), 120)


def test_unusable_weights_hold_a_sites_posts_until_they_are_repaired(pipeline):
    shipped = MetaClassifier().state
    damage = {
        "wrong-size": StoredWeights(MetaClassifier.serialize(shipped[:-1])),
        "other-features": StoredWeights(MetaClassifier.serialize(shipped), "0badf00d"),
    }
    earlier, decider = len(read_dead_letters(pipeline.cluster)), pipeline["decider"]
    decider.stop()  # so that it meets all of the following in one batch
    for site, weights in damage.items():
        write_weights(pipeline.store, ModelId(site), weights)
    write_in_turns(pipeline, *(new_posts(site, 10) for site in (*damage, "healthy")))
    eventually(
        lambda: len(pipeline.records("candidates")) >= 30 and pipeline.store.size(ModelId("healthy")).posts == 10
    )
    for site in ("healthy", "wrong-size"):
        without_features = Candidates(tokens=Tokens(event=Event(site=site, id="bad")), tags=["bread"])
        pipeline.write("candidates", without_features.SerializeToString())
    write_in_turns(pipeline, *(new_posts(site, 10, 10) for site in (*damage, "healthy")))
    eventually(lambda: pipeline.store.size(ModelId("healthy")).posts == 20)

    def rejected():
        letters = read_dead_letters(pipeline.cluster)[earlier:]
        subjects = [(letter.service, Candidates.FromString(letter.value).tokens.event) for letter in letters]
        return [(service, event.site, event.id) for service, event in subjects]

    decider.start()
    pipeline.drain()
    assert rejected() == [("decider", "healthy", "bad")]
    assert_each_answered_once_and_in_order(pipeline, "healthy")
    for site in damage:
        assert pipeline.results(site) == []
        assert_trouble_shows(pipeline, "decider", site, "healthy")
    assert "0badf00d" in status(pipeline, "other-features")[1]
    with pytest.raises(InvalidInput, match="the decider holds back the posts of site other-features"):
        replay(pipeline.cluster, pipeline.store, "other-features", new_posts("other-features", 1, 20), 1)

    decider.kill()
    pipeline.send(new_posts("wrong-size", MANY, 20) + new_posts("healthy", 10, 20))
    decider.start()
    pipeline.drain()
    assert_each_answered_once_and_in_order(pipeline, "healthy")
    assert pipeline.results("wrong-size") == []

    commands.run("repair", "--site", "wrong-size", *pipeline.options)
    pipeline.send(new_posts("wrong-size", 10, 20 + MANY))  # these must not overtake
    eventually(lambda: pipeline.cluster.progress()["decider"].held_sites == {"other-features"}, 120)
    assert pipeline.results("other-features") == []
    commands.run("repair", "--site", "other-features", *pipeline.options)
    wait_until_none_is_held(pipeline)
    for site in (*damage, "healthy"):
        assert_each_answered_once_and_in_order(pipeline, site)
        assert status(pipeline, site) == (0, "", "")
    assert rejected() == [("decider", "healthy", "bad"), ("decider", "wrong-size", "bad")]


def test_a_damaged_ledger_holds_a_sites_posts_at_the_learner(pipeline, tmp_path, monkeypatch):
    earlier, learner = len(read_dead_letters(pipeline.cluster)), pipeline["learner"]
    rows, model, healthy = commands.posts(20), ModelId("damaged"), ModelId("bystander")
    pipeline.send(events("damaged", rows))
    eventually(lambda: pipeline.store.size(model).posts == 20)
    # The scorer reads the ledger for this, and so not again once it is damaged.
    rows.append({"id": "19", "deleted": True})
    pipeline.send(events("damaged", rows[-1:]))
    pipeline.drain()

    def send(more, bystanders):
        rows.extend(more)
        pipeline.send(events("damaged", more) + bystanders)

    with redis.Redis.from_url(pipeline.redis.url) as client:
        sound = client.hget(ledger := SiteKeys.of(model).ledger, "0")
        client.hset(ledger, "0", b"\xff")
        learner.stop()  # so that it meets all of the following in one batch
        send([rows[1] | {"id": "0"}, *commands.posts(10, 20)], new_posts("bystander", 10))
        pipeline.write("candidates", b"\xff")
        eventually(lambda: len(pipeline.results("bystander")) == 10 and len(pipeline.results("damaged")) == len(rows))
        learner.start()
        pipeline.drain()
        assert pipeline.store.size(healthy).posts == 10
        assert_trouble_shows(pipeline, "learner", "damaged", "bystander")

        learner.kill()
        edits = [rows[2] | {"id": "0"}, rows[2] | {"id": "21"}, {"id": "22", "deleted": True}]
        send(commands.posts(MANY, 30) + edits, new_posts("bystander", 10, 10))
        learner.start()
        pipeline.drain()
        assert pipeline.store.size(healthy).posts == 20
        assert any("damaged" in position.held for position in pipeline.positions().values())
        client.hset(ledger, "0", sound)

    wait_until_none_is_held(pipeline)
    monkeypatch.chdir(tmp_path)
    assert pipeline.store.fingerprint(model) == commands.clean_build(rows)
    assert status(pipeline, "damaged") == (0, "", "")
    letters = read_dead_letters(pipeline.cluster)[earlier:]
    assert sorted((letter.service, letter.value) for letter in letters) == [("decider", b"\xff"), ("learner", b"\xff")]


def test_held_candidates_that_expire_are_learned_from_posts(pipeline):
    model = ModelId("expired")
    with redis.Redis.from_url(pipeline.redis.url) as client:
        client.set(centroid := SiteKeys.of(model).centroid + "bread", "not a hash")
        write_in_turns(pipeline, *([post(n, site=site) for n in range(10)] for site in ("expired", "neighbour")))
        pipeline.drain()
        assert pipeline.positions()[0].held.keys() == {"expired"}
        assert [pipeline.store.size(ModelId(site)).posts for site in ("expired", "neighbour")] == [0, 10]
        pipeline.expire("candidates")
        eventually(lambda: pipeline["learner"].logged("rebuilding from posts"))
        client.delete(centroid)
    eventually(lambda: pipeline.store.size(model).posts == 10)


def test_a_site_that_stays_held_in_one_partition_goes_on_in_the_other(pipeline):
    write_weights(pipeline.store, ModelId("split"), StoredWeights(b"junk"))
    foreign = Candidates(tokens=Tokens(event=Event(site="split", id="foreign")), feature_list="0badf00d")
    pipeline.write("candidates", foreign.SerializeToString())
    sent = [location.partition for location in pipeline.send(new_posts("split", 20))]
    pipeline.drain()
    commands.run("repair", "--site", "split", *pipeline.options)
    eventually(lambda: len(pipeline.results("split")) == sent.count(1) > 0)
    pipeline.expire("candidates")
    wait_until_none_is_held(pipeline)
    assert pipeline["decider"].logged("records have expired unhandled")


def test_a_damaged_webhook_holds_a_sites_results_at_the_publisher(pipeline):
    earlier, store = read_dead_letters(pipeline.cluster), pipeline.store
    store.write(records={("hooked", WEBHOOK): {SETTING: b"\xff"}})
    for version in (1, 2):
        write_in_turns(
            pipeline, *([post(n, site=site, version=version) for n in range(10)] for site in ("hooked", "plain"))
        )
    pipeline.drain()
    assert [latest_result(store, "plain", str(n)).event.version for n in range(10)] == [2] * 10
    assert latest_result(store, "hooked", "0") is None
    assert pipeline.positions(PUBLISHER)[0].held.keys() == {"hooked"}
    assert_trouble_shows(pipeline, "publisher", "hooked", "plain")
    with Receiver() as receiver:
        set_webhook(store, "hooked", receiver.listen().url, SECRET)
        eventually(lambda: all(receiver.versions(str(n))[-1:] == [2] for n in range(10)))
    wait_until_none_is_held(pipeline)
    assert status(pipeline, "hooked") == (0, "", "")
    assert read_dead_letters(pipeline.cluster) == earlier

"""Services and Redis stop, crash and come back, and nothing is lost."""

import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest
import redis

from tagstream.errors import Unavailable
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Event
from tagstream_services.pipeline import LEARNER
from tagstream_services.runtime.kafka.dead_letters import read_dead_letters
from tagstream_services.runtime.kafka.positions import Position, StoredPositions
from tests.kafka.pipeline import TOY, Pipeline, eventually, fresh_settings, lags, post, replay
from tests.kafka.toy_pipeline import GO, SYNCED, WAITING

pytestmark = pytest.mark.whole_stack


def waiting_posts(site, numbers):
    """A scorer stays in the middle of their batch until `let_go`."""
    return [post(n, "wait", site=site) for n in numbers]


def is_waiting(toys, scorer, site):
    return toys.store.get(site, WAITING, [str(scorer.process.pid)]) != [None]


def let_go(toys, site):
    toys.store.write(records={(site, WAITING): {GO: b""}})


def answers(pipeline, site):
    return Counter(int(result.event.id) for result in pipeline.results(site))


def learned(pipeline, site):
    return pipeline.store.size(ModelId(site)).posts


def test_sigterm_and_rebalances_neither_lose_nor_repeat(toys):
    [second] = toys.start("scorer")
    toys.send(waiting_posts("sigterm", range(4000)))
    try:
        eventually(lambda: is_waiting(toys, second, "sigterm"))
        second.process.terminate()
        eventually(lambda: second.get("/healthz")[1] == "stopping\n")
    finally:
        let_go(toys, "sigterm")
    assert second.process.wait(60) == 0
    assert toys.store.get("sigterm", SYNCED, [str(second.process.pid)]) == [b""]
    toys.drain()
    assert answers(toys, "sigterm") == Counter(range(4000))
    assert [line["partitions"] for line in toys["scorer"].logged("assigned")][-2:] in ([[0], [0, 1]], [[1], [0, 1]])


def test_a_killed_scorer_and_a_frozen_learner_lose_nothing(toys):
    frozen = toys["learner"]
    toys.send(post(n, site="crash") for n in range(1500))
    eventually(lambda: learned(toys, "crash"))
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        toys.send(waiting_posts("crash", range(1500, 2500)))
        eventually(lambda: is_waiting(toys, toys["scorer"], "crash"))
        toys["scorer"].kill()
        let_go(toys, "crash")
        assert lags(toys.cluster)["scorer"] > 0
        toys["scorer"].launch()
        [second] = toys.start("learner")
        toys.send(Event(site="crash", id=str(n), deleted=True) for n in range(2000))
        toys.drain()
        assert learned(toys, "crash") == 500
        fingerprint = toys.store.fingerprint(ModelId("crash"))
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    second.stop()
    toys.send([post(1, site="thawed")])
    eventually(lambda: learned(toys, "thawed"))
    assert toys.store.fingerprint(ModelId("crash")) == fingerprint
    assert {int(result.event.id) for result in toys.results("crash") if result.event.text} == set(range(2500))


def test_redis_is_waited_for_and_its_lost_tail_is_learned_again(toys):
    toys.drain()
    letters = read_dead_letters(toys.cluster)
    files = toys.redis.folder / "appendonlydir"
    toys.redis.stop()
    earlier = shutil.copytree(files, toys.folder / "earlier")
    toys.send(post(n, site="outage") for n in range(100))
    tokenizer = toys["tokenizer"]
    eventually(lambda: tokenizer.metric("tagstream_errors_total") >= 2)
    status, reason = tokenizer.get("/healthz")
    assert (status, "cannot use Redis" in reason) == (503, True)
    eventually(lambda: tokenizer.metric("tagstream_consumer_lag_messages") == 100)
    toys["learner"].stop()
    assert toys["learner"].process.returncode == 0

    toys.redis.start()
    eventually(lambda: len(answers(toys, "outage")) == 100)
    with pytest.raises(Unavailable, match="the learner has made no progress"):
        replay(toys.cluster, toys.store, "outage", [post(100, site="outage")], 1, patience=4)
    toys["learner"].start()
    toys.drain()
    assert answers(toys, "outage") == Counter(range(101))
    assert tokenizer.get("/healthz")[0] == 200

    toys.redis.kill()
    shutil.rmtree(files)
    earlier.rename(files)
    toys.redis.start()
    eventually(lambda: learned(toys, "outage") == 101)
    assert read_dead_letters(toys.cluster) == letters


def test_a_refusal_by_redis_makes_no_dead_letter(toys):
    letters = read_dead_letters(toys.cluster)
    with redis.Redis.from_url(toys.redis.url) as client:
        client.execute_command("ACL", "SETUSER", "default", "-smembers")
        try:
            toys.send([post(1, site="refused")])
            eventually(lambda: "too few rights" in toys["scorer"].get("/healthz")[1])
        finally:
            client.execute_command("ACL", "SETUSER", "default", "+smembers")
    eventually(lambda: learned(toys, "refused"))
    assert read_dead_letters(toys.cluster) == letters


def test_a_wiped_redis_is_rebuilt_from_posts_once_candidates_have_expired(toys):
    toys.send(post(n, f"word{n % 7} bread", site="wiped", version=2) for n in range(700))
    toys.send([post(1, "stale", site="wiped", version=1), post(2, "edited", site="wiped")])
    toys.drain()
    toys.expire("candidates")
    toys.send([Event(site="wiped", id="3", deleted=True)])
    toys.drain()
    fingerprint, positions = toys.store.fingerprint(ModelId("wiped")), toys.positions()

    toys.wipe_redis()
    eventually(lambda: toys.positions() == positions)
    assert learned(toys, "wiped") == 699
    assert toys.store.fingerprint(ModelId("wiped")) == fingerprint


def test_a_position_beyond_the_topics_end_is_given_up(toys):
    toys.drain()
    for partition, position in toys.positions().items():
        StoredPositions(toys.store, LEARNER).replace(partition, position, Position(10**9))
    toys.send(post(n, site="beyond") for n in range(10))
    eventually(lambda: learned(toys, "beyond") == 10)


def test_a_bug_ends_the_service_without_committing_or_quoting_the_post(kafka, tmp_path):
    with Pipeline(tmp_path, fresh_settings(kafka), TOY) as own:
        _, scorer = own.start("tokenizer", "scorer")
        own.send([post(1, "a secret bug")])
        assert scorer.process.wait(30) == 1
        assert scorer.logged("unexpected error")[0]["exception"] == "KeyError"
        assert "secret" not in scorer.log.read_text()
        assert lags(own.cluster)["scorer"] == 1


def test_the_watchdog_ends_a_process_that_is_stuck():
    program = """
import threading
from tagstream_services.monitoring.health import HealthCheck
with HealthCheck(stuck_seconds=0.1).watchdog():
    threading.Event().wait()
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=30)
    assert ended.returncode == 1
    assert "no progress" in ended.stderr

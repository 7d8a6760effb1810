"""Services and Redis stop, crash and come back, and nothing is lost."""

import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest
import redis

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Event
from tagstream_services.kafka import clients, dead_letters
from tagstream_services.kafka.lag import lags
from tagstream_services.kafka.replay import replay
from tests.kafka.pipeline import TOY, Pipeline, eventually, fresh_settings, post


def slow_posts(site, count):
    return [post(n, "slow", site=site) for n in range(count)]


def answers(pipeline, site):
    return Counter(int(result.event.id) for result in pipeline.results(site))


def wait_until_at_work(instance):
    before = instance.metric("tagstream_messages_total")
    eventually(lambda: instance.metric("tagstream_messages_total") > before)


def test_sigterm_and_rebalances_neither_lose_nor_repeat(toys):
    [second] = toys.start("scorer")
    toys.send(slow_posts("sigterm", 4000))
    wait_until_at_work(second)
    second.stop()
    assert second.process.returncode == 0
    toys.drain()
    assert answers(toys, "sigterm") == Counter(range(4000))
    assert [line["partitions"] for line in toys["scorer"].logged("assigned")][-2:] in ([[0], [0, 1]], [[1], [0, 1]])


def test_a_killed_scorer_and_a_frozen_learner_lose_nothing(toys):
    frozen = toys["learner"]
    toys.send(slow_posts("crash", 2500))
    wait_until_at_work(frozen)
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        toys["scorer"].kill()
        assert lags(toys.settings)["scorer"] > 0
        toys["scorer"].launch()
        [second] = toys.start("learner")
        toys.send(Event(site="crash", id=str(n), deleted=True) for n in range(2000))
        toys.drain()
        assert toys.store.size("crash").posts == 500
        fingerprint = toys.store.fingerprint("crash")
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    second.stop()
    toys.send([post(1, site="thawed")])
    eventually(lambda: toys.store.size("thawed").posts)
    assert toys.store.fingerprint("crash") == fingerprint
    assert {int(result.event.id) for result in toys.results("crash") if result.event.text} == set(range(2500))


def test_redis_is_waited_for_and_its_lost_tail_is_learned_again(toys):
    toys.drain()
    letters = dead_letters.read(toys.settings)
    files = toys.redis.folder / "appendonlydir"
    toys.redis.stop()
    earlier = shutil.copytree(files, toys.folder / "earlier")
    toys.send(post(n, site="outage") for n in range(100))
    scorer = toys["scorer"]
    eventually(lambda: scorer.metric("tagstream_errors_total") >= 2)
    status, reason = scorer.get("/healthz")
    assert (status, "cannot use Redis" in reason) == (503, True)
    eventually(lambda: scorer.metric("tagstream_consumer_lag_messages") == 100)
    toys["learner"].stop()
    assert toys["learner"].process.returncode == 0

    toys.redis.start()
    with pytest.raises(Unavailable, match="the learner has made no progress"):
        list(replay([post(100, site="outage")], toys.settings, toys.store, lambda: 1, patience=4))
    toys["learner"].start()
    toys.drain()
    assert answers(toys, "outage") == Counter(range(101))
    assert scorer.get("/healthz")[0] == 200

    toys.redis.kill()
    shutil.rmtree(files)
    earlier.rename(files)
    toys.redis.start()
    eventually(lambda: toys.store.size("outage").posts == 101)
    assert dead_letters.read(toys.settings) == letters


def test_a_refusal_by_redis_makes_no_dead_letter(toys):
    with redis.Redis.from_url(toys.redis.url) as client:
        client.execute_command("ACL", "SETUSER", "default", "-smembers")
        try:
            toys.send([post(1, site="refused")])
            eventually(lambda: "smembers" in toys["scorer"].get("/healthz")[1])
        finally:
            client.execute_command("ACL", "SETUSER", "default", "+smembers")
    eventually(lambda: toys.store.size("refused").posts)


def test_a_wiped_redis_is_rebuilt_from_posts_once_candidates_have_expired(toys):
    toys.send(post(n, f"word{n % 7} bread", site="wiped", version=2) for n in range(700))
    toys.send([post(1, "stale", site="wiped", version=1), post(2, "edited", site="wiped")])
    toys.drain()
    with clients.admin(toys.settings) as admin:
        admin.delete_records({partition: span.stop for partition, span in toys.spans("candidates").items()})
    toys.send([Event(site="wiped", id="3", deleted=True)])
    toys.drain()
    fingerprint, positions = toys.store.fingerprint("wiped"), toys.store.positions()

    with redis.Redis.from_url(toys.redis.url) as client:
        client.flushall()
    eventually(lambda: toys.store.positions().items() >= positions.items())
    assert toys.store.size("wiped").posts == 699
    assert toys.store.fingerprint("wiped") == fingerprint


def test_a_position_beyond_the_topics_end_is_given_up(toys):
    toys.drain()
    positions = toys.store.positions()
    toys.store.learn({}, {p: (positions.get(p), 10**9) for p in (0, 1)})
    toys.send(post(n, site="beyond") for n in range(10))
    eventually(lambda: toys.store.size("beyond").posts == 10)


def test_a_bug_ends_the_service_without_committing_or_quoting_the_post(kafka, tmp_path):
    with Pipeline(tmp_path, fresh_settings(kafka), TOY) as own:
        _, scorer = own.start("tokenizer", "scorer")
        own.send([post(1, "a secret bug")])
        assert scorer.process.wait(30) == 1
        assert scorer.logged("unexpected error")[0]["exception"] == "KeyError"
        assert "secret" not in scorer.log.read_text()
        assert lags(own.settings)["scorer"] == 1


def test_the_watchdog_ends_a_process_that_is_stuck():
    program = """
import time
from tagstream_services.kafka.health import Health
with Health(stuck_seconds=0.1).watched():
    time.sleep(60)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=30)
    assert ended.returncode == 1
    assert "no progress" in ended.stderr

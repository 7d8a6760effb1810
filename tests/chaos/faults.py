"""The faults. Each strikes, checks that it has had its effect, and yields at the moment from which recovery counts."""

import os
import shutil
import time
from collections.abc import Callable
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import NamedTuple

import redis

from tagstream_services.kafka import clients
from tagstream_services.publisher import outbox
from tests.chaos.cluster import PATIENCE, SERVICES, start_together, until
from tests.chaos.workload import SITES


class Fault(NamedTuple):
    name: str
    act: Callable
    arguments: tuple = ()


def _victim(run, service):
    """An instance that is at work."""
    members = run.services[service]
    return run.chance.choice(
        until(lambda: [m for m in members if m.healthy and (service == "gateway" or m.partitions)])
    )


def signal_service(run, service, signal):
    (victim := _victim(run, service)).doomed = True
    (process := victim.process).send_signal(signal)
    yield
    assert process.wait(PATIENCE) in ((-SIGKILL,) if signal == SIGKILL else (0, 1))


def kill_mid_batch(run, service, moment):
    (victim := _victim(run, service)).doomed = True
    process = victim.process
    victim.trap(moment, SIGKILL)
    yield
    assert process.wait(PATIENCE) == -SIGKILL


def freeze(run, service):
    """With a batch in hand, which it goes on with after another instance has taken its partitions and moved on."""
    until(lambda: all(member.healthy for member in run.services[service]))
    victim = _victim(run, service)
    [other] = (member for member in run.services[service] if member is not victim)
    victim.trap("before", SIGSTOP)
    try:
        until(lambda: len(other.partitions) == run.settings.partitions)
        time.sleep(2)
    finally:
        victim.process.send_signal(SIGCONT)
    yield


def join_and_leave(run, service):
    third = run.services.add(service)
    until(lambda: third.healthy and third.metric("tagstream_messages_total"))
    run.services.remove(third)
    yield


def _partitions(run, topic):
    with clients.admin(run.settings, 30) as admin:
        return admin.describe_topics([run.settings.topic(topic)])[0]["partitions"]


def _await_replicas(run):
    until(lambda: all(len(partition["isr_nodes"]) == len(run.brokers) for partition in _partitions(run, "posts")))


def end_leader(run, topic, how):
    """It stays away until the pipeline has recovered without it."""
    leader = run.brokers[run.chance.choice(_partitions(run, topic))["leader_id"] - 1]
    getattr(leader, how)()
    try:
        yield
    finally:
        start_together([leader])
    _await_replicas(run)


def restart_kafka(run):
    for broker in run.brokers:
        broker.kill()
    start_together(run.brokers)
    yield
    _await_replicas(run)


def _redis(run):
    return redis.Redis.from_url(run.pipeline.redis.url)


def lose_redis_tail(run):
    """The log is cut back as a power failure would leave it, since the system's cache outlives a killed process."""
    server, store = run.pipeline.redis, run.pipeline.store
    with _redis(run) as client:
        client.config_set("auto-aof-rewrite-percentage", 0)
        until(lambda: not client.info("persistence")["aof_rewrite_in_progress"])
    [log] = (server.folder / "appendonlydir").glob("*.incr.aof")
    size, readers = log.stat().st_size, ("", "suggestions")
    kept = [sum(store.positions(reader).values()) for reader in readers]
    time.sleep(1)
    until(lambda: all(sum(store.positions(reader).values()) > n for reader, n in zip(readers, kept, strict=True)))
    server.kill()
    os.truncate(log, size + 7)  # in the middle of a write
    server.start()
    yield


def fill_redis(run):
    with _redis(run) as client:
        client.config_resetstat()
        client.config_set("maxmemory", 1)
        until(lambda: "errorstat_OOM" in client.info("errorstats"))
        time.sleep(4)
        client.config_set("maxmemory", 0)
    yield


def wipe_redis(run, expire_candidates=False):
    """Redis comes back with no files. Without the old candidates, the learner has to start from `posts`."""
    if expire_candidates:
        group = run.settings.group("decider")
        with clients.admin(run.settings, 30) as admin:
            decided = {partition: done.offset for partition, done in admin.list_group_offsets(group)[group].items()}
            run.observer.read_topics("candidates")
            admin.delete_records(decided)
        assert any(span.start for span in run.pipeline.spans("candidates").values())
    run.pipeline.redis.kill()
    shutil.rmtree(run.pipeline.redis.folder / "appendonlydir")
    run.pipeline.redis.start()
    yield


def spoil_webhook(run, seconds, delay, status):
    run.hook.delay, run.hook.status = delay, status
    calls = run.hook.calls
    until(lambda: run.hook.calls > calls)
    time.sleep(seconds)
    run.hook.delay, run.hook.status = 0, 200
    yield


def close_webhook(run, seconds):
    run.hook.down()
    until(lambda: any(outbox.recent_error(run.pipeline.store, site) == "connection refused" for site in SITES))
    time.sleep(seconds)
    run.hook.up()
    yield


def schedule(chance):
    """All faults of a full run, in a seeded order."""
    faults = []
    for service in SERVICES:
        faults += [Fault(f"kill -9 {service}", signal_service, (service, SIGKILL))]
        faults += [Fault(f"SIGTERM {service}", signal_service, (service, SIGTERM))] * 2
    for service in SERVICES[1:]:
        faults += [Fault(f"kill -9 {service}", kill_mid_batch, (service, moment)) for moment in ("before", "after")]
        faults += [Fault("an instance joins and leaves", join_and_leave, (service,))]
    faults += [Fault(f"{service} frozen", freeze, (service,)) for service in ("learner", "learner", "scorer")]
    faults += [Fault("leader killed", end_leader, (topic, "kill")) for topic in ("posts", "tokens", "suggestions")]
    faults += [
        Fault("leader restarted", end_leader, ("candidates", "stop")),
        Fault("all brokers killed", restart_kafka),
    ]
    faults += [Fault("Redis loses its last writes", lose_redis_tail)] * 3 + [Fault("Redis full", fill_redis)] * 2
    faults += [Fault("Redis wiped", wipe_redis), Fault("Redis wiped, candidates expired", wipe_redis, (True,))]
    faults += [Fault("webhook slow", spoil_webhook, (seconds, delay, 200)) for seconds, delay in ((4, 1), (11, 12))]
    faults += [Fault("webhook failing", spoil_webhook, (3, 0, status)) for status in (500, 429)]
    faults += [Fault("webhook down", close_webhook, (3,))]
    chance.shuffle(faults)
    return faults

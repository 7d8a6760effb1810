"""The faults. Each acts, checks that it has had its effect, and yields at the moment from which recovery counts.

A fault's `seconds` say how long it lasts.
"""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import closing, suppress
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import NamedTuple

import redis
from kafka import TopicPartition

from tagstream.stores.redis import RedisStore
from tagstream_services.pipeline import DECIDER, LEARNER, PUBLISHER, SCORER
from tagstream_services.publisher import outbox, sender
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.positions import Position, StoredPositions
from tests.chaos import launcher
from tests.chaos.cluster import SERVICES, TIMEOUT, start_together, until
from tests.chaos.site import CODECS
from tests.chaos.workload import SITES


class Fault(NamedTuple):
    name: str
    act: Callable
    arguments: tuple = ()


def _working_instance(run, service):
    members = run.services[service]
    return run.rng.choice(until(lambda: [m for m in members if m.healthy and (service == "gateway" or m.partitions)]))


def signal_service(run, service, signal):
    (target := _working_instance(run, service)).exit_expected = True
    (process := target.process).send_signal(signal)
    yield
    assert process.wait(TIMEOUT) in ((-SIGKILL,) if signal == SIGKILL else (0, 1))


def kill_mid_batch(run, service, moment):
    (target := _working_instance(run, service)).exit_expected = True
    process = target.process
    target.signal_mid_batch(moment, SIGKILL)
    yield
    assert process.wait(TIMEOUT) == -SIGKILL


def damage_snapshots(run):
    """A bit of each is flipped, and a scorer is killed. Another process may first replace them, so this repeats."""

    def noticed():
        return sum(len(member.logged("it is damaged")) for member in run.services.members)

    before = noticed()
    while noticed() == before:
        target = _working_instance(run, "scorer")
        for path in until(lambda: list(run.folder.glob("snapshots/*/*.snapshot"))):
            with suppress(FileNotFoundError), path.open("r+b") as file:
                byte = os.pread(file.fileno(), 1, place := run.rng.randrange(4096, os.fstat(file.fileno()).st_size))
                os.pwrite(file.fileno(), bytes([byte[0] ^ 1]), place)
        target.exit_expected = True
        target.process.kill()
        until(lambda: target.healthy and target.metric("tagstream_site_loads_total"))  # noqa: B023
    yield


def freeze(run, service):
    """In the middle of a batch, which it goes on with after another instance has handled that batch and later ones."""
    cluster, members = run.pipeline.cluster, run.services[service.name]
    until(lambda: all(member.healthy for member in members))
    target = _working_instance(run, service.name)
    [other] = (member for member in members if member is not target)

    def has_passed(spans):
        committed = cluster.committed(service)
        return all(committed.get(partition, Position()).offset > span.stop for partition, span in spans.items())

    target.signal_mid_batch("before", SIGSTOP)
    try:
        until(lambda: len(other.partitions) == run.settings.partitions)
        spans = cluster.spans(service.reads.name)
        until(lambda: has_passed(spans))
    finally:
        target.process.send_signal(SIGCONT)
    yield


def join_and_leave(run, service):
    third = run.services.add(service)
    until(lambda: third.healthy and third.metric("tagstream_messages_total"))
    run.services.remove(third)
    yield


def break_codec(run, codec, seconds):
    """The tokenizers' fetches raise at each batch in this codec, while other partitions have records for them."""
    tokenizers = run.services["tokenizer"]

    def has_stalled():
        run.send_compressible_batch()
        return any(codec in line["reason"] for one in tokenizers for line in one.logged("a partition is stalled"))

    for tokenizer in tokenizers:
        (tokenizer.folder / launcher.BROKEN_CODEC).write_text(codec)
    try:
        until(has_stalled)
        time.sleep(seconds)
    finally:
        for tokenizer in tokenizers:
            (tokenizer.folder / launcher.BROKEN_CODEC).unlink()
    yield


def _partitions(run, topic):
    with clients.admin(run.settings, 30) as admin:
        return admin.describe_topics([run.settings.topic(topic)])[0]["partitions"]


def _await_replicas(run):
    until(lambda: all(len(partition["isr_nodes"]) == len(run.brokers) for partition in _partitions(run, "posts")))


def end_leader(run, topic, how):
    """It stays down until the pipeline has recovered without it."""
    leader = run.brokers[run.rng.choice(_partitions(run, topic))["leader_id"] - 1]
    getattr(leader, how)()
    try:
        yield
    finally:
        start_together([leader])
    _await_replicas(run)


def return_leadership(run, topic):
    """From a broker that stays up, so no lost connection tells a reader such as a scorer keeps for held records."""
    first = until(lambda: [one for one in _partitions(run, topic) if one["leader_id"] == one["replica_nodes"][0]])[0]
    where = TopicPartition(run.settings.topic(topic), first["partition_index"])
    (leader := run.brokers[first["leader_id"] - 1]).stop()
    with clients.reader(run.settings) as reader:
        reader.beginning_offsets([where], timeout_ms=30_000)
        start_together([leader])
        _await_replicas(run)
        until(lambda: all(one["leader_id"] == one["replica_nodes"][0] for one in _partitions(run, topic)))
        yield
        with clients.translating_errors(run.settings):
            reader.beginning_offsets([where], timeout_ms=clients.TIMEOUT * 1000)


def restart_kafka(run):
    for broker in run.brokers:
        broker.kill()
    start_together(run.brokers)
    yield
    _await_replicas(run)


def cut_off_leader(run, topic, seconds):
    """Clients and the other brokers hear nothing from it. The controller still does, so it stays the leader."""
    link = run.brokers[run.rng.choice(_partitions(run, topic))["leader_id"] - 1].link
    link.cut()
    try:
        time.sleep(seconds)
        assert link.held
    finally:
        link.heal()
    yield
    _await_replicas(run)


def _redis(run):
    return redis.Redis.from_url(run.pipeline.redis.master.url)


def _sink_offsets(store, run):
    stored = (StoredPositions(store, sink).read(range(run.settings.partitions)) for sink in (LEARNER, PUBLISHER))
    return [sum(position.offset for position in positions.values()) for positions in stored]


def _await_writes(store, run):
    """Until the learner and the publisher have both written again."""
    before = _sink_offsets(store, run)
    until(lambda: all(now > then for now, then in zip(_sink_offsets(store, run), before, strict=True)), pause=0.05)


def replace_redis_master(run, how):
    """The sentinels promote the replica, and the old master stays away until the pipeline has recovered.

    "killed": after writes that the replica never got. "isolated": it takes the services' writes to the end, and they
    are lost. "cut off": it answers nobody.
    """
    group = run.pipeline.redis
    group.await_replica()
    link = group.links[old := group.master]
    try:
        if how == "cut off":
            link.cut()
        else:
            with closing(RedisStore(old.url)) as directly:
                group.isolate(old)
                _await_writes(directly, run)
        if how == "killed":
            old.kill()
        elif how == "isolated":  # until then, the services work well with the old master
            until(lambda: group.master is not old)
        yield
        assert group.master is not old
    finally:
        link.heal()
        if not old.running:
            group.start_replica(old)
    group.await_replica()


def lose_redis_tail(run, seconds):
    """The log is cut back as a power failure would leave it, since the system's cache outlives a killed process."""
    server = run.pipeline.redis
    with _redis(run) as client:
        client.config_set("auto-aof-rewrite-percentage", 0)
        until(lambda: not client.info("persistence")["aof_rewrite_in_progress"])
    [log] = (server.folder / "appendonlydir").glob("*.incr.aof")
    size = log.stat().st_size
    time.sleep(seconds)
    _await_writes(run.pipeline.store, run)
    server.kill()
    os.truncate(log, size + 7)  # in the middle of a write
    server.start()
    yield


def fill_redis(run, seconds):
    with _redis(run) as client:
        client.config_resetstat()
        client.config_set("maxmemory", 1)
        until(lambda: "errorstat_OOM" in client.info("errorstats"))
        time.sleep(seconds)
        client.config_set("maxmemory", 0)
    yield


def wipe_redis(run, expire_candidates=False, unseen=False):
    """Redis comes back with no files. Without the old candidates, the learner has to start from `posts`.

    With `unseen`, no process is left that knew the sites' settings.
    """
    if expire_candidates:
        with clients.admin(run.settings, 30) as admin:
            decided = {where: done.offset for where, done in run.pipeline.cluster.committed(DECIDER, admin).items()}
            run.observer.read_topics("candidates")
            admin.delete_records(decided)
        assert any(span.start for span in run.pipeline.spans("candidates").values())
    for member in run.services.members if unseen else ():
        member.exit_expected = True
        member.process.kill()
    run.pipeline.redis.kill()
    shutil.rmtree(run.pipeline.redis.folder / "appendonlydir")
    run.pipeline.redis.start()
    yield


def degrade_webhook(run, seconds, delay, status):
    run.webhook.delay, run.webhook.status = delay, status
    calls = run.webhook.calls
    until(lambda: run.webhook.calls > calls)
    time.sleep(seconds)
    run.webhook.delay, run.webhook.status = 0, 200
    yield


def close_webhook(run, seconds):
    run.webhook.down()
    until(lambda: any(outbox.recent_error(run.pipeline.store, site) == "connection refused" for site in SITES))
    time.sleep(seconds)
    run.webhook.up()
    yield


def schedule(rng):
    """All faults of a full run, in a seeded order."""
    faults = []
    for service in SERVICES:
        faults += [Fault(f"kill -9 {service}", signal_service, (service, SIGKILL))]
        faults += [Fault(f"SIGTERM {service}", signal_service, (service, SIGTERM))] * 2
    for service in SERVICES[1:]:
        faults += [Fault(f"kill -9 {service}", kill_mid_batch, (service, moment)) for moment in ("before", "after")]
        faults += [Fault("an instance joins and leaves", join_and_leave, (service,))]
    faults += [Fault("kill -9 during a snapshot", kill_mid_batch, ("scorer", "snapshot"))] * 2
    faults += [Fault("snapshots damaged", damage_snapshots)]
    faults += [Fault(f"{service.name} frozen", freeze, (service,)) for service in (LEARNER, LEARNER, SCORER)]
    faults += [Fault("batches cannot be decoded", break_codec, (codec, 3)) for codec in CODECS]
    faults += [Fault("leader killed", end_leader, (topic, "kill")) for topic in ("posts", "tokens", "suggestions")]
    faults += [
        Fault("leader restarted", end_leader, ("candidates", "stop")),
        Fault("leadership returns", return_leadership, ("tokens",)),
        Fault("all brokers killed", restart_kafka),
        Fault("leader cut off", cut_off_leader, ("posts", 20)),
    ]
    faults += [Fault("Redis loses its last writes", lose_redis_tail, (1,))] * 3
    faults += [Fault("Redis full", fill_redis, (4,))] * 2
    faults += [Fault("Redis wiped", wipe_redis), Fault("Redis wiped, candidates expired", wipe_redis, (True,))]
    faults += [Fault("Redis wiped, all services killed", wipe_redis, (False, True))]
    faults += [Fault(f"Redis master {how}", replace_redis_master, (how,)) for how in ("killed", "isolated", "cut off")]
    too_slow = sender.TIMEOUT + 1, sender.TIMEOUT + 2, 200
    faults += [Fault("webhook slow", degrade_webhook, (4, 1, 200)), Fault("webhook slow", degrade_webhook, too_slow)]
    faults += [Fault("webhook failing", degrade_webhook, (3, 0, status)) for status in (500, 429)]
    faults += [Fault("webhook down", close_webhook, (3,))]
    rng.shuffle(faults)
    return faults

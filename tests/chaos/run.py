"""One run: load on the cluster, one fault after another, and probes that time each recovery."""

import random
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count, islice
from pathlib import Path

from kafka.partitioner.default import murmur2

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.redis_connection import SiteKeys
from tagstream_services.publisher import outbox
from tagstream_services.runtime.kafka.cluster import POSTS_CONFIG
from tagstream_services.sites.keys import create_key
from tagstream_services.sites.settings import configure_site
from tagstream_services.sites.webhooks import set_webhook
from tests.chaos import history
from tests.chaos.cluster import SERVICES, Supervisor, until
from tests.chaos.observer import Observer
from tests.chaos.replicated_redis import ReplicatedRedis
from tests.chaos.site import ON_KAFKA, Client, WebhookReceiver
from tests.chaos.workload import SITES, sent, workload
from tests.kafka.pipeline import Pipeline, lags
from tests.publisher.receiver import SECRET

_FULL_LOAD, _LIGHT_LOAD = 200, 20  # events at a time: until a fault's number of them is sent, and from then on
_PAUSE = 0.5


class Run:
    """Once it is set up, nothing but the faults touches Redis's content or the groups' offsets."""

    def __init__(self, folder, settings, seed, *, brokers=(), instances=1):
        self.folder, self.settings, self.brokers, self._instances = folder, settings, brokers, instances
        self.rng, self._events = random.Random(seed), workload(seed)
        self._probe_serials = count(10**9)

    def __enter__(self):
        with ExitStack() as stack:
            self.history = stack.enter_context(closing(history.History(self.folder / "history.jsonl")))
            self.pipeline = pipeline = Pipeline(self.folder, self.settings)
            pipeline.cluster.configs["posts"] = POSTS_CONFIG | {"compression.type": "producer"}
            pipeline.redis = ReplicatedRedis(self.folder)
            stack.enter_context(pipeline)
            self.webhook = stack.enter_context(WebhookReceiver(self.history))
            keys = {site: create_key(pipeline.store, site, "secret") for site in SITES}
            for site, language in SITES.items():
                configure_site(pipeline.store, site, TextSettings(language=language))
                set_webhook(pipeline.store, site, self.webhook.url, SECRET)
            self.services = stack.enter_context(Supervisor(pipeline, self.history))
            for service in SERVICES * self._instances:
                self.services.add(service)
            gateways = [gateway.url for gateway in self.services["gateway"]]
            self._client = stack.enter_context(closing(Client(pipeline, gateways, keys, self.history)))
            self.observer = Observer(pipeline, self.history)
            self._await_health()
            self._probe()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def inject(self, fault, events, *, probing=True):
        """Send at least so many events, during which the fault is injected and the pipeline recovers."""
        with self._recording_failures(fault.name), self._load(events):
            time.sleep(self.rng.uniform(0.3, 1.0))
            with contextmanager(fault.act)(self, *fault.arguments):
                over = time.time()
                self.history.add("fault", name=fault.name)
                if probing:
                    self._probe(fault=fault.name, since=over)

    def send_compressible_batch(self):
        self._client.send([self._new_probe(ON_KAFKA, partition=0) for _ in range(20)])

    def finish(self):
        """Wait until the pipeline is idle, and record its final state."""
        store = self.pipeline.store
        with self._recording_failures("the end"):
            self._await_health()
            self._probe()
            until(lambda: not any(lags(self.pipeline.cluster).values()))
            until(lambda: not any(store.count(site, outbox.OUTBOX) for site in SITES))
        self.observer.read_topics()
        self.observer.read_store()
        with tempfile.TemporaryDirectory() as state:
            self.observer.run_cleanly(history.read(self.history.path)["acknowledged"], Path(state))
        self.observer.read_digests(self.services["scorer"] + self.services["gateway"])

    @contextmanager
    def _recording_failures(self, during):
        """A wait that runs out, or a fault without effect, fails the run. It goes on, to show what else is wrong."""
        try:
            yield
        except (AssertionError, Unavailable):
            self.history.add("failure", during=during, stack=traceback.format_exc())

    @contextmanager
    def _load(self, events):
        enough = threading.Event()

        def send():
            for _ in range(0, events, _FULL_LOAD):
                self._client.send(list(islice(self._events, _FULL_LOAD)))
                enough.wait(_PAUSE)
            while not enough.wait(_PAUSE):
                self._client.send(list(islice(self._events, _LIGHT_LOAD)))

        with ThreadPoolExecutor(1) as thread:
            sending = thread.submit(send)
            try:
                yield
            finally:
                enough.set()
            sending.result()

    def _await_health(self):
        until(lambda: all(member.healthy for member in self.services.members))

    def _probe(self, **cause):
        """Follow a new post of each site through each partition, until all are learned and pushed."""
        probes = [self._new_probe(site, partition) for site in SITES for partition in range(self.settings.partitions)]
        if cause:
            self.history.add("probes", serials=[probe.serial for probe in probes], **cause)
        self._client.send(probes)
        unlearned = list(probes)

        def all_arrived():
            with suppress(Unavailable):
                while unlearned and self._is_learned(unlearned[-1]):
                    self.history.add("learned", serial=unlearned.pop().serial)
            return not unlearned and all((probe.site, probe.post["id"]) in self.webhook.taken for probe in probes)

        until(all_arrived, pause=0.1)
        until(lambda: all(map(self._client.is_suggested_for, SITES)))

    def _is_learned(self, probe):
        return self.pipeline.store._redis.call("HEXISTS", SiteKeys.of(probe.site).ledger, probe.post["id"])

    def _new_probe(self, site, partition):
        def fits(serial):
            return (murmur2(f"{site}/probe{serial}".encode()) & 0x7FFFFFFF) % self.settings.partitions == partition

        serial = next(filter(fits, self._probe_serials))
        return sent(serial, "probe", site, {"id": f"probe{serial}", "text": "a probe", "tags": ["probe"]})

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
from tagstream.stores.redis_keys import SiteKeys
from tagstream_services.documents import choose_text_settings
from tagstream_services.kafka.lag import lags
from tagstream_services.kafka.sender import Sender
from tagstream_services.keys import create_key
from tagstream_services.publisher import outbox
from tagstream_services.publisher.webhooks import set_webhook
from tests.chaos import history
from tests.chaos.cluster import SERVICES, Supervisor, until
from tests.chaos.observer import Observer
from tests.chaos.site import Client, Hook
from tests.chaos.workload import SITES, sent, workload
from tests.kafka.pipeline import Pipeline
from tests.publisher.receiver import SECRET

_AT_ONCE, _TRICKLE = 200, 20  # events: until a fault has had its share, and from then on
_PAUSE = 0.5


class Run:
    """Once it is set up, nothing but the faults touches Redis's content or the groups' offsets."""

    def __init__(self, folder, settings, seed, *, brokers=(), instances=1):
        self.folder, self.settings, self.brokers, self._instances = folder, settings, brokers, instances
        self.chance, self._events = random.Random(seed), workload(seed)
        self._probe_serials = count(10**9)

    def __enter__(self):
        with ExitStack() as stack:
            self.history = stack.enter_context(closing(history.History(self.folder / "history.jsonl")))
            self.pipeline = pipeline = Pipeline(self.folder, self.settings)
            pipeline.sender = Sender(self.settings)  # as impatient as the gateway's
            stack.enter_context(pipeline)
            self.hook = stack.enter_context(Hook(self.history))
            keys = {site: create_key(pipeline.store, site, "secret") for site in SITES}
            for site, language in SITES.items():
                choose_text_settings(pipeline.store, site, TextSettings(language=language))
                set_webhook(pipeline.store, site, self.hook.url, SECRET)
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

    def strike(self, fault, events, *, probing=True):
        """Send at least so many events, during which the fault strikes and the pipeline recovers."""
        with self._noting_trouble(fault.name), self._load(events):
            time.sleep(self.chance.uniform(0.3, 1.0))
            with contextmanager(fault.act)(self, *fault.arguments):
                over = time.time()
                self.history.add("fault", name=fault.name)
                if probing:
                    self._probe(fault=fault.name, since=over)

    def conclude(self):
        """Let the pipeline come to rest, and write down how all has ended."""
        store = self.pipeline.store
        with self._noting_trouble("the end"):
            self._await_health()
            self._probe()
            until(lambda: not any(lags(self.settings).values()))
            until(lambda: not any(store.count(site, outbox.OUTBOX) for site in SITES))
        self.observer.read_topics()
        self.observer.read_store()
        with tempfile.TemporaryDirectory() as state:
            self.observer.run_cleanly(history.read(self.history.path)["acknowledged"], Path(state))
        self.observer.read_memories(self.services["scorer"] + self.services["gateway"])

    @contextmanager
    def _noting_trouble(self, during):
        """A wait that runs out, or a fault that misses, fails the run. It goes on, to show what else is wrong."""
        try:
            yield
        except (AssertionError, Unavailable):
            self.history.add("trouble", during=during, stack=traceback.format_exc())

    @contextmanager
    def _load(self, events):
        enough = threading.Event()

        def send():
            for _ in range(0, events, _AT_ONCE):
                self._client.send(list(islice(self._events, _AT_ONCE)))
                enough.wait(_PAUSE)
            while not enough.wait(_PAUSE):
                self._client.send(list(islice(self._events, _TRICKLE)))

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

        def through():
            with suppress(Unavailable):
                while unlearned and self._is_learned(unlearned[-1]):
                    self.history.add("learned", serial=unlearned.pop().serial)
            return not unlearned and all((probe.site, probe.post["id"]) in self.hook.taken for probe in probes)

        until(through, pause=0.1)

    def _is_learned(self, probe):
        return self.pipeline.store._link.call("HEXISTS", SiteKeys.of(probe.site).ledger, probe.post["id"])

    def _new_probe(self, site, partition):
        def fits(serial):
            return (murmur2(f"{site}/probe{serial}".encode()) & 0x7FFFFFFF) % self.settings.partitions == partition

        serial = next(filter(fits, self._probe_serials))
        return sent(serial, "probe", site, {"id": f"probe{serial}", "text": "a probe", "tags": ["probe"]})

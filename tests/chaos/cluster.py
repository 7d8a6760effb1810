"""The system under test: brokers, Redis, and the services under a supervisor that restarts whatever ends."""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

from deploy.local import KafkaServer, LaunchError, free_port
from deploy.local.process import HOST
from tests.chaos import launcher
from tests.chaos.links import Link
from tests.kafka.pipeline import Instance

SERVICES = ("gateway", "tokenizer", "scorer", "decider", "learner", "publisher")
TIMEOUT = 420  # several times the longest recovery, which is that from a wiped Redis


def until(condition, pause=0.25):
    """The first true value that `condition` returns. Polling often would take the CPU from the services."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {TIMEOUT} s"
        time.sleep(pause)
    return value


class Broker(KafkaServer):
    """Clients and the other brokers reach it through its `link`."""

    def __init__(self, folder, node_id):
        super().__init__(folder, node_id=node_id)
        self.link = Link(self.port)
        self.address = f"{HOST}:{self.link.port}"
        self.config["advertised.listeners"] = f"PLAINTEXT://{self.address}"


@contextmanager
def three_brokers(folder):
    brokers = [Broker(folder / f"kafka-{node}", node_id=node) for node in (1, 2, 3)]
    with ExitStack() as stack:
        for broker in brokers:
            broker.config |= {
                "controller.quorum.voters": ",".join(one.voter for one in brokers),
                "offsets.topic.replication.factor": "3",
                "min.insync.replicas": "2",
                "leader.imbalance.check.interval.seconds": "20",
            }
            stack.enter_context(broker.link)
            stack.callback(broker.kill)
        start_together(brokers)
        yield brokers


def start_together(brokers):
    with ThreadPoolExecutor() as threads:
        list(threads.map(KafkaServer.launch, brokers))
    until(lambda: all(broker._is_ready() for broker in brokers))


class SupervisedInstance(Instance):
    def __init__(self, name, folder, settings, redis_url, *flags):
        super().__init__(name, folder, settings, redis_url, (sys.executable, "-P", launcher.__file__, *flags, "run"))
        if name == "gateway":
            self._options += ["--port", str(port := free_port())]
            self.url = f"http://{HOST}:{port}"
        self.exit_expected = False

    @property
    def healthy(self):
        return not self.exit_expected and self._is_ready()

    @property
    def partitions(self):
        assignments = self.logged("partitions assigned")
        return assignments[-1]["partitions"] if assignments else []

    def signal_mid_batch(self, moment, signal):
        """Return once it has sent itself the signal, at one of the moments that the launcher names."""
        (request := self.folder / launcher.SIGNAL).write_text(f"{moment} {signal.name}")
        until(lambda: not request.exists())

    def digests(self):
        (request := self.folder / launcher.INSPECT).touch()
        until(lambda: not request.exists())
        return json.loads((self.folder / launcher.DIGESTS).read_text())


class Supervisor:
    """Does what systemd or Kubernetes would, and no more."""

    def __init__(self, pipeline, history):
        self._pipeline, self._history = pipeline, history
        self.members, self._numbers = [], count(1)
        self._lock, self._over = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._supervise)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()
        with ExitStack() as stack:  # all of them, even after a second Ctrl-C
            for member in self.members:
                stack.callback(member.kill)

    def __getitem__(self, service):
        return [member for member in self.members if member.name == service]

    def add(self, service, *flags):
        folder = self._pipeline.folder / f"{service}-{next(self._numbers)}"
        member = SupervisedInstance(service, folder, self._pipeline.settings, self._pipeline.redis.url, *flags)
        member.launch()
        with self._lock:
            self.members = [*self.members, member]
        return member

    def remove(self, member):
        with self._lock:
            self.members = [other for other in self.members if other is not member]
        member.stop()

    def _supervise(self):
        while not self._over.wait(0.2):
            with self._lock:
                for member in self.members:
                    if (code := member.process.poll()) is not None:
                        self._restart(member, code)

    def _restart(self, member, code):
        if member.exit_expected or member.logged("working"):  # one that finds Kafka or Redis down at its start may exit
            self._history.add("exit", instance=member.folder.name, code=code, expected=member.exit_expected)
        with suppress(LaunchError):  # its port is taken for a moment
            member.launch()
            member.exit_expected = False

"""Copying into the history what the topics, Redis and the scorers hold, and what a clean embedded run makes."""

from contextlib import suppress

from google.protobuf.message import DecodeError

from tagstream.events import event_from_json
from tagstream.ledger import ModelId, is_learned
from tagstream.messages_pb2 import DeadLetter, Event, Result, TextSettings
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream_services.pipeline import CANDIDATES, TOKENS
from tagstream_services.runtime.kafka import clients
from tagstream_services.sites.results import RESULTS
from tagstream_services.sites.settings import configure_site
from tests.chaos.crash_loop import open_runtime, send
from tests.chaos.launcher import digest
from tests.chaos.workload import SITES
from tests.kafka.pipeline import events_in


class Observer:
    def __init__(self, pipeline, history):
        self._pipeline, self._history = pipeline, history
        self._reached = {}

    def read_topics(self, *names):
        """What has come since the last call."""
        for name in names or ("posts", "tokens", "candidates", "suggestions", "dead-letters"):
            with clients.reader(self._pipeline.settings) as reader:
                spans = {p: range(self._reached.get(p, 0), span.stop) for p, span in self._pipeline.spans(name).items()}
                for records in clients.read_spans(reader, spans):
                    for record in records:
                        self._record(name, record)
            self._reached |= {partition: span.stop for partition, span in spans.items()}

    def read_store(self):
        store = self._pipeline.store
        for site in SITES:
            pages = LedgerFollower(store, model := ModelId(site)).pages()
            learned = [entry.id for page in pages for entry in page.entries if is_learned(entry)]
            kept = (Result.FromString(one).event for page in store.pages(site, RESULTS) for one in page.values())
            answered = [event.id for event in kept if not event.deleted]
            self._history.add("store", site=site, fingerprint=store.fingerprint(model), learned=learned, kept=answered)

    def read_digests(self, members):
        for member in members:
            self._history.add("memory", instance=member.folder.name, digests=member.digests())

    def run_cleanly(self, acknowledged, folder):
        """Each event once, in the order of sending, in one process and with no fault."""
        events = [event_from_json(line["post"], line["site"]) for line in acknowledged if line["sort"] != "malformed"]
        with open_runtime(folder) as runtime:
            for site, language in SITES.items():
                configure_site(runtime.store, site, TextSettings(language=language))
            for start in range(0, len(events), 2000):
                send(runtime, events[start : start + 2000])
            for site, language in SITES.items():
                (replica := runtime.context.replicas[ModelId(site)]).catch_up(language)
                fingerprint = runtime.store.fingerprint(ModelId(site))
                self._history.add("clean", site=site, fingerprint=fingerprint, digest=digest(replica.model))

    def _record(self, topic, record):
        add, at = self._history.add, record.timestamp / 1000
        if topic == "posts":
            with suppress(DecodeError):
                serial = Event.FromString(record.value).created_at_ms // 1000
                add("arrival", serial=serial, arrived_ms=record.timestamp)
        elif topic == "dead-letters":
            letter = DeadLetter.FromString(record.value)
            add("dead letter", service=letter.service, reason=letter.reason, location=[letter.partition, letter.offset])
        elif topic == "suggestions":
            result = Result.FromString(record.value)
            tags = [suggestion.tag for suggestion in result.suggestions]
            add("result", at=at, serial=result.event.created_at_ms // 1000, tags=tags)
        else:
            for event in events_in(TOKENS if topic == "tokens" else CANDIDATES, [record]):
                if event.id.startswith("probe"):
                    add(topic, at=at, serial=event.created_at_ms // 1000)

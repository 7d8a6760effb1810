"""Copying into the history what the topics, Redis and the scorers hold, and what a clean embedded run makes."""

from contextlib import suppress

from google.protobuf.message import DecodeError

from tagstream.events import event_from_json
from tagstream.ledger import is_learned
from tagstream.messages_pb2 import Candidates, DeadLetter, Event, Result, TextSettings, Tokens
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.control.ledger_reader import LedgerReader
from tagstream_services.documents import choose_text_settings
from tagstream_services.embedded import EmbeddedRuntime
from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.records import event_of
from tagstream_services.publisher import outbox
from tagstream_services.publisher.results import RESULTS
from tests.chaos.launcher import digest
from tests.chaos.workload import SITES


class Observer:
    def __init__(self, pipeline, history):
        self._pipeline, self._history = pipeline, history
        self._reached = {}

    def read_topics(self, *names):
        """What has come since the last call."""
        for name in names or ("posts", "tokens", "candidates", "suggestions", "dead-letters"):
            with clients.reader(self._pipeline.settings) as reader:
                spans = {p: range(self._reached.get(p, 0), span.stop) for p, span in self._pipeline.spans(name).items()}
                for records in topics.read_spans(reader, spans):
                    for record in records:
                        self._note(name, record)
            self._reached |= {partition: span.stop for partition, span in spans.items()}

    def read_store(self):
        store = self._pipeline.store
        for site in SITES:
            learned = [entry.id for entries in LedgerReader(store, site) for entry in entries if is_learned(entry)]
            kept = (
                Result.FromString(one).event for page in outbox.pages(store, site, RESULTS) for one in page.values()
            )
            answered = [event.id for event in kept if not event.deleted]
            self._history.add("store", site=site, fingerprint=store.fingerprint(site), learned=learned, kept=answered)

    def read_memories(self, members):
        for member in members:
            self._history.add("memory", instance=member.folder.name, digests=member.digests())

    def run_cleanly(self, acknowledged, folder):
        """Each event once, in the order of sending, in one process and with no fault."""
        events = [event_from_json(line["post"], line["site"]) for line in acknowledged if line["sort"] != "malformed"]
        with EmbeddedRuntime(SqliteStore(folder)) as runtime:
            for site, language in SITES.items():
                choose_text_settings(runtime.store, site, TextSettings(language=language))
            for start in range(0, len(events), 2000):
                runtime.process(events[start : start + 2000])
            for site, language in SITES.items():
                (replica := runtime.replicas[site]).catch_up(language)
                fingerprint = runtime.store.fingerprint(site)
                self._history.add("clean", site=site, fingerprint=fingerprint, digest=digest(replica.model))

    def _note(self, topic, record):
        add, at = self._history.add, record.timestamp / 1000
        if topic == "posts":
            with suppress(DecodeError):
                serial = Event.FromString(record.value).created_at_ms // 1000
                add("arrival", serial=serial, arrived_ms=record.timestamp)
        elif topic == "dead-letters":
            letter = DeadLetter.FromString(record.value)
            add("dead letter", service=letter.service, reason=letter.reason, place=[letter.partition, letter.offset])
        elif topic == "suggestions":
            result = Result.FromString(record.value)
            tags = [suggestion.tag for suggestion in result.suggestions]
            add("result", at=at, serial=result.event.created_at_ms // 1000, tags=tags)
        else:
            event = event_of({"tokens": Tokens, "candidates": Candidates}[topic].FromString(record.value))
            if event.id.startswith("probe"):
                add(topic, at=at, serial=event.created_at_ms // 1000)

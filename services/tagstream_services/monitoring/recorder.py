"""Recording live figures at little cost: every result is counted, a sample is judged, and writes are batched."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from tagstream.errors import Unavailable
from tagstream.evaluation.scorecard import suggested_tag_keys, true_tag_keys
from tagstream.ledger import supersedes
from tagstream.messages_pb2 import Result
from tagstream.stores.base import Store, Transaction
from tagstream.tags import tag_key
from tagstream_services.monitoring import counters, metrics
from tagstream_services.monitoring.counters import Counts, Slot, new_counts
from tagstream_services.monitoring.faults import isolating_site
from tagstream_services.monitoring.feed import FeedWriter
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.results import stored_results

SAMPLE_RATE = 100  # results a second, for each site
SAMPLE_BURST = 500  # after a pause, so that a small replay is judged whole
_EXPORT_SECONDS_A_SITE = 0.05  # so that many sites' sizes cost no more than a few
_COUNTERS = {
    "tests": metrics.TESTS,
    "first_right": metrics.FIRST_RIGHT,
    "recall": metrics.RECALL,
    "abstained": metrics.ABSTENTIONS,
}


class Recorder:
    """Records one site's results. Call `write` about once a second, and at the end. Not safe across threads."""

    def __init__(self, store: Store, site: str, clock: Callable[[], float] = time.time) -> None:
        self._store, self._site, self._clock = store, site, clock
        self._feed = FeedWriter(site)
        self._unwritten: defaultdict[Slot, Counts] = defaultdict(new_counts)
        self._allowance, self._sampled_at = float(SAMPLE_BURST), clock()

    def observe(self, results: Sequence[Result], arrival: float | None = None) -> None:
        """Call it before the results are published. `arrival` is for events that came by no topic.

        Deleted posts have left the feed when it returns: after `Unavailable`, offer them again.
        """
        sample = self._sample(results, now := self._clock())
        accuracy = LiveAccuracy(self._store, self._site, sample)
        accuracy.export()
        self._count(counters.RECENT, accuracy.overall)
        self._count(counters.SHOWN, accuracy.shown)
        for slot, new in accuracy.by_tag.items():
            self._count(slot, new)
        in_time = new_counts(accuracy.overall | {"events": len(results)})
        for result in sample:
            since = arrival or result.event.arrival.time_ms / 1000
            in_time[counters.latency_bin(1000 * (now - since))] += len(results) / len(sample)
        for span in counters.INTERVAL_SECONDS:
            self._count(counters.time_slot(span, now), in_time)
        if self._feed.add(results, now):
            self._write()

    def observe_seconds(self, events: int, seconds: Mapping[str, float]) -> None:
        """Record the time that each service took for that many events."""
        counts = {f"seconds/{service}": spent for service, spent in seconds.items()} | {"timed": events}
        self._count(counters.time_slot("10m", self._clock()), counts)

    def write(self) -> None:
        """Figures that cannot be written are dropped, since they are not worth holding up the stream."""
        if self._unwritten:
            with suppress(Unavailable):
                self._write()

    def _sample(self, results: Sequence[Result], now: float) -> Sequence[Result]:
        self._allowance = min(SAMPLE_BURST, self._allowance + SAMPLE_RATE * max(0, now - self._sampled_at))
        size = min(len(results), int(self._allowance))
        self._allowance, self._sampled_at = self._allowance - size, now
        return results if size == len(results) else random.sample(results, size)

    def _count(self, slot: Slot, new: Mapping[str, float]) -> None:
        for name, count in new.items():
            self._unwritten[slot][name] += count

    def _write(self) -> None:
        def change(transaction: Transaction) -> None:
            counters.add_counts(transaction, self._site, self._unwritten)
            self._feed.write(transaction)

        try:
            self._store.transact(change)
        finally:
            self._unwritten.clear()
            self._feed.clear()


class LiveAccuracy:
    """Compares some of a site's results with the tags that people chose. A post counts when its first tags come.

    If the post had come untagged before, the site was given suggestions then. Those are the ones that people kept or
    dropped, and they count in `shown`. For any other post, `overall` counts what would have been kept.
    """

    def __init__(self, store: Store, site: str, results: Sequence[Result]) -> None:
        self._site = site
        self.overall, self.shown = new_counts(), new_counts()
        self.by_tag: defaultdict[Slot, Counts] = defaultdict(new_counts)
        judged = [result for result in results if result.held_out and result.event.HasField("tags")]
        earlier = _earlier_results(store, site, judged)
        for result in judged:
            true, given = true_tag_keys(result), earlier.get(result.event.id)
            self._count_selected(given or result, true, result.language, self.shown if given else self.overall)
            if true:
                self._count_test(result, true)

    def export(self) -> None:
        for name, counter in _COUNTERS.items():
            counter.labels(self._site).inc(self.overall[name])
        for label, counts in ("true", self.shown), ("false", self.overall):
            metrics.SELECTED.labels(self._site, label).inc(counts["selected"])
            metrics.KEPT.labels(self._site, label).inc(counts["kept"])

    def _count_selected(self, result: Result, true: set[str], language: str, counts: Counts) -> None:
        for suggestion in result.suggestions:
            if suggestion.selected:
                key = tag_key(suggestion.tag, language)
                of_tag = self.by_tag[counters.tag_slot(key, language)]
                counts["selected"] += 1
                counts["kept"] += key in true
                of_tag["selected"] += 1
                of_tag["kept"] += key in true
                of_tag["posts"] += key not in true  # the others are counted as tests

    def _count_test(self, result: Result, true: set[str]) -> None:
        ranked, counts = suggested_tag_keys(result), self.overall
        counts["tests"] += 1
        counts["abstained"] += not ranked
        counts["first_right"] += bool(ranked) and ranked[0] in true
        counts["recall"] += len(true.intersection(ranked)) / len(true)
        for key in true:
            of_tag = self.by_tag[counters.tag_slot(key, result.language)]
            of_tag["posts"] += 1
            of_tag["chosen"] += 1
            of_tag["found"] += key in ranked


def _earlier_results(store: Store, site: str, results: Sequence[Result]) -> dict[str, Result]:
    """By post id, what the publisher holds from an earlier event. Nobody was shown the results of a replay."""
    events = [event for result in results if not (event := result.event).replay]
    stored = stored_results(store, site, [event.id for event in events]) if events else []
    return {
        event.id: old
        for event, old in zip(events, stored, strict=True)
        if old.held_out and supersedes(event, old.event) and event.arrival != old.event.arrival
    }


class SizeExporter:
    """Exports each site's size as metrics. It comes from the store, so every process reports the same."""

    def __init__(self, store: Store, service: str) -> None:
        self._store, self._service = store, service
        self._sites: set[str] = set()
        self._due = 0.0

    def export(self) -> None:
        """Call it about once a second."""
        if time.monotonic() < self._due:
            return
        sites = set()
        for site in self._store.sites():
            with isolating_site(self._service, site):
                size = self._store.size(serving_model(self._store, site))
                metrics.MODEL_POSTS.labels(site).set(size.posts)
                metrics.MODEL_TAGS.labels(site).set(size.tags)
                sites.add(site)
        for site in self._sites - sites:
            metrics.MODEL_POSTS.remove(site)
            metrics.MODEL_TAGS.remove(site)
        self._sites, self._due = sites, time.monotonic() + _EXPORT_SECONDS_A_SITE * len(sites)

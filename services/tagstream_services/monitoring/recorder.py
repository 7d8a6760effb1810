"""Recording live figures: every result is counted and judged, and writes are batched."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from tagstream.errors import Unavailable
from tagstream.evaluation.scorecard import LATEST, TOP_K, true_tag_keys
from tagstream.ledger import supersedes
from tagstream.messages_pb2 import Result
from tagstream.stores.base import LEDGER, Store, Transaction
from tagstream.stores.notice_follower import NoticeFollower
from tagstream.tags import tag_key
from tagstream_services.monitoring import counters, metrics
from tagstream_services.monitoring.counters import SHOWN, TESTS, Counts, Outcome, Slot, new_counts, outcome_counts
from tagstream_services.monitoring.faults import isolating_site
from tagstream_services.monitoring.feed import FeedWriter
from tagstream_services.sites.aliases import resolve_aliases
from tagstream_services.sites.models import MODELS, TEXT, serving_model
from tagstream_services.sites.results import stored_results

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
        self._latest = defaultdict[Slot, deque[Outcome]](lambda: deque(maxlen=LATEST))
        self._tags = defaultdict[str, _TagUses](_TagUses)  # by language

    def observe(self, results: Sequence[Result], arrival: float | None = None) -> None:
        """Call it before the results are published. `arrival` is for events that came by no topic.

        Deleted posts have left the feed when it returns: after `Unavailable`, offer them again.
        """
        if not results:
            return
        now, results = self._clock(), resolve_aliases(self._store, self._site, results)
        outcomes = self._judge(results)
        sums = {slot: outcome_counts(of_slot) for slot, of_slot in outcomes.items()}
        _export(self._site, sums[TESTS], sums[SHOWN])
        for slot, of_slot in outcomes.items():
            if of_slot:
                self._count(slot, sums[slot])
                self._latest[slot].extend(of_slot)
        in_time = new_counts(sums[TESTS] | {"events": len(results)})
        arrivals = {arrival: len(results)} if arrival else Counter(one.event.arrival.time_ms / 1000 for one in results)
        for since, events in arrivals.items():
            in_time[counters.latency_bin(1000 * (now - since))] += events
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

    def _judge(self, results: Sequence[Result]) -> dict[Slot, list[Outcome]]:
        """A post counts when its first tags come, and is a test as in a replay.

        If it had come untagged before, the site was given suggestions then. Those are the ones that people kept or
        dropped, so its selected suggestions are taken from there, and count in SHOWN alone.
        """
        earlier = _earlier_results(self._store, self._site, results)
        tests, shown = list[Outcome](), list[Outcome]()
        for result in results:
            true, given = true_tag_keys(result), earlier.get(result.event.id) if earlier else None
            if not (true or given):
                continue
            suggested, selected = _suggested_and_selected(result, language := result.language)
            if given:
                selected = _suggested_and_selected(given, language)[1]
            found, kept = true.intersection(suggested), true.intersection(selected)
            self._tags[language].add(true, found, selected, kept)
            first_right = suggested[0] in true if found else False
            outcome = len(true), len(suggested), first_right, len(found), len(selected), len(kept)
            (shown if given else tests).append(outcome)
            if given and true:
                tests.append((*outcome[:4], 0, 0))
        return {TESTS: tests, SHOWN: shown}

    def _count(self, slot: Slot, new: Mapping[str, float]) -> None:
        for name, count in new.items():
            self._unwritten[slot][name] += count

    def _write(self) -> None:
        additions = dict(self._unwritten)
        for language, uses in self._tags.items():
            additions |= uses.by_slot(language)

        def change(transaction: Transaction) -> None:
            counters.add_counts(transaction, self._site, additions)
            for slot, outcomes in self._latest.items():
                counters.add_latest(transaction, self._site, slot, outcomes)
            self._feed.write(transaction)

        try:
            self._store.transact(change)
        finally:
            self._unwritten.clear()
            self._latest.clear()
            self._tags.clear()
            self._feed.clear()


class _TagUses:
    """Tags' keys, once for each post. They are counted when they are written, which is quicker than post by post."""

    def __init__(self) -> None:
        self._chosen: list[str] = []
        self._found: list[str] = []
        self._selected: list[str] = []
        self._kept: list[str] = []

    def add(self, chosen: Iterable[str], found: Iterable[str], selected: Iterable[str], kept: Iterable[str]) -> None:
        self._chosen += chosen
        self._found += found
        self._selected += selected
        self._kept += kept

    def by_slot(self, language: str) -> dict[Slot, Counts]:
        by_key = defaultdict[str, Counts](new_counts)
        lists = {"chosen": self._chosen, "found": self._found, "selected": self._selected, "kept": self._kept}
        for name, keys in lists.items():
            for key, posts in Counter(keys).items():
                by_key[key][name] = posts
        return {counters.tag_slot(key, language): counts for key, counts in by_key.items()}


def _suggested_and_selected(result: Result, language: str) -> tuple[list[str], list[str]]:
    suggested, selected = [], []
    for suggestion in result.suggestions[:TOP_K]:
        suggested.append(key := tag_key(suggestion.tag, language))
        if suggestion.selected:
            selected.append(key)
    return suggested, selected


def _earlier_results(store: Store, site: str, results: Sequence[Result]) -> dict[str, Result]:
    """By id of a newly tagged post, what the publisher holds from an earlier event. A replay is shown to nobody."""
    events = [event for one in results if not (event := one.event).replay and one.held_out and event.HasField("tags")]
    stored = stored_results(store, site, [event.id for event in events]) if events else []
    return {
        event.id: old
        for event, old in zip(events, resolve_aliases(store, site, stored), strict=True)
        if old.held_out and supersedes(event, old.event) and event.arrival != old.event.arrival
    }


def _export(site: str, tests: Counts, shown: Counts) -> None:
    for name, counter in _COUNTERS.items():
        counter.labels(site).inc(tests[name])
    for label, counts in ("true", shown), ("false", tests):
        metrics.SELECTED.labels(site, label).inc(counts["selected"])
        metrics.KEPT.labels(site, label).inc(counts["kept"])


class SizeExporter:
    """Exports each site's size as metrics. It comes from the store, so every process reports the same."""

    def __init__(self, store: Store, service: str) -> None:
        self._store, self._service = store, service
        self._notices = NoticeFollower(store, [LEDGER, MODELS, TEXT])
        self._exported, self._due = set[str](), set[str]()

    def export(self) -> None:
        """Call it about once a second."""
        self._due |= self._notices.changed(lambda: self._exported.union(self._store.sites()))
        for site in list(self._due):
            with isolating_site(self._service, site):
                if self._store.has_site(site):
                    size = self._store.size(serving_model(self._store, site))
                    metrics.MODEL_POSTS.labels(site).set(size.posts)
                    metrics.MODEL_TAGS.labels(site).set(size.tags)
                    self._exported.add(site)
                else:
                    metrics.remove_sites([site])
                    self._exported.discard(site)
                self._due.remove(site)

"""Following a stream of results at little cost: every post is counted, a sample is judged, and writes are gathered."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Result
from tagstream.stores.base import Store
from tagstream_services.live import latency, tallies
from tagstream_services.live.feed import FeedWriter
from tagstream_services.live.quality import Quality
from tagstream_services.live.tallies import Counts, Place
from tagstream_services.publisher.draft import Draft, transact

SAMPLE_RATE = 100  # results a second, for each site
SAMPLE_BURST = 500  # after a lull, so that a small replay is judged whole
WRITE_SECONDS = 1.0


class _Site:
    """What has yet to be written for a site."""

    def __init__(self, name: str, now: float) -> None:
        self.name, self.feed = name, FeedWriter(name)
        self.tallies: defaultdict[Place, Counts] = defaultdict(tallies.counts)
        self._allowance, self._sampled_at = float(SAMPLE_BURST), now

    def sample(self, results: list[Result], now: float) -> list[Result]:
        self._allowance = min(SAMPLE_BURST, self._allowance + SAMPLE_RATE * max(0, now - self._sampled_at))
        size = min(len(results), int(self._allowance))
        self._allowance, self._sampled_at = self._allowance - size, now
        return results if size == len(results) else random.sample(results, size)

    def count(self, place: Place, new: Mapping[str, float]) -> None:
        tally = self.tallies[place]
        for name, count in new.items():
            tally[name] += count

    def count_in_time(self, now: float, new: Mapping[str, float]) -> None:
        for span in tallies.STEP_SECONDS:
            self.count(tallies.of_time(span, now), new)


class Recorder:
    """Writes about once a second while it is busy. Call `write` when it is idle, and at the end.

    Figures that cannot be written are dropped, since they are not worth holding up the stream. Not safe across threads.
    """

    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self._store, self._clock = store, clock
        self._sites: dict[str, _Site] = {}
        self._written_at = 0.0

    def observe(self, results: Sequence[Result], arrival: float | None = None) -> dict[str, int]:
        """Call it before the results are published. `arrival` is for events that came by no topic.

        Deleted posts have left the feed when it returns: after `Unavailable`, offer them again. Returns how many
        results each site had.
        """
        now, by_site, deletions = self._clock(), defaultdict(list), False
        for result in results:
            by_site[result.event.site].append(result)
        for name, of_site in by_site.items():
            site = self._sites.get(name) or self._sites.setdefault(name, _Site(name, now))
            sample = site.sample(of_site, now)
            self._judge(site, sample, now)
            timing = tallies.counts({"events": len(of_site)})
            for result in sample:
                since = arrival or result.event.arrival.time_ms / 1000
                timing[latency.bin_of(1000 * (now - since))] += len(of_site) / len(sample)
            site.count_in_time(now, timing)
            deletions |= site.feed.add(of_site, now)
        if deletions:
            self._write()
        elif abs(now - self._written_at) >= WRITE_SECONDS:
            self.write()
        return {name: len(of_site) for name, of_site in by_site.items()}

    def spend(self, sizes: Mapping[str, int], seconds: Mapping[str, float]) -> None:
        """Share out what each step spent on a batch among its sites, whose `sizes` come from `observe`."""
        now, total = self._clock(), sum(sizes.values())
        for name, size in sizes.items():
            shares = {f"seconds/{step}": spent * size / total for step, spent in seconds.items()}
            self._sites[name].count(tallies.of_time("10m", now), shares | {"timed": size})

    def write(self) -> None:
        with suppress(Unavailable):
            self._write()

    def _judge(self, site: _Site, sample: list[Result], now: float) -> None:
        quality = Quality(self._store, site.name, sample)
        if quality.overall:
            site.count(tallies.RECENT, quality.overall)
            site.count_in_time(now, quality.overall)
        if quality.shown:
            site.count(tallies.SHOWN, quality.shown)
        for tag, new in quality.by_tag.items():
            site.count(tallies.of_tag(tag), new)
        quality.export()

    def _write(self) -> None:
        busy = [site for site in self._sites.values() if site.tallies]

        def change(draft: Draft) -> None:
            for site in busy:
                tallies.add(draft, site.name, site.tallies)
                site.feed.write(draft)

        try:
            transact(self._store, change)
        finally:
            self._written_at = self._clock()
            for site in busy:
                site.tallies.clear()
                site.feed.clear()

"""Noticing that posts are sorted by tag, as data sets often are, and shuffling them.

The decider learns from each post as it comes. In a sorted file the newest tag is nearly always right, which is true
of no post that comes later.
"""

import heapq
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from hashlib import blake2b

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Event

_SAMPLE_POSTS = 2000
_MOST_TAGS = 100_000  # whose runs are remembered
_MARGIN_RUNS = 15  # so that a few bursts cannot make a short file seem sorted
_LEAST_SHARE_IN_LONGEST_RUNS = 0.8


class _Runs:
    """Counts runs: stretches of consecutive posts that all have some one tag.

    A tag's two longest runs are remembered and not just one, since a file may be two sorted parts, such as a data
    set's training and test posts.
    """

    def __init__(self) -> None:
        self.posts = self.count = 0
        self._shared, self._length = frozenset[str](), 0  # of the current run
        self._longest: dict[str, tuple[int, int]] = {}  # by tag, the shorter first
        self._in_longest = 0

    def add(self, tags: frozenset[str]) -> None:
        self.posts += 1
        if shared := self._shared & tags:
            self._shared, self._length = shared, self._length + 1
            return
        if self._shared:
            tag = min(self._shared, key=lambda tag: (self._longest.get(tag, (0, 0)), tag))
            second, first = self._longest.get(tag, (0, 0))
            if self._length > second:
                self._in_longest += self._length - second
                if first or len(self._longest) < _MOST_TAGS:
                    self._longest[tag] = min(first, self._length), max(first, self._length)
        self._shared, self._length, self.count = tags, 1, self.count + 1

    @property
    def share_in_longest(self) -> float:
        """The share of posts that are in their tag's longest runs, or in the current one."""
        return (self._in_longest + self._length) / max(self.posts, 1)


class SortDetector:
    """Follows a stream of events in bounded memory. It is sorted by tag if all of these hold:

    - It has well under half as many runs of posts with a common tag as it would have if shuffled.
    - Tags seldom return once their run has ended, as they do after a burst in a real stream.
    - It has no dates, or they are out of order.
    """

    def __init__(self) -> None:
        self.ruled_out = False  # later events are not looked at. Most streams get here within `_SAMPLE_POSTS`.
        self._runs, self._last_id = _Runs(), ""
        self._sample: list[tuple[int, int, frozenset[str]]] = []  # a heap of the posts that a shuffle would put last
        self._last_date = 0
        self._dates_rise = self._dates_fall = False

    def add(self, event: Event) -> None:
        if self.ruled_out or not event.tags.names or event.id == self._last_id:
            return
        self._last_id, runs = event.id, self._runs
        runs.add(tags := frozenset(map(str.casefold, event.tags.names)))
        keep = heapq.heappush if len(self._sample) < _SAMPLE_POSTS else heapq.heappushpop
        keep(self._sample, (_shuffle_key(event.id), runs.posts, tags))
        if date := event.created_at_ms:
            self._dates_rise |= date > (self._last_date or date)
            self._dates_fall |= date < (self._last_date or date)
            self._last_date = date
        if runs.posts % _SAMPLE_POSTS == 0:
            self.ruled_out = runs.count > runs.posts / 2 or runs.share_in_longest < 1 / 2

    @property
    def is_sorted(self) -> bool:
        runs, sampled = self._runs, _Runs()
        is_in_time_order = self._dates_rise and not self._dates_fall
        if self.ruled_out or is_in_time_order or runs.share_in_longest < _LEAST_SHARE_IN_LONGEST_RUNS:
            return False
        for *_, tags in sorted(self._sample):
            sampled.add(tags)
        by_chance = sampled.count / sampled.posts * runs.posts
        return runs.count < by_chance / 2 - _MARGIN_RUNS


def is_sorted_by_tag(events: Iterable[Event]) -> bool:
    """Takes no more of the events than it needs."""
    detector = SortDetector()
    for event in events:
        detector.add(event)
        if detector.ruled_out:
            break
    return detector.is_sorted


def shuffled(events: Iterable[Event]) -> Iterator[Event]:
    """Reads all the events into a temporary file, and yields them in the order of their ids' hashes.

    That order is the same in every run, and the events of one post keep theirs. Raises `Unavailable` if the file
    cannot be written.
    """
    rows = ((_shuffle_key(event.id), event.SerializeToString()) for event in events)
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as file:  # nameless, so it goes with the process
            file.execute("CREATE TABLE events (key INTEGER, event BLOB)")
            file.executemany("INSERT INTO events VALUES (?, ?)", rows)
            file.execute("CREATE INDEX by_key ON events (key)")  # or sorting would copy the events once more
            for (event,) in file.execute("SELECT event FROM events ORDER BY key, rowid"):
                yield Event.FromString(event)
    except sqlite3.OperationalError as error:
        raise Unavailable(f"cannot shuffle the posts in a temporary file: {error}") from error


def _shuffle_key(post_id: str) -> int:
    return int.from_bytes(blake2b(post_id.encode(), digest_size=7).digest())

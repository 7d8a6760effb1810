"""What a store should hold, worked out the plain way and with none of the library's code."""

from collections import Counter
from typing import NamedTuple

import redis

from tagstream.ledger import ModelId, entry_for
from tagstream.messages_pb2 import Arrival, Event, Tags
from tagstream.stores.base import Cursor

MODEL = ModelId("s")
# Each spelling, and the tag that it is.
TAGS = {
    "food": "food",
    "Food": "food",
    " street  FOOD": "street food",
    "Goethe, Johann Wolfgang": "goethe, johann wolfgang",
    "Straße": "strasse",
    "cafe\u0301": "café",
    "Café": "café",
    "料理": "料理",
    "Хлеб": "хлеб",
    "خبز": "خبز",
    "🍞": "🍞",
    'a:b"\\{c}\0': 'a:b"\\{c}',
    "007": "007",
}
TERMS = ["bread", "rye", "c#", "food", "寿司", "größe", "7", "07", "1e3", "null", 'a"\\b', "🔥"]


class Post(NamedTuple):
    id: str
    terms: str = ""
    tags: list[str] | None = None
    version: int | None = None
    deleted: bool = False
    offset: int | None = None
    came: str | None = None  # "live", "replay" or "overwrite"; None gives an entry of format 1

    def entry(self):
        event = Event(id=self.id, version=self.version, deleted=self.deleted)
        event.replay, event.overwrites = "" if self.came == "live" else "history", self.came != "replay"
        if self.tags is not None:
            event.tags.CopyFrom(Tags(names=self.tags))
        if self.offset is not None:
            event.arrival.CopyFrom(Arrival(time_ms=1000 + self.offset // 3, offset=self.offset))
        entry = entry_for(event, self.terms)
        if self.came is None:
            entry.ClearField("text_hash")
        return entry


def learn(store, *posts, model=MODEL):
    store.write(entries={model: [post.entry() for post in posts]})


def put(store, owner, table, records):
    store.write(records={(owner, table): records})


def random_post(random, ids):
    """A tagged post, an untagged one or a deletion, for one of `ids` posts."""
    return Post(
        id=str(random.randrange(ids)),
        terms=" ".join(random.choices(TERMS, k=random.randrange(6))),
        tags=random.sample(list(TAGS), random.randrange(4)) if random.random() < 0.9 else None,
        deleted=random.random() < 0.15,
    )


def survivors(history):
    """The last word on each post: events count in turn, but for those below a version already seen.

    A replayed event counts after a live one only if both have a version, its own or inherited, and its own is higher.
    """
    latest, highest = {}, {}
    for post in history:
        known = highest.get(post.id)
        higher = 0 if None in (post.version, known) else post.version - known
        after_live = post.came == "replay" and post.id in latest and latest[post.id].came == "live"
        if higher > 0 or (higher == 0 and not after_live):
            latest[post.id] = post
            highest[post.id] = known if post.version is None else post.version
    return latest.values()


def sums(posts):
    """Posts by (tag, term), where "" is any."""
    return Counter(
        (tag, term)
        for post in posts
        if post.tags is not None and not post.deleted
        for tag in {"", *(TAGS[spelling] for spelling in post.tags)}
        for term in {"", *post.terms.split()}
    )


def sums_of_entries(entries):
    return Counter(
        (tag, term)
        for entry in entries
        if entry.HasField("tags")
        for tag in ["", *(_TIDIED[name] for name in entry.tags.names)]
        for term in {"", *entry.terms.split()}
    )


_TIDIED = TAGS | {"street FOOD": "street food", "café": "café", 'a:b"\\{c}': 'a:b"\\{c}'}


def centroids_in(url, site="s"):
    """The counts as Redis holds them, any zero included."""
    prefix = f"tagstream:site:{site}:centroid:"
    with redis.Redis.from_url(url, decode_responses=True) as client:
        return {
            (key.removeprefix(prefix), term): int(count)
            for key in client.keys(prefix + "*")
            for term, count in client.hgetall(key).items()
        }


class Follower:
    """Keeps a copy of a ledger, as a scorer does."""

    def __init__(self, store, model=MODEL, limit=5000):
        self.store, self.model, self.limit = store, model, limit
        self.cursor, self.ledger = Cursor(), {}

    def step(self):
        changes = self.store.changes(self.model, self.cursor, self.limit)
        if changes.from_scratch:
            self.ledger.clear()
        self.ledger.update((entry.id, entry) for entry in changes.entries)
        self.cursor = changes.cursor
        return changes

    def catch_up(self):
        while self.step().remaining:
            pass
        return self.ledger

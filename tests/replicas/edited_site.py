"""A site in a store that is edited at random, and the model that a replica of it should have."""

import sqlite3
from contextlib import closing, contextmanager
from unittest.mock import patch

import redis

from tagstream.decision.policy import Policy
from tagstream.messages_pb2 import Entry
from tagstream.stores.snapshots import Snapshots
from tagstream.stores.sqlite import SqliteStore
from tagstream.text.languages import fold_accents
from tagstream_services.sites.model_copy import empty_model
from tagstream_services.sites.replica import Replica
from tests.model.posts import Content, RandomSite, candidates
from tests.steps.posts import MODEL
from tests.stores.oracle import Follower

_ACCENTED = ["café", "größe", "über", "_für", "crème", "süß-"]


class EditedSite:
    def __init__(self, store, seed=0, language="en", posts=60):
        self.store, self.language, self.posts, self.random = store, language, posts, RandomSite(seed, tags=40)
        self.snapshot, tags = Snapshots(store).path(MODEL), self.random.tags
        self.policy = Policy().alias(tags[0], tags[1]).alias(tags[2], "renamed").declare(tags[3].upper(), "waax wabx")
        self.texts = [self.random.content() for _ in range(12)]
        self.texts += [Content(fold_accents(word, language) + " waax") for word in _ACCENTED]
        self.write(*map(self.random.entry, range(posts)))

    def write(self, *entries):
        self.store.write(entries={MODEL: entries})

    def edit(self, count):
        self.write(*(self.change() for _ in range(count)))

    def change(self):
        """A deletion, an untagged post, a title as format 1 stored it, or a whole post."""
        random = self.random.random
        new, kind = self.random.entry(random.randrange(self.posts)), random.random()
        if kind < 0.15:
            return Entry(id=new.id)
        if kind < 0.2:
            new.ClearField("tags")
        elif kind < 0.4:
            return Entry(id=new.id, tags=new.tags, terms=" ".join([new.terms, "cafe", *random.sample(_ACCENTED, 2)]))
        return new

    def replica(self):
        (replica := Replica(self.store, MODEL)).catch_up(self.language, self.policy)
        return replica

    def recount(self):
        (model := empty_model(self.language, self.policy)).learn(self.ledger())
        return model

    def ledger(self):
        """In the order of the last changes."""
        return Follower(self.store, MODEL).step().entries

    def check(self, replica):
        """Catch up, and compare everything that is served with a recount."""
        replica.catch_up(self.language, self.policy)
        assert served(replica.model, self.texts) == served(self.recount(), self.texts)

    @contextmanager
    def watching_reads(self):
        """Yields a list that gains the id of each entry that is read from the feed."""
        ids, changes = [], self.store.changes

        def watched(*arguments):
            page = changes(*arguments)
            ids.extend(entry.id for entry in page.entries)
            return page

        with patch.object(self.store, "changes", watched):
            yield ids


def own_connection(store):
    """To the file or the server behind a store."""
    if isinstance(store, SqliteStore):
        return closing(sqlite3.connect(store._file.address, isolation_level=None))
    return redis.Redis(connection_pool=store._redis._pool)


def served(model, texts):
    uses = {model.tags.names[tag]: count for tag, count in enumerate(model.tag_counts().tolist()) if count}
    return len(model), model.examples, uses, candidates(model, texts)

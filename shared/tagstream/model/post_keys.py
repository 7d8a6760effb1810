"""Posts as the sources of evidence count them: with keys in place of terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagstream.messages_pb2 import Entry, Replaced
from tagstream.model.tables.arrays import Lists, Texts
from tagstream.model.tables.keys import Keys, term_keys, whole_keys


class PostKeys(NamedTuple):
    """Each has a list for each post, without repeats."""

    words: Keys  # the content words of the title, in order
    minor: Keys  # its function words and ends of words
    body: Keys  # the content terms of the body
    category: Keys
    vectors: Sequence[bytes]


class EntryTexts(NamedTuple):
    terms: Texts
    bodies: Texts
    categories: Texts

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "EntryTexts":
        columns = zip(*[(entry.terms, entry.body_terms, entry.category) for entry in entries], strict=True)
        return cls(*map(Texts.of, columns))


def keys_of_entries(entries: Sequence[Entry], texts: EntryTexts) -> PostKeys:
    vectors = [entry.vector for entry in entries]
    return PostKeys(*term_keys(texts.terms), term_keys(texts.bodies)[0], whole_keys(texts.categories), vectors)


def keys_of_replaced(posts: Sequence[Replaced]) -> PostKeys:
    columns = zip(*[(post.words[:], post.minor[:], post.body[:], post.category[:]) for post in posts], strict=True)
    words, minor, body, category = (Lists.of(column, dtype=np.int64) for column in columns)
    return PostKeys(words, minor, body, category, [post.vector for post in posts])

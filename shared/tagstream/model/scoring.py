"""Scoring and explaining with all sources of evidence, each in one call of compiled code."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from tagstream.model.each_source import Tables, describe_each, explain_each, look_up_each
from tagstream.model.evidence.base import WIDTH, PostTexts
from tagstream.model.evidence.terms import query_for
from tagstream.model.features import encode
from tagstream.model.shortlist import ShortlistTables, choose_candidates
from tagstream.model.tables.arrays import (
    NONE,
    Bytes,
    Doubles,
    Flags,
    Floats,
    Hashes,
    Ints,
    Lists,
    Texts,
    expanded,
    kernel,
)
from tagstream.model.tables.boxes import Box

_END = b"\xff"  # of a packed text: no byte of UTF-8
_FIELDS, _END_BYTE = 4, _END[0]
_AT_ONCE = 32  # posts whose features stay in the processor's cache


def pack(posts: Iterable[Sequence[str]]) -> bytes:
    """Each post's words, terms, body terms and category, as one argument."""
    return _END.join(map(str.encode, chain.from_iterable(posts))) + _END


@kernel
def bind(tables: Tables, shortlist: ShortlistTables) -> Box:
    """The first argument of the kernels below."""
    return Box((tables, shortlist))  # type: ignore[no-untyped-call]


@kernel
def score(model: Box, packed: bytes, posts: int, vectors: Texts, including: Lists) -> tuple[Ints, Hashes, Bytes]:
    """The posts' candidates, with their hashes and features. `vectors` and `including` may have no lists at all."""
    sources, shortlist = model.contents
    tags, hashes = np.empty((posts, WIDTH), np.int32), np.empty((posts, WIDTH), np.uint32)
    features, position = np.zeros((posts, WIDTH, len(shortlist.scales)), np.uint8), 0
    for first in range(0, posts, _AT_ONCE):
        end = min(first + _AT_ONCE, posts)
        texts, position = unpack(packed, position, end - first, Texts(vectors.starts[first : end + 1], vectors.values))
        found, values = describe(sources, shortlist, texts, Lists(including.starts[first : end + 1], including.values))
        encode(values, shortlist.scales, found, features[first:end])
        for post in range(first, end):
            for place in range(WIDTH):
                tags[post, place] = tag = found[post - first, place]
                hashes[post, place] = shortlist.hashes[tag]
    return tags, hashes, features


@expanded
def describe(sources: Tables, shortlist: ShortlistTables, texts: PostTexts, including: Lists) -> tuple[Ints, Floats]:
    """The candidates by text, and their features by feature, text and candidate."""
    query = query_for(sources[0], texts)
    found, votes = look_up_each(sources, query)
    candidates = choose_candidates(shortlist, votes, including)
    _abstain(candidates.tags, query.recognized)
    values = np.empty((len(shortlist.scales), len(query.recognized), WIDTH), np.float32)
    describe_each(sources, query, found, candidates, values)
    return candidates.tags, values


@kernel
def _abstain(tags: Ints, recognized: Flags) -> None:
    for text, is_recognized in enumerate(recognized):
        if not is_recognized:
            tags[text] = NONE


@expanded
def strengths(model: Box, packed: bytes, words: int, tags: Ints) -> Doubles:
    """By word and tag, how strongly the word suggests the tag. Each word of one text is packed as a post."""
    sources, out = model.contents[0], np.zeros((words, len(tags)))
    texts, _ = unpack(packed, 0, words, Texts(np.zeros(0, np.int64), np.zeros(0, np.uint8)))
    explain_each(sources, query_for(sources[0], texts), tags, out)
    return out


@kernel
def unpack(packed: bytes, position: int, posts: int, vectors: Texts) -> tuple[PostTexts, int]:
    """The posts from `position` on, and the position of the next."""
    starts, first = np.zeros((_FIELDS, posts + 1), np.int64), position
    for post in range(posts):
        for field in range(_FIELDS):
            start = position
            while packed[position] != _END_BYTE:
                position += 1
            starts[field, post + 1], position = starts[field, post] + position - start, position + 1
    values = np.empty((_FIELDS, starts[:, posts].max()), np.uint8)
    for post in range(posts):
        for field in range(_FIELDS):
            for i in range(starts[field, post], starts[field, post + 1]):
                values[field, i], first = packed[first], first + 1
            first += 1
    words, terms, bodies, categories = [Texts(starts[i], values[i, : starts[i, posts]]) for i in range(_FIELDS)]
    return PostTexts(words, terms, bodies, categories, vectors), position

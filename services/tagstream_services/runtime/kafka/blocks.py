"""Blocks: how a batch travels between the inner services, as a few records of columns.

A block's record follows an empty placeholder for each of its posts but the last. So a topic's offsets count posts, and
so does the consumer lag in every tool. A block comes last, so that a position before it always leads to its posts.
Both start with a zero byte, which no protobuf message does: a topic can hold blocks and single posts in any order.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from tagstream.blocks_pb2 import CandidateBlock, TermColumns, TokenBlock
from tagstream.errors import InvalidPost
from tagstream.events import check_identity
from tagstream.learning_cost import MAX_BATCH_COST, estimated_cost
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Event, Tokens
from tagstream.model.evidence.base import WIDTH
from tagstream.model.features import FEATURES, KNOWN_LISTS, check_feature_list
from tagstream.text.categories import category_key
from tagstream.text.posts import AnalyzedPosts
from tagstream_services.runtime.batches import Batch, CandidateBatch, CandidateColumns, PostBatch, TokenBatch

PLACEHOLDER = b"\0"
MAX_BLOCK_BYTES = 480_000  # unless it has one post; with its placeholders it fits one of the producer's batches

B = TypeVar("B", bound=Batch[Any])
M = TypeVar("M", TokenBlock, CandidateBlock)


def is_block(value: bytes | None) -> bool:
    """Or a placeholder, which is a block of no posts."""
    return value is not None and value[:1] == PLACEHOLDER


class BlockCodec(ABC, Generic[B, M]):
    message_type: ClassVar[Any]
    most_posts: ClassVar[int]

    def encode(self, batch: B, posts: range) -> Iterator[tuple[range, bytes]]:
        """The records' values, each with the posts that it holds. Only one with a single post can break a limit."""
        parts = -(-len(posts) // self.most_posts)
        if parts == 1:
            block = self._block(batch, slice(posts.start, posts.stop))
            value = PLACEHOLDER + block.SerializeToString()
            parts = max(-(-len(value) // MAX_BLOCK_BYTES), -(-self.learning_cost(block) // MAX_BATCH_COST))
            if parts == 1 or len(posts) == 1:
                yield posts, value
                return
        for start, stop in pairwise(sorted({len(posts) * part // parts for part in range(parts + 1)})):
            yield from self.encode(batch, posts[start:stop])

    def parse(self, value: bytes) -> M:
        """This and `check` raise `InvalidPost`."""
        try:
            block: M = self.message_type.FromString(memoryview(value)[1:])
        except DecodeError:
            raise InvalidPost(f"the block is not a protobuf {self.message_type.DESCRIPTOR.full_name}") from None
        return block

    @abstractmethod
    def check(self, block: M) -> tuple[str, ...]:
        """Returns its site, followed by whatever else must be equal for blocks to share a batch."""

    @abstractmethod
    def join(self, blocks: Sequence[M]) -> B: ...

    @abstractmethod
    def events(self, block: M) -> Sequence[Event]: ...

    def learning_cost(self, block: M) -> int:
        return 0

    @abstractmethod
    def _block(self, batch: B, posts: slice) -> M: ...


class TokenCodec(BlockCodec[TokenBatch, TokenBlock]):
    message_type, most_posts = TokenBlock, 500

    def check(self, block: TokenBlock) -> tuple[str, ...]:
        if not (events := block.events[:]):
            raise InvalidPost("the block has no posts")
        common = Tokens(event=events[0], settings=block.settings, model=block.model, standby=block.standby)
        site, *_ = key = TokenBatch.receive(common, 0, 0, 0)
        if {event.site for event in events} != {site}:
            raise InvalidPost("the block has posts of several sites")
        ids = [event.id for event in events]
        for extreme in min, max:
            check_identity(site, extreme(ids, key=len))
        columns = (column for terms in (block.terms, block.standby_terms) for _, column in terms.ListFields())
        if any(len(column) != len(events) for column in (block.words, *columns)):
            raise InvalidPost("the block's columns must have an item for each post")
        return key

    def join(self, blocks: Sequence[TokenBlock]) -> TokenBatch:
        last, posts = blocks[-1], PostBatch.from_messages([*chain.from_iterable(one.events[:] for one in blocks)])
        words = [*chain.from_iterable(block.words[:] for block in blocks)]
        categories = list(map(category_key, posts.categories)) if any(posts.categories) else posts.categories

        def analyses(field: str) -> AnalyzedPosts:
            titles, bodies, vectors = list[str](), list[str](), list[bytes]()
            for block in blocks:
                terms, size = getattr(block, field), len(block.words)
                titles += terms.titles[:] or [""] * size
                bodies += terms.bodies[:] or [""] * size
                vectors += terms.vectors[:] or [b""] * size
            return AnalyzedPosts(words, titles, bodies, categories, vectors)

        batch = TokenBatch(ModelId.parse(last.model or posts.site), posts, last.settings, analyses("terms"))
        if last.standby:
            batch.standby, batch.standby_analyses = ModelId.parse(last.standby), analyses("standby_terms")
        return batch

    def events(self, block: TokenBlock) -> Sequence[Event]:
        return block.events

    def _block(self, batch: TokenBatch, posts: slice) -> TokenBlock:
        _fill_tokens(block := TokenBlock(), batch, posts)
        return block


def _fill_tokens(block: TokenBlock, batch: TokenBatch, posts: slice) -> None:
    def fill(columns: TermColumns, analyses: AnalyzedPosts) -> None:
        columns.titles.extend(analyses.terms[posts])
        if any(bodies := analyses.body_terms[posts]):
            columns.bodies.extend(bodies)
        if any(vectors := analyses.vectors[posts]):
            columns.vectors.extend(vectors)

    block.events.extend(batch.posts.events[posts])
    block.settings.CopyFrom(batch.settings)
    block.model = str(batch.owner) if batch.owner.suffix else ""
    block.words.extend(batch.analyses.words[posts])
    fill(block.terms, batch.analyses)
    if batch.standby and batch.standby_analyses:
        block.standby = str(batch.standby)
        fill(block.standby_terms, batch.standby_analyses)


class CandidateCodec(BlockCodec[CandidateBatch, CandidateBlock]):
    message_type, most_posts = CandidateBlock, 250  # which keeps titles within MAX_BLOCK_BYTES
    _tokens = TokenCodec()

    def check(self, block: CandidateBlock) -> tuple[str, ...]:
        """The candidates are checked only when they are unpacked, since the learner does without them."""
        return *self._tokens.check(block.tokens), block.feature_list

    def join(self, blocks: Sequence[CandidateBlock]) -> CandidateBatch:
        return CandidateBatch(self._tokens.join([block.tokens for block in blocks]), lambda: _columns(blocks))

    def events(self, block: CandidateBlock) -> Sequence[Event]:
        return block.tokens.events

    def learning_cost(self, block: CandidateBlock) -> int:
        return block.learning_cost

    def _block(self, batch: CandidateBatch, posts: slice) -> CandidateBlock:
        block, columns = CandidateBlock(), batch.columns
        _fill_tokens(block.tokens, batch.tokens, posts)
        tags, places = columns.tags[posts], np.zeros(len(columns.names), "<u2")
        places[tags] = 1
        used = np.flatnonzero(places[1:]) + 1
        places[0], places[used] = 0, np.arange(1, len(used) + 1)
        candidates, hashes = places[tags], np.zeros(len(used) + 1, "<u4")
        hashes[candidates] = columns.hashes[posts]
        block.tags.extend(columns.names[used].tolist())
        block.hashes, block.candidates = hashes[1:].tobytes(), candidates.tobytes()
        features = columns.features[posts, :, : KNOWN_LISTS[columns.feature_list]]
        is_used = np.bitwise_or.reduce(features).any(axis=0)  # titles leave a third of them at zero
        block.features = features.reshape(-1, len(is_used)).T[is_used].tobytes()
        block.used_features, block.feature_list = is_used.tobytes(), columns.feature_list
        block.held_out.extend(columns.held_out[posts])
        block.abstentions.extend(columns.abstentions[posts])
        block.learning_cost = sum(map(estimated_cost, batch.subjects()[posts]))
        return block


def _columns(blocks: Sequence[CandidateBlock]) -> CandidateColumns:
    feature_list = check_feature_list(blocks[0].feature_list, "the scorer's candidates")
    start = 0
    features = np.zeros((sum(len(block.tokens.words) for block in blocks), WIDTH, len(FEATURES)), np.uint8)
    names, hashes, tags = [""], [np.zeros(1, "<u4")], np.empty(features.shape[:2], np.int64)
    for block in blocks:
        size = len(block.tokens.words)
        places, rows = _array(block.candidates, "<u2", size, WIDTH), slice(start, start := start + size)
        if places.max() > len(block.tags) or not len(block.held_out) == len(block.abstentions) == size:
            raise InvalidPost("the block's candidates do not match its posts and tags")
        used = np.flatnonzero(_array(block.used_features, "u1", KNOWN_LISTS[feature_list]))
        features[rows].reshape(-1, len(FEATURES)).T[used] = _array(block.features, "u1", len(used), size * WIDTH)
        tags[rows] = np.where(places, places + np.int64(len(names) - 1), 0)
        hashes.append(_array(block.hashes, "<u4", len(block.tags)))
        names += block.tags[:]
    abstentions = [*chain.from_iterable(block.abstentions[:] for block in blocks)]
    held_out = [*chain.from_iterable(block.held_out[:] for block in blocks)]
    by_candidate = np.concatenate(hashes)[tags]
    return CandidateColumns(np.array(names, object), tags, by_candidate, features, abstentions, held_out, feature_list)


def _array(content: bytes, kind: str, *shape: int) -> NDArray[Any]:
    try:
        return np.frombuffer(content, kind).reshape(shape)
    except ValueError:
        raise InvalidPost(f"a post must have {WIDTH} candidates, each with a hash and all its features") from None


CODECS: dict[type[Batch[Any]], BlockCodec[Any, Any]] = {TokenBatch: TokenCodec(), CandidateBatch: CandidateCodec()}

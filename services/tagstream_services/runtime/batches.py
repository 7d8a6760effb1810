"""What passes between steps: some posts of one site, in columns. Messages are built only where a topic needs them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from tagstream.answers.questions import check_question
from tagstream.errors import InvalidPost
from tagstream.events import DEFAULT_LIMIT, DEFAULT_SITE, MAX_EVENT_BYTES, check_event, check_identity
from tagstream.learning_cost import estimated_cost
from tagstream.ledger import ModelId, Owner, site_of
from tagstream.messages_pb2 import Abstention, Answer, Candidates, Event, Question, Result, TextSettings, Tokens
from tagstream.model.evidence.base import WIDTH
from tagstream.model.features import FEATURE_LIST, FEATURES, KNOWN_LISTS, check_feature_list
from tagstream.suggestions import Suggestions
from tagstream.text.categories import category_key
from tagstream.text.posts import AnalyzedPosts, shared_analyzer

MAX_MESSAGE_BYTES = 1_000_000  # what a broker takes by default, less room for the key and the batch's header

_NO_CONTENT = "", "", ""

M = TypeVar("M", Event, Tokens, Candidates, Result, Question, Answer)


class Batch(ABC, Generic[M]):
    message_type: ClassVar[Any]
    max_message_bytes: ClassVar[int] = MAX_MESSAGE_BYTES
    owner: Owner

    @property
    def site(self) -> str:
        return site_of(self.owner)

    @staticmethod
    @abstractmethod
    def receive(message: M, time_ms: int, partition: int, offset: int) -> tuple[str, ...]:
        """Check a message from a topic, or raise `InvalidPost`.

        Returns its site, followed by whatever else must be equal for messages to share a batch.
        """

    @classmethod
    @abstractmethod
    def from_messages(cls, messages: Sequence[M]) -> Self: ...

    @abstractmethod
    def to_messages(self) -> Sequence[M]: ...

    def subjects(self) -> Sequence[Any]:
        """The event, question or answer that each message is about. Its site and id are the key of the record."""
        return self.to_messages()

    @staticmethod
    def learning_cost(message: bytes) -> int:
        """The `estimated_cost` of a message on a topic that the learner reads. Raises `DecodeError`."""
        return 0


@dataclass
class PostBatch(Batch[Event]):
    """Posts of the stream, or the texts of suggest requests, which have no events and may have options."""

    message_type, max_message_bytes = Event, MAX_EVENT_BYTES
    owner: Owner  # a model, if the posts are for that one alone
    texts: Sequence[str]
    events: Sequence[Event] = ()
    chosen: Sequence[Sequence[str]] | None = None  # for each text, the tags that it already has
    limit: int = DEFAULT_LIMIT
    explain: bool = False
    bodies: Sequence[str] = ()  # for each text, or none at all; so are the categories
    categories: Sequence[str] = ()
    rejected: Sequence[Sequence[str]] = ()  # for each text of a suggest request, or none at all

    @staticmethod
    def receive(message: Event, time_ms: int, partition: int, offset: int) -> tuple[str, ...]:
        if not (site := message.site):
            message.site = site = DEFAULT_SITE
        arrival = message.arrival
        arrival.time_ms, arrival.offset, arrival.partition = time_ms, offset, partition
        check_event(message)
        return (site,)

    @classmethod
    def from_messages(cls, messages: Sequence[Event], owner: Owner | None = None) -> Self:
        contents = [_NO_CONTENT if event.deleted else (event.text, event.body, event.category) for event in messages]
        texts, bodies, categories = zip(*contents, strict=True)
        return cls(owner or messages[0].site, texts, messages, bodies=bodies, categories=categories)

    def analyzed(self, settings: TextSettings) -> AnalyzedPosts:
        return shared_analyzer(settings.SerializeToString())(self.texts, self.bodies, self.categories)

    def to_messages(self) -> Sequence[Event]:
        return self.events

    @staticmethod
    def learning_cost(message: bytes) -> int:
        return estimated_cost(Event.FromString(message))


_ANALYSIS = attrgetter("words", "terms", "body_terms", "vector")
_STANDBY_ANALYSIS = attrgetter("standby_terms", "standby_body_terms", "standby_vector")


@dataclass
class TokenBatch(Batch[Tokens]):
    message_type = Tokens
    owner: ModelId  # the model that scores and learns these terms
    posts: PostBatch
    settings: TextSettings
    analyses: AnalyzedPosts
    standby: ModelId | None = None  # a second model that learns the posts too, during a rebuild
    standby_analyses: AnalyzedPosts | None = None  # by that model's settings
    received: Sequence[Tokens] = field(default=(), repr=False)  # quicker to copy than to build again

    @staticmethod
    def receive(message: Tokens, time_ms: int, partition: int, offset: int) -> tuple[str, ...]:
        site, model, standby = (event := message.event).site, message.model, message.standby
        check_identity(site, event.id)  # junk often parses, as a message with nothing in it
        if (model or standby) and any(ModelId.parse(name).site != site for name in (model, standby) if name):
            raise InvalidPost(f"the tokens name a model that is not one of site {site}")
        settings = message.settings
        return site, model, standby, settings.language, settings.tagger, settings.word_classes, settings.encoder_version

    @classmethod
    def from_messages(cls, messages: Sequence[Tokens]) -> Self:
        last, posts = messages[-1], PostBatch.from_messages([message.event for message in messages])
        words, terms, bodies, vectors = zip(*map(_ANALYSIS, messages), strict=True)
        analyses = AnalyzedPosts(words, terms, bodies, list(map(category_key, posts.categories)), vectors)
        batch = cls(ModelId.parse(last.model or posts.site), posts, last.settings, analyses, received=messages)
        if last.standby:
            terms, bodies, vectors = zip(*map(_STANDBY_ANALYSIS, messages), strict=True)
            batch.standby = ModelId.parse(last.standby)
            batch.standby_analyses = analyses._replace(terms=terms, body_terms=bodies, vectors=vectors)
        return batch

    def to_messages(self) -> Sequence[Tokens]:
        if self.received:
            return self.received
        model, standby = str(self.owner) if self.owner.suffix else "", str(self.standby or "")
        common = Tokens(settings=self.settings, model=model, standby=standby).SerializeToString()
        messages = [Tokens.FromString(common) for _ in self.posts.events]  # quicker than passing the same fields
        for message, event, words, terms, body, _, vector in zip(
            messages, self.posts.events, *self.analyses, strict=True
        ):
            message.event.CopyFrom(event)
            message.words, message.terms = words, terms
            if body or vector:
                message.body_terms, message.vector = body, vector
        if self.standby_analyses:
            for message, _, terms, body, _, vector in zip(messages, *self.standby_analyses, strict=True):
                message.standby_terms, message.standby_body_terms, message.standby_vector = terms, body, vector
        return messages

    def subjects(self) -> Sequence[Event]:
        return self.posts.events


class CandidateColumns(NamedTuple):
    names: NDArray[Any]  # of tags; the first is empty
    tags: NDArray[Any]  # by post and candidate, an index into `names`; 0 fills up a short list
    hashes: NDArray[np.uint32]  # by post and candidate
    features: NDArray[np.uint8]  # by post, candidate and feature
    abstentions: Sequence[Abstention]  # by post
    held_out: Sequence[bool]  # by event: the model had not learned the post
    feature_list: str = FEATURE_LIST  # an earlier release's is padded with zeros to the length of this one


class CandidateBatch(Batch[Candidates]):
    message_type = Candidates

    def __init__(self, tokens: TokenBatch, candidates: CandidateColumns | Callable[[], CandidateColumns]) -> None:
        self.owner, self.tokens, self._candidates = tokens.owner, tokens, candidates

    @cached_property
    def columns(self) -> CandidateColumns:
        """Messages are unpacked only now, so a step that needs just the tokens accepts any feature list."""
        return self._candidates if isinstance(self._candidates, CandidateColumns) else self._candidates()

    @staticmethod
    def receive(message: Candidates, time_ms: int, partition: int, offset: int) -> tuple[str, ...]:
        return *TokenBatch.receive(message.tokens, time_ms, partition, offset), message.feature_list

    @classmethod
    def from_messages(cls, messages: Sequence[Candidates]) -> Self:
        return cls(TokenBatch.from_messages([message.tokens for message in messages]), lambda: _unpack(messages))

    def to_messages(self) -> Sequence[Candidates]:
        names, tags, hashes, features, abstentions, held_out, feature_list = self.columns
        rows, sizes, hashes = names[tags].tolist(), np.count_nonzero(tags, axis=1).tolist(), hashes.astype("<u4")
        messages = []
        for post, (tokens, size) in enumerate(zip(self.tokens.to_messages(), sizes, strict=True)):
            messages.append(message := Candidates())  # assigning fields is quicker than passing them
            message.tokens.CopyFrom(tokens)
            message.tags.extend(rows[post][:size])
            message.features, message.hashes = features[post, :size].tobytes(), hashes[post, :size].tobytes()
            message.held_out, message.feature_list = held_out[post], feature_list
            if abstention := abstentions[post]:
                message.abstention = abstention
        return messages

    def subjects(self) -> Sequence[Event]:
        return self.tokens.subjects()

    @staticmethod
    def learning_cost(message: bytes) -> int:
        return estimated_cost(Candidates.FromString(message).tokens.event)


def _unpack(messages: Sequence[Candidates]) -> CandidateColumns:
    feature_list = check_feature_list(messages[0].feature_list, "the scorer's candidates")
    names = [message.tags[:] for message in messages]
    sizes = np.array(list(map(len, names)))
    present = np.arange(WIDTH) < sizes[:, None]
    features = _padded([message.features for message in messages], sizes, KNOWN_LISTS[feature_list])
    return CandidateColumns(
        np.array(["", *chain.from_iterable(names)], object),
        np.cumsum(present).reshape(present.shape) * present,
        _padded([message.hashes for message in messages], sizes, 4).view("<u4")[..., 0],
        np.pad(features, [(0, 0), (0, 0), (0, missing)])
        if (missing := len(FEATURES) - features.shape[2])
        else features,
        [message.abstention for message in messages],
        [message.held_out for message in messages],
        feature_list,
    )


def _padded(blocks: list[bytes], sizes: NDArray[Any], each: int) -> NDArray[np.uint8]:
    """By post, candidate and byte."""
    if sizes.max() > WIDTH or (sizes * each).tolist() != list(map(len, blocks)):
        raise InvalidPost(f"a post must have at most {WIDTH} candidates, each with a hash and all its features")
    # An array over `bytes` would be read-only, and numba would compile its kernels a second time for that.
    joined = bytearray().join([block.ljust(WIDTH * each, b"\0") for block in blocks])
    return np.frombuffer(joined, np.uint8).reshape(-1, WIDTH, each)


@dataclass
class ResultBatch(Batch[Result]):
    message_type = Result
    owner: Owner
    results: Sequence[Result]  # for the posts of the stream
    suggestions: Sequence[Suggestions] = ()  # for suggest requests

    @staticmethod
    def receive(message: Result, time_ms: int, partition: int, offset: int) -> tuple[str, ...]:
        check_identity(site := (event := message.event).site, event.id)
        return (site,)

    @classmethod
    def from_messages(cls, messages: Sequence[Result]) -> Self:
        return cls(messages[0].event.site, messages)

    def to_messages(self) -> Sequence[Result]:
        return self.results

    def subjects(self) -> Sequence[Event]:
        return [result.event for result in self.results]


Q = TypeVar("Q", Question, Answer)


@dataclass
class _MessageBatch(Batch[Q]):
    owner: str
    messages: Sequence[Q]

    @classmethod
    def from_messages(cls, messages: Sequence[Q]) -> Self:
        return cls(messages[0].site, messages)

    def to_messages(self) -> Sequence[Q]:
        return self.messages


class QuestionBatch(_MessageBatch[Question]):
    message_type = Question

    @staticmethod
    def receive(message: Question, time_ms: int, partition: int, offset: int) -> tuple[str, ...]:
        message.site = message.site or DEFAULT_SITE
        return (check_question(message).site,)


class AnswerBatch(_MessageBatch[Answer]):
    message_type = Answer

    @staticmethod
    def receive(message: Answer, time_ms: int, partition: int, offset: int) -> tuple[str, ...]:
        check_identity(message.site, message.id)
        message.arrival.time_ms, message.arrival.offset = time_ms, offset
        return (message.site,)

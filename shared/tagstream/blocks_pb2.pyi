from tagstream import messages_pb2 as _messages_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TokenBlock(_message.Message):
    __slots__ = ("events", "settings", "model", "words", "terms", "standby", "standby_terms")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    STANDBY_FIELD_NUMBER: _ClassVar[int]
    STANDBY_TERMS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[_messages_pb2.Event]
    settings: _messages_pb2.TextSettings
    model: str
    words: _containers.RepeatedScalarFieldContainer[str]
    terms: TermColumns
    standby: str
    standby_terms: TermColumns
    def __init__(self, events: _Optional[_Iterable[_Union[_messages_pb2.Event, _Mapping]]] = ..., settings: _Optional[_Union[_messages_pb2.TextSettings, _Mapping]] = ..., model: _Optional[str] = ..., words: _Optional[_Iterable[str]] = ..., terms: _Optional[_Union[TermColumns, _Mapping]] = ..., standby: _Optional[str] = ..., standby_terms: _Optional[_Union[TermColumns, _Mapping]] = ...) -> None: ...

class TermColumns(_message.Message):
    __slots__ = ("titles", "bodies", "vectors")
    TITLES_FIELD_NUMBER: _ClassVar[int]
    BODIES_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    titles: _containers.RepeatedScalarFieldContainer[str]
    bodies: _containers.RepeatedScalarFieldContainer[str]
    vectors: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, titles: _Optional[_Iterable[str]] = ..., bodies: _Optional[_Iterable[str]] = ..., vectors: _Optional[_Iterable[bytes]] = ...) -> None: ...

class CandidateBlock(_message.Message):
    __slots__ = ("tokens", "tags", "hashes", "candidates", "features", "feature_list", "held_out", "abstentions", "learning_cost", "used_features")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    HASHES_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    FEATURE_LIST_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_FIELD_NUMBER: _ClassVar[int]
    ABSTENTIONS_FIELD_NUMBER: _ClassVar[int]
    LEARNING_COST_FIELD_NUMBER: _ClassVar[int]
    USED_FEATURES_FIELD_NUMBER: _ClassVar[int]
    tokens: TokenBlock
    tags: _containers.RepeatedScalarFieldContainer[str]
    hashes: bytes
    candidates: bytes
    features: bytes
    feature_list: str
    held_out: _containers.RepeatedScalarFieldContainer[bool]
    abstentions: _containers.RepeatedScalarFieldContainer[_messages_pb2.Abstention]
    learning_cost: int
    used_features: bytes
    def __init__(self, tokens: _Optional[_Union[TokenBlock, _Mapping]] = ..., tags: _Optional[_Iterable[str]] = ..., hashes: _Optional[bytes] = ..., candidates: _Optional[bytes] = ..., features: _Optional[bytes] = ..., feature_list: _Optional[str] = ..., held_out: _Optional[_Iterable[bool]] = ..., abstentions: _Optional[_Iterable[_Union[_messages_pb2.Abstention, str]]] = ..., learning_cost: _Optional[int] = ..., used_features: _Optional[bytes] = ...) -> None: ...

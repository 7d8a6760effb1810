from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Abstention(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ABSTENTION_NONE: _ClassVar[Abstention]
    ABSTENTION_NO_WORDS: _ClassVar[Abstention]
    ABSTENTION_UNKNOWN_WORDS: _ClassVar[Abstention]
    ABSTENTION_NOTHING_LEARNED: _ClassVar[Abstention]

class Origin(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ORIGIN_UNSPECIFIED: _ClassVar[Origin]
    ORIGIN_LIVE: _ClassVar[Origin]
    ORIGIN_REPLAY: _ClassVar[Origin]

class WriteState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WRITE_STATE_STARTED: _ClassVar[WriteState]
    WRITE_STATE_DONE: _ClassVar[WriteState]
    WRITE_STATE_FAILED: _ClassVar[WriteState]
    WRITE_STATE_UNDONE: _ClassVar[WriteState]
ABSTENTION_NONE: Abstention
ABSTENTION_NO_WORDS: Abstention
ABSTENTION_UNKNOWN_WORDS: Abstention
ABSTENTION_NOTHING_LEARNED: Abstention
ORIGIN_UNSPECIFIED: Origin
ORIGIN_LIVE: Origin
ORIGIN_REPLAY: Origin
WRITE_STATE_STARTED: WriteState
WRITE_STATE_DONE: WriteState
WRITE_STATE_FAILED: WriteState
WRITE_STATE_UNDONE: WriteState

class Event(_message.Message):
    __slots__ = ("site", "id", "text", "tags", "version", "deleted", "created_at_ms", "replay", "arrival", "overwrites", "body", "category", "machine_tags", "rejected_tags", "patch", "url", "author", "erased", "from_connector")
    SITE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_MS_FIELD_NUMBER: _ClassVar[int]
    REPLAY_FIELD_NUMBER: _ClassVar[int]
    ARRIVAL_FIELD_NUMBER: _ClassVar[int]
    OVERWRITES_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    MACHINE_TAGS_FIELD_NUMBER: _ClassVar[int]
    REJECTED_TAGS_FIELD_NUMBER: _ClassVar[int]
    PATCH_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    ERASED_FIELD_NUMBER: _ClassVar[int]
    FROM_CONNECTOR_FIELD_NUMBER: _ClassVar[int]
    site: str
    id: str
    text: str
    tags: Tags
    version: int
    deleted: bool
    created_at_ms: int
    replay: str
    arrival: Arrival
    overwrites: bool
    body: str
    category: str
    machine_tags: Tags
    rejected_tags: Tags
    patch: Patch
    url: str
    author: str
    erased: bool
    from_connector: bool
    def __init__(self, site: _Optional[str] = ..., id: _Optional[str] = ..., text: _Optional[str] = ..., tags: _Optional[_Union[Tags, _Mapping]] = ..., version: _Optional[int] = ..., deleted: _Optional[bool] = ..., created_at_ms: _Optional[int] = ..., replay: _Optional[str] = ..., arrival: _Optional[_Union[Arrival, _Mapping]] = ..., overwrites: _Optional[bool] = ..., body: _Optional[str] = ..., category: _Optional[str] = ..., machine_tags: _Optional[_Union[Tags, _Mapping]] = ..., rejected_tags: _Optional[_Union[Tags, _Mapping]] = ..., patch: _Optional[_Union[Patch, _Mapping]] = ..., url: _Optional[str] = ..., author: _Optional[str] = ..., erased: _Optional[bool] = ..., from_connector: _Optional[bool] = ...) -> None: ...

class Tags(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class Patch(_message.Message):
    __slots__ = ("tags", "machine_tags", "rejected_tags")
    TAGS_FIELD_NUMBER: _ClassVar[int]
    MACHINE_TAGS_FIELD_NUMBER: _ClassVar[int]
    REJECTED_TAGS_FIELD_NUMBER: _ClassVar[int]
    tags: Tags
    machine_tags: Tags
    rejected_tags: Tags
    def __init__(self, tags: _Optional[_Union[Tags, _Mapping]] = ..., machine_tags: _Optional[_Union[Tags, _Mapping]] = ..., rejected_tags: _Optional[_Union[Tags, _Mapping]] = ...) -> None: ...

class Arrival(_message.Message):
    __slots__ = ("time_ms", "offset", "partition")
    TIME_MS_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    time_ms: int
    offset: int
    partition: int
    def __init__(self, time_ms: _Optional[int] = ..., offset: _Optional[int] = ..., partition: _Optional[int] = ...) -> None: ...

class TextSettings(_message.Message):
    __slots__ = ("language", "tagger", "word_classes", "encoder", "encoder_version", "stores_tag_case")
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    TAGGER_FIELD_NUMBER: _ClassVar[int]
    WORD_CLASSES_FIELD_NUMBER: _ClassVar[int]
    ENCODER_FIELD_NUMBER: _ClassVar[int]
    ENCODER_VERSION_FIELD_NUMBER: _ClassVar[int]
    STORES_TAG_CASE_FIELD_NUMBER: _ClassVar[int]
    language: str
    tagger: str
    word_classes: str
    encoder: str
    encoder_version: str
    stores_tag_case: bool
    def __init__(self, language: _Optional[str] = ..., tagger: _Optional[str] = ..., word_classes: _Optional[str] = ..., encoder: _Optional[str] = ..., encoder_version: _Optional[str] = ..., stores_tag_case: _Optional[bool] = ...) -> None: ...

class Tokens(_message.Message):
    __slots__ = ("event", "settings", "words", "terms", "model", "standby", "standby_terms", "body_terms", "vector", "standby_body_terms", "standby_vector")
    EVENT_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    STANDBY_FIELD_NUMBER: _ClassVar[int]
    STANDBY_TERMS_FIELD_NUMBER: _ClassVar[int]
    BODY_TERMS_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    STANDBY_BODY_TERMS_FIELD_NUMBER: _ClassVar[int]
    STANDBY_VECTOR_FIELD_NUMBER: _ClassVar[int]
    event: Event
    settings: TextSettings
    words: str
    terms: str
    model: str
    standby: str
    standby_terms: str
    body_terms: str
    vector: bytes
    standby_body_terms: str
    standby_vector: bytes
    def __init__(self, event: _Optional[_Union[Event, _Mapping]] = ..., settings: _Optional[_Union[TextSettings, _Mapping]] = ..., words: _Optional[str] = ..., terms: _Optional[str] = ..., model: _Optional[str] = ..., standby: _Optional[str] = ..., standby_terms: _Optional[str] = ..., body_terms: _Optional[str] = ..., vector: _Optional[bytes] = ..., standby_body_terms: _Optional[str] = ..., standby_vector: _Optional[bytes] = ...) -> None: ...

class Candidates(_message.Message):
    __slots__ = ("tokens", "tags", "features", "held_out", "abstention", "hashes", "feature_list")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_FIELD_NUMBER: _ClassVar[int]
    ABSTENTION_FIELD_NUMBER: _ClassVar[int]
    HASHES_FIELD_NUMBER: _ClassVar[int]
    FEATURE_LIST_FIELD_NUMBER: _ClassVar[int]
    tokens: Tokens
    tags: _containers.RepeatedScalarFieldContainer[str]
    features: bytes
    held_out: bool
    abstention: Abstention
    hashes: bytes
    feature_list: str
    def __init__(self, tokens: _Optional[_Union[Tokens, _Mapping]] = ..., tags: _Optional[_Iterable[str]] = ..., features: _Optional[bytes] = ..., held_out: _Optional[bool] = ..., abstention: _Optional[_Union[Abstention, str]] = ..., hashes: _Optional[bytes] = ..., feature_list: _Optional[str] = ...) -> None: ...

class Suggestion(_message.Message):
    __slots__ = ("tag", "confidence", "selected", "reasons", "present")
    TAG_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    SELECTED_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    PRESENT_FIELD_NUMBER: _ClassVar[int]
    tag: str
    confidence: float
    selected: bool
    reasons: _containers.RepeatedScalarFieldContainer[str]
    present: bool
    def __init__(self, tag: _Optional[str] = ..., confidence: _Optional[float] = ..., selected: _Optional[bool] = ..., reasons: _Optional[_Iterable[str]] = ..., present: _Optional[bool] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("event", "suggestions", "held_out", "abstention", "has_origin", "language", "confirmed_tags")
    EVENT_FIELD_NUMBER: _ClassVar[int]
    SUGGESTIONS_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_FIELD_NUMBER: _ClassVar[int]
    ABSTENTION_FIELD_NUMBER: _ClassVar[int]
    HAS_ORIGIN_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    CONFIRMED_TAGS_FIELD_NUMBER: _ClassVar[int]
    event: Event
    suggestions: _containers.RepeatedCompositeFieldContainer[Suggestion]
    held_out: bool
    abstention: Abstention
    has_origin: bool
    language: str
    confirmed_tags: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, event: _Optional[_Union[Event, _Mapping]] = ..., suggestions: _Optional[_Iterable[_Union[Suggestion, _Mapping]]] = ..., held_out: _Optional[bool] = ..., abstention: _Optional[_Union[Abstention, str]] = ..., has_origin: _Optional[bool] = ..., language: _Optional[str] = ..., confirmed_tags: _Optional[_Iterable[str]] = ...) -> None: ...

class DeadLetter(_message.Message):
    __slots__ = ("service", "reason", "topic", "partition", "offset", "key", "value", "time_ms")
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TIME_MS_FIELD_NUMBER: _ClassVar[int]
    service: str
    reason: str
    topic: str
    partition: int
    offset: int
    key: bytes
    value: bytes
    time_ms: int
    def __init__(self, service: _Optional[str] = ..., reason: _Optional[str] = ..., topic: _Optional[str] = ..., partition: _Optional[int] = ..., offset: _Optional[int] = ..., key: _Optional[bytes] = ..., value: _Optional[bytes] = ..., time_ms: _Optional[int] = ...) -> None: ...

class Entry(_message.Message):
    __slots__ = ("id", "version", "arrival", "terms", "tags", "origin", "text_hash", "body_terms", "category", "vector", "language", "text", "machine_tags", "rejected_tags", "settings_hash", "patch", "url", "author", "erased", "from_connector")
    ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ARRIVAL_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    TEXT_HASH_FIELD_NUMBER: _ClassVar[int]
    BODY_TERMS_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    MACHINE_TAGS_FIELD_NUMBER: _ClassVar[int]
    REJECTED_TAGS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_HASH_FIELD_NUMBER: _ClassVar[int]
    PATCH_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    ERASED_FIELD_NUMBER: _ClassVar[int]
    FROM_CONNECTOR_FIELD_NUMBER: _ClassVar[int]
    id: str
    version: int
    arrival: Arrival
    terms: str
    tags: Tags
    origin: Origin
    text_hash: int
    body_terms: str
    category: str
    vector: bytes
    language: str
    text: str
    machine_tags: Tags
    rejected_tags: Tags
    settings_hash: int
    patch: Patch
    url: str
    author: str
    erased: bool
    from_connector: bool
    def __init__(self, id: _Optional[str] = ..., version: _Optional[int] = ..., arrival: _Optional[_Union[Arrival, _Mapping]] = ..., terms: _Optional[str] = ..., tags: _Optional[_Union[Tags, _Mapping]] = ..., origin: _Optional[_Union[Origin, str]] = ..., text_hash: _Optional[int] = ..., body_terms: _Optional[str] = ..., category: _Optional[str] = ..., vector: _Optional[bytes] = ..., language: _Optional[str] = ..., text: _Optional[str] = ..., machine_tags: _Optional[_Union[Tags, _Mapping]] = ..., rejected_tags: _Optional[_Union[Tags, _Mapping]] = ..., settings_hash: _Optional[int] = ..., patch: _Optional[_Union[Patch, _Mapping]] = ..., url: _Optional[str] = ..., author: _Optional[str] = ..., erased: _Optional[bool] = ..., from_connector: _Optional[bool] = ...) -> None: ...

class Replaced(_message.Message):
    __slots__ = ("id", "tags", "words", "minor", "body", "category", "vector", "by_language")
    class ByLanguageEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Replaced
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Replaced, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    MINOR_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    BY_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    id: str
    tags: _containers.RepeatedScalarFieldContainer[int]
    words: _containers.RepeatedScalarFieldContainer[int]
    minor: _containers.RepeatedScalarFieldContainer[int]
    body: _containers.RepeatedScalarFieldContainer[int]
    category: _containers.RepeatedScalarFieldContainer[int]
    vector: bytes
    by_language: _containers.MessageMap[str, Replaced]
    def __init__(self, id: _Optional[str] = ..., tags: _Optional[_Iterable[int]] = ..., words: _Optional[_Iterable[int]] = ..., minor: _Optional[_Iterable[int]] = ..., body: _Optional[_Iterable[int]] = ..., category: _Optional[_Iterable[int]] = ..., vector: _Optional[bytes] = ..., by_language: _Optional[_Mapping[str, Replaced]] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("site", "id", "question", "passages")
    SITE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    PASSAGES_FIELD_NUMBER: _ClassVar[int]
    site: str
    id: str
    question: str
    passages: _containers.RepeatedCompositeFieldContainer[Passage]
    def __init__(self, site: _Optional[str] = ..., id: _Optional[str] = ..., question: _Optional[str] = ..., passages: _Optional[_Iterable[_Union[Passage, _Mapping]]] = ...) -> None: ...

class Passage(_message.Message):
    __slots__ = ("text", "answers")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    text: str
    answers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., answers: _Optional[_Iterable[str]] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("site", "id", "snippet", "confidence", "arrival")
    SITE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    SNIPPET_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    ARRIVAL_FIELD_NUMBER: _ClassVar[int]
    site: str
    id: str
    snippet: Snippet
    confidence: float
    arrival: Arrival
    def __init__(self, site: _Optional[str] = ..., id: _Optional[str] = ..., snippet: _Optional[_Union[Snippet, _Mapping]] = ..., confidence: _Optional[float] = ..., arrival: _Optional[_Union[Arrival, _Mapping]] = ...) -> None: ...

class Snippet(_message.Message):
    __slots__ = ("text", "passage", "start", "end")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    PASSAGE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    text: str
    passage: int
    start: int
    end: int
    def __init__(self, text: _Optional[str] = ..., passage: _Optional[int] = ..., start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class Webhook(_message.Message):
    __slots__ = ("url", "secret", "replays", "previous_secret", "previous_secret_until_ms", "disabled")
    URL_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    REPLAYS_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_SECRET_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_SECRET_UNTIL_MS_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    url: str
    secret: str
    replays: bool
    previous_secret: str
    previous_secret_until_ms: int
    disabled: bool
    def __init__(self, url: _Optional[str] = ..., secret: _Optional[str] = ..., replays: _Optional[bool] = ..., previous_secret: _Optional[str] = ..., previous_secret_until_ms: _Optional[int] = ..., disabled: _Optional[bool] = ...) -> None: ...

class Setting(_message.Message):
    __slots__ = ("revision", "content")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    revision: int
    content: bytes
    def __init__(self, revision: _Optional[int] = ..., content: _Optional[bytes] = ...) -> None: ...

class Delivery(_message.Message):
    __slots__ = ("id", "body", "due_ms", "attempts", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    DUE_MS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: str
    body: bytes
    due_ms: int
    attempts: int
    error: str
    def __init__(self, id: _Optional[str] = ..., body: _Optional[bytes] = ..., due_ms: _Optional[int] = ..., attempts: _Optional[int] = ..., error: _Optional[str] = ...) -> None: ...

class PlatformTag(_message.Message):
    __slots__ = ("id", "name", "confidence", "selected", "applied")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    SELECTED_FIELD_NUMBER: _ClassVar[int]
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    confidence: float
    selected: bool
    applied: bool
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., confidence: _Optional[float] = ..., selected: _Optional[bool] = ..., applied: _Optional[bool] = ...) -> None: ...

class ConnectedPost(_message.Message):
    __slots__ = ("id", "version", "digest", "revision", "created_at_ms", "tags", "machine_tags", "rejected_tags", "suggestions", "scored", "is_new", "left_to_us", "write", "write_unsettled", "failed_writes")
    ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_MS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    MACHINE_TAGS_FIELD_NUMBER: _ClassVar[int]
    REJECTED_TAGS_FIELD_NUMBER: _ClassVar[int]
    SUGGESTIONS_FIELD_NUMBER: _ClassVar[int]
    SCORED_FIELD_NUMBER: _ClassVar[int]
    IS_NEW_FIELD_NUMBER: _ClassVar[int]
    LEFT_TO_US_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    WRITE_UNSETTLED_FIELD_NUMBER: _ClassVar[int]
    FAILED_WRITES_FIELD_NUMBER: _ClassVar[int]
    id: str
    version: int
    digest: int
    revision: str
    created_at_ms: int
    tags: _containers.RepeatedCompositeFieldContainer[PlatformTag]
    machine_tags: _containers.RepeatedCompositeFieldContainer[PlatformTag]
    rejected_tags: _containers.RepeatedCompositeFieldContainer[PlatformTag]
    suggestions: _containers.RepeatedCompositeFieldContainer[PlatformTag]
    scored: bool
    is_new: bool
    left_to_us: bool
    write: str
    write_unsettled: bool
    failed_writes: int
    def __init__(self, id: _Optional[str] = ..., version: _Optional[int] = ..., digest: _Optional[int] = ..., revision: _Optional[str] = ..., created_at_ms: _Optional[int] = ..., tags: _Optional[_Iterable[_Union[PlatformTag, _Mapping]]] = ..., machine_tags: _Optional[_Iterable[_Union[PlatformTag, _Mapping]]] = ..., rejected_tags: _Optional[_Iterable[_Union[PlatformTag, _Mapping]]] = ..., suggestions: _Optional[_Iterable[_Union[PlatformTag, _Mapping]]] = ..., scored: _Optional[bool] = ..., is_new: _Optional[bool] = ..., left_to_us: _Optional[bool] = ..., write: _Optional[str] = ..., write_unsettled: _Optional[bool] = ..., failed_writes: _Optional[int] = ...) -> None: ...

class Write(_message.Message):
    __slots__ = ("time_ms", "post", "is_comment", "tags", "state", "error")
    TIME_MS_FIELD_NUMBER: _ClassVar[int]
    POST_FIELD_NUMBER: _ClassVar[int]
    IS_COMMENT_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    time_ms: int
    post: str
    is_comment: bool
    tags: _containers.RepeatedCompositeFieldContainer[PlatformTag]
    state: WriteState
    error: str
    def __init__(self, time_ms: _Optional[int] = ..., post: _Optional[str] = ..., is_comment: _Optional[bool] = ..., tags: _Optional[_Iterable[_Union[PlatformTag, _Mapping]]] = ..., state: _Optional[_Union[WriteState, str]] = ..., error: _Optional[str] = ...) -> None: ...

"""Decoding a topic's records, and grouping those that can share a batch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from google.protobuf.message import DecodeError

from tagstream.errors import InvalidInput, InvalidPost
from tagstream_services.runtime.batches import Batch
from tagstream_services.runtime.kafka.blocks import CODECS, PLACEHOLDER, BlockCodec, is_block
from tagstream_services.runtime.kafka.clients import Record, record_key
from tagstream_services.runtime.steps import Topic

Codec = BlockCodec[Any, Any] | None  # none for a record of one message


def decode(record: Record, topic: Topic) -> tuple[Any, tuple[str, ...]]:
    """The record's checked message, and the key of the batch that it belongs in. Raises `InvalidPost`."""
    batch, value = topic.batch, record.value
    if value is None:
        raise InvalidPost("the record has no value; a deletion is an Event with `deleted` set")
    if len(value) > batch.max_message_bytes:
        raise InvalidPost(f"the record has {len(value)} bytes; the limit is {batch.max_message_bytes}")
    try:
        message = batch.message_type.FromString(value)
    except DecodeError:
        raise InvalidPost(f"the record is not a protobuf {batch.message_type.DESCRIPTOR.full_name}") from None
    return message, batch.receive(message, record.timestamp, record.partition, record.offset)


def learning_cost(value: bytes | None, topic: Topic) -> int:
    """The `estimated_cost` of a record's posts. One that cannot be decoded costs nothing."""
    try:
        if value and is_block(value) and (codec := CODECS.get(topic.batch)):
            return codec.learning_cost(codec.parse(value))
        return topic.batch.learning_cost(value or b"")
    except (DecodeError, InvalidPost):
        return 0


@dataclass
class PostRecord:
    """What a post of a block would be as a record of its own. Its offset is that of its placeholder."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


@dataclass
class RecordGroup:
    """Records that can share a batch: either blocks, or a message each."""

    topic: Topic
    key: tuple[str, ...]  # the site comes first
    codec: Codec
    records: list[Record] = field(default_factory=list)
    messages: list[Any] = field(default_factory=list)

    def batch(self) -> Batch[Any]:
        return self.codec.join(self.messages) if self.codec else self.topic.batch.from_messages(self.messages)

    def record_of_each_post(self) -> list[Record]:
        if not self.codec:
            return self.records
        records = list[Record]()
        for record, block in zip(self.records, self.messages, strict=True):
            records += [record] * len(self.codec.events(block))
        return records

    def parts(self) -> list["RecordGroup"]:
        """Smaller groups with the same posts. There are none for one post, or for a block that cannot be unpacked."""
        if half := len(self.records) // 2:
            halves = slice(half), slice(half, None)
            return [replace(self, records=self.records[part], messages=self.messages[part]) for part in halves]
        if not self.codec:
            return []
        try:
            messages = list((batch := self.batch()).to_messages())
        except InvalidInput:
            return []
        block, records = self.records[0], list[Record]()
        for place, (event, message) in enumerate(zip(batch.subjects(), messages, strict=True), 1 - len(messages)):
            where = block.topic, block.partition, max(0, block.offset + place), block.timestamp
            records.append(PostRecord(*where, record_key(event), message.SerializeToString()))
        return [replace(self, codec=None, records=records, messages=messages)]

    def smallest_records(self) -> Iterator[Record]:
        """One for each post, as far as the blocks can be unpacked."""
        if self.codec and (parts := self.parts()):
            for part in parts:
                yield from part.smallest_records()
        else:
            yield from self.records


def group_records(
    records: Iterable[Record], topic: Topic, reject: Callable[[Record, str], None], skips: Callable[[str, Record], bool]
) -> dict[str, list[RecordGroup]]:
    """By site, and in order. `reject` gets each record that cannot be decoded; `skips` gets a record and its site."""
    by_site: dict[str, list[RecordGroup]] = {}
    blocks = CODECS.get(topic.batch)
    for record in records:
        value, codec = record.value, None
        try:
            if blocks and value == PLACEHOLDER:
                continue
            if blocks and value and is_block(value):
                key, codec = blocks.check(message := blocks.parse(value)), blocks
            else:
                message, key = decode(record, topic)
        except InvalidPost as error:
            reject(record, str(error))
            continue
        if skips(key[0], record):
            continue
        if not (groups := by_site.setdefault(key[0], [])) or groups[-1].key != key or groups[-1].codec is not codec:
            groups.append(RecordGroup(topic, key, codec))
        groups[-1].records.append(record)
        groups[-1].messages.append(message)
    return by_site

"""Blocks between the real steps' handlers, with no broker: what they carry, their limits, and damage."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tagstream.blocks_pb2 import CandidateBlock
from tagstream.errors import InvalidPost, InvalidSetting
from tagstream.learning_cost import MAX_BATCH_COST, estimated_cost
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Candidates, Event, Result, Tags, Tokens
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.pipeline import CANDIDATES, DECIDER, LEARNER, PIPELINE, SCORER, TOKENIZER, TOKENS
from tagstream_services.runtime.batches import TokenBatch
from tagstream_services.runtime.kafka.blocks import CODECS, MAX_BLOCK_BYTES, PLACEHOLDER
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.handlers import TransformHandler
from tagstream_services.runtime.kafka.positions import Position, StoredPositions
from tagstream_services.runtime.kafka.record_groups import PostRecord
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tagstream_services.runtime.kafka.sink_handler import SinkHandler
from tagstream_services.runtime.steps import Context
from tagstream_services.scorer.step import Scorer
from tests.kafka.pipeline import events_in, post

SAMPLE = [json.loads(line) for line in Path("examples/sample.jsonl").read_text("utf-8").splitlines()]
START = {0: Position(), 1: Position()}


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path)) as store:
        yield store


def handler(service, store, inner_format="blocks"):
    cluster = Cluster(KafkaSettings("127.0.0.1:1", inner_format=inner_format), PIPELINE)
    return (TransformHandler if service.writes else SinkHandler)(service, Context(store), cluster)


def as_read(outputs):
    """With the offsets that an empty topic would give them."""
    ends, records = Counter(), []
    for topic, partition, key, value in outputs:
        records.append(PostRecord(topic, partition, ends[partition], 0, key, value))
        ends[partition] += 1
    return records


def through(services, events, store, inner_format="blocks", partitions=1):
    """The last service's output."""
    records = as_read(
        ("posts", place * partitions // len(events), None, event.SerializeToString())
        for place, event in enumerate(events)
    )
    for service in services:
        outcome = handler(service, store, inner_format).handle(records, START)
        assert outcome.dead_letters == []
        records = as_read(outcome.outputs)
    return records


def learn(records, store):
    learner = handler(LEARNER, store)
    for part in learner.split(records):
        learner.finish(learner.handle(part, StoredPositions(store, LEARNER).read(START)))


def sample(first=0):
    return [post(number, row["text"], row["tags"]) for number, row in enumerate(SAMPLE, first)]


def test_blocks_give_the_results_and_the_ledger_that_single_records_do(tmp_path):
    unusual = [
        post("body", "", body="<p>My <code>rye</code> loaf is flat</p>", category="Baking"),
        post("untagged", tags=None, rejected_tags=Tags(names=["bread"])),
        post("unknown", "zzz qqq"),
        Event(site="default", id="3", deleted=True),
        post("elsewhere", site="other"),
    ]
    found = {}
    for form in "blocks", "records":
        with closing(SqliteStore(tmp_path / form)) as store:
            learn(history := through([TOKENIZER, SCORER], sample(), store, form), store)
            candidates = through([TOKENIZER, SCORER], [*unusual, *sample(1000)], store, form, partitions=2)
            results = handler(DECIDER, store).handle(candidates, START).outputs
            learn([replace(one, offset=one.offset + len(history) * (not one.partition)) for one in candidates], store)
            ledger = store.entries(ModelId("default"), [event.id for event in unusual])
            found[form] = results, ledger, store.fingerprint(ModelId("default"))
    assert found["blocks"] == found["records"]
    assert sum(bool(Result.FromString(one.value).suggestions) for one in results) > len(SAMPLE)
    assert len(ledger) == 4


def test_a_block_carries_a_standby_models_terms_and_the_vectors():
    messages = [
        Tokens(event=post(n), words="w", terms=f"t{n}", model="default#a", standby="default#b", standby_terms=f"s{n}")
        for n in range(4)
    ]
    messages[1].vector, messages[3].standby_vector, messages[3].standby_body_terms = b"\0\1", b"\2", "body"
    for message in messages:
        message.settings.language = "de"
    codec, batch = CODECS[TokenBatch], TokenBatch.from_messages(messages)
    blocks = [codec.parse(value) for part in (range(2), range(2, 4)) for _, value in codec.encode(batch, part)]
    assert codec.join(blocks).to_messages() == messages


@pytest.mark.parametrize("services", [[TOKENIZER], [TOKENIZER, SCORER]], ids=["tokens", "candidates"])
def test_each_post_takes_one_offset_of_its_partition_and_large_posts_make_more_blocks(store, services):
    events = [post(n, body="\N{BREAD}" * 16_000 * (n % 10 == 0)) for n in range(300)]
    records = through(services, events, store, partitions=2)
    for partition, expected in enumerate((events[:150], events[150:])):
        own = [record for record in records if record.partition == partition]
        assert [event.id for event in events_in(services[-1].writes, own)] == [event.id for event in expected]
        assert len(own) == 150
        assert own[-1].value != PLACEHOLDER
    assert 2 < len(sizes := [len(record.value) for record in records if record.value != PLACEHOLDER]) < 20
    assert max(sizes) <= MAX_BLOCK_BYTES


def test_heavy_posts_in_blocks_are_written_a_few_at_a_time(store):
    heavy = [post(number, "word " * 800, list(map(str, range(100)))) for number in range(60)]
    parts = list(handler(LEARNER, store).split(through([TOKENIZER, SCORER], heavy, store)))
    costs = [sum(map(estimated_cost, events_in(CANDIDATES, part))) for part in parts]
    assert max(costs) <= MAX_BATCH_COST < sum(costs) / 4
    assert len(list(handler(LEARNER, store).split(through([TOKENIZER, SCORER], sample(), store)))) == 1


def changed(change):
    def damage(value):
        change(block := CandidateBlock.FromString(value[1:]))
        return PLACEHOLDER + block.SerializeToString()

    return damage


@pytest.mark.parametrize(
    ("damage", "reason", "is_learned"),
    [
        (lambda value: value[:-3], "not a protobuf tagstream.v1.CandidateBlock", False),
        (changed(lambda block: block.tokens.ClearField("events")), "has no posts", False),
        (changed(lambda block: block.tokens.terms.titles.pop()), "an item for each post", False),
        (changed(lambda block: setattr(block.tokens.events[1], "site", "other")), "several sites", False),
        (changed(lambda block: block.tokens.events[1].ClearField("id")), "id is missing", False),
        (changed(lambda block: setattr(block.tokens, "model", "other#1")), "not one of site default", False),
        (changed(lambda block: setattr(block, "features", block.features + b"\0")), "all its features", True),
        (changed(lambda block: setattr(block, "hashes", b"\0")), "each with a hash", True),
        (changed(lambda block: setattr(block, "candidates", b"\xff" * len(block.candidates))), "do not match", True),
        (changed(lambda block: block.held_out.pop()), "do not match", True),
    ],
)
def test_a_damaged_block_is_a_dead_letter_and_its_neighbours_go_on(store, damage, reason, is_learned):
    values = [record.value for n in (0, 2, 4) for record in through([TOKENIZER, SCORER], [post(n), post(n + 1)], store)]
    values[3] = damage(values[3])
    records = as_read(("candidates", 0, None, value) for value in values)
    outcome = handler(DECIDER, store).handle(records, START)
    assert [Result.FromString(one.value).event.id for one in outcome.outputs] == ["0", "1", "4", "5"]
    [letter] = outcome.dead_letters
    assert (letter.offset, letter.value) == (3, values[3])
    assert reason in letter.reason
    learn(records, store)
    assert store.size(ModelId("default")).posts == (6 if is_learned else 4)


def test_a_post_that_a_step_rejects_leaves_its_block_as_a_record_of_its_own(store):
    class Fussy(Scorer):
        def __call__(self, tokens):
            if "poison" in tokens.posts.texts:
                raise InvalidPost("cannot be scored")
            return super().__call__(tokens)

    records = through([TOKENIZER], [post(n, "poison" if n in (2, 5) else "bread") for n in range(8)], store)
    outcome = handler(replace(SCORER, step=Fussy), store).handle(records, START)
    assert [event.id for event in events_in(CANDIDATES, as_read(outcome.outputs))] == list("013467")
    letters = [(one.offset, one.key, Tokens.FromString(one.value).event.id) for one in outcome.dead_letters]
    assert letters == [(2, b"default/2", "2"), (5, b"default/5", "5")]


def test_blocks_and_released_records_on_one_topic_keep_their_order(store):
    forms = ["records", "blocks", "records", "blocks"]
    edits = [through([TOKENIZER], [post(1, f"edit {n}"), post(2)], store, form) for n, form in enumerate(forms)]
    records = as_read(("tokens", 0, record.key, record.value) for some in edits for record in some)
    assert [event.text for event in events_in(TOKENS, records)][::2] == [f"edit {n}" for n in range(4)]
    outputs = handler(SCORER, store, "records").handle(records, START).outputs
    assert [Candidates.FromString(one.value).tokens.event for one in outputs] == events_in(TOKENS, records)


def test_a_block_that_an_earlier_release_wrote_keeps_its_meaning():
    codec = CODECS[CANDIDATES.batch]
    block = codec.parse(bytes.fromhex(Path("tests/fixtures/candidate_block.hex").read_text()))
    batch = codec.join([block])
    assert (codec.check(block)[0], batch.tokens.posts.texts, batch.tokens.analyses[:2]) == (
        "a",
        ("Rye",),
        (["rye"], ["ry"]),
    )
    names, tags, hashes, features, _, held_out, _ = batch.columns
    assert (names[tags[0, :3]].tolist(), hashes[0, :2].tolist(), held_out) == (
        ["bread", "flour", ""],
        [200, 100],
        [True],
    )
    assert features[0, 1, 3] == features.sum() == 9


def test_an_unknown_inner_format_is_refused():
    with pytest.raises(InvalidSetting, match="one of auto, blocks, records"):
        KafkaSettings("127.0.0.1:1", inner_format="columns")

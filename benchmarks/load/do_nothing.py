"""The `tagstream` command, with services that pass each record on unread. The workers around them are the real ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from tagstream_services import pipeline
from tagstream_services.cli import main
from tagstream_services.pipeline import DECIDER, LEARNER, POSTS, SCORER, TOKENIZER
from tagstream_services.runtime.kafka import process
from tagstream_services.runtime.kafka.clients import OutgoingRecord, Record
from tagstream_services.runtime.kafka.handlers import Outcome, Positions, TransformHandler
from tagstream_services.runtime.steps import Pipeline, Transform


class Identity(Transform[Any, Any]):
    uses_store = False

    def __call__(self, batch: Any) -> Any:
        return batch


class IdentityHandler(TransformHandler):
    """Does to a record's bytes what `Identity` does to a batch. Decoding counts as the product's work."""

    def handle(self, records: Sequence[Record], positions: Positions) -> Outcome:
        outcome = super().handle([], positions)
        ends = {record.partition: record.offset + 1 for record in records}
        outcome.end.update({partition: replace(positions[partition], offset=end) for partition, end in ends.items()})
        if self.service.writes:
            topic = self._cluster.settings.topic(self.service.writes.name)
            outcome.outputs += [OutgoingRecord(topic, one.partition, one.key, one.value or b"") for one in records]
        return outcome


# The product's topics, groups, batch sizes and pauses. None writes `results`, or it would export the sites' sizes.
DO_NOTHING = Pipeline(
    posts=POSTS,
    results=POSTS,
    services=tuple(replace(service, step=Identity) for service in (TOKENIZER, SCORER, DECIDER, LEARNER)),
)

if __name__ == "__main__":
    # The learner gets the same handler, since a sink's would write its positions to Redis.
    with (
        patch.object(pipeline, "PIPELINE", DO_NOTHING),
        patch.multiple(process, TransformHandler=IdentityHandler, SinkHandler=IdentityHandler),
    ):
        main()

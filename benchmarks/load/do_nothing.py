"""The `tagstream` command, with services that pass each record on unread. The runtime around them is the real one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from tagstream_services.cli import main
from tagstream_services.kafka.learning import Learning
from tagstream_services.kafka.records import Outgoing, Record
from tagstream_services.kafka.services import SERVICES
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.kafka.stage import Outcome, Stage

WRITES = {"tokenizer": "tokens", "scorer": "candidates", "decider": "suggestions", "learner": None}


@dataclass
class Passing(Stage):
    topic: str | None

    def __post_init__(self) -> None:
        if not self.topic:
            self.pace_seconds = Learning.pace_seconds

    def handle(self, records: Sequence[Record], outcome: Outcome) -> None:
        if topic := self.topic:
            outcome.outputs += [Outgoing(topic, one.partition, one.key, one.value or b"") for one in records]


def _passing(writes: str | None, settings: KafkaSettings, *_: object) -> Stage:
    return Passing(writes and settings.topic(writes))


if __name__ == "__main__":
    for name, writes in WRITES.items():
        SERVICES[name] = replace(SERVICES[name], build=partial(_passing, writes))
    main()

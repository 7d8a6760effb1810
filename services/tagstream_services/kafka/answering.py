"""The answerer's stage: from `questions` to `answers`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Answer, Question
from tagstream_services.kafka.records import Outgoing, Record, key_of, question_in
from tagstream_services.kafka.stage import Outcome, Stage


@dataclass
class Answering(Stage):
    step: Callable[[Sequence[Question]], Sequence[Answer]]
    topic: str

    largest_batch = 1  # a long question takes seconds, and a stop or a rebalance waits for the batch in hand

    def handle(self, records: Sequence[Record], outcome: Outcome) -> None:
        for record in records:
            try:
                (answer,) = self.step([question_in(record)])
            except InvalidInput as error:
                outcome.reject(record, str(error))
            else:
                outcome.outputs.append(
                    Outgoing(self.topic, record.partition, key_of(answer), answer.SerializeToString())
                )
                outcome.arrivals_ms.append(record.timestamp)

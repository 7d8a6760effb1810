"""The Kafka runtime as its clients see it: the services run elsewhere."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tagstream.messages_pb2 import Answer, Event, Result
from tagstream.stores.redis import RedisStore
from tagstream_services.kafka.records import key_of
from tagstream_services.kafka.replay import replay
from tagstream_services.kafka.sender import Sender
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.runtime import Runtime


class KafkaRuntime(Runtime):
    store: RedisStore

    def __init__(self, settings: KafkaSettings, store: RedisStore) -> None:
        super().__init__(store)
        self.settings = settings
        self._sender = Sender(settings)

    def send(self, events: Sequence[Event]) -> None:
        self._sender.send(events)

    def publish_answers(self, answers: Sequence[Answer]) -> None:
        records = [(key_of(answer), answer.SerializeToString(), None) for answer in answers]
        self._sender.send_records(self.settings.topic("answers"), records)

    def close(self) -> None:
        self._sender.close()
        super().close()

    def _replay(self, events: Iterable[Event], batch_size: Callable[[], int]) -> Iterator[list[Result]]:
        return replay(events, self.settings, self.store, batch_size)

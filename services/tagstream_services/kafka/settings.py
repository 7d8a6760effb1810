"""The public import path of `KafkaSettings`."""

from tagstream_services.runtime.kafka.settings import KafkaSettings

__all__ = ["KafkaSettings"]

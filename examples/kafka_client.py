"""Write a post to Kafka and read its suggestions, as a site would.

    python examples/kafka_client.py 127.0.0.1:9092 "Why is my sourdough so dense?"

A site in another language generates the same two classes from proto/tagstream/messages.proto.
"""

import argparse
import sys
import time
import uuid
from contextlib import closing

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from tagstream.messages_pb2 import Event, Result


def suggest(servers: str, prefix: str, event: Event, seconds: float = 30) -> Result | None:
    key = f"{event.site}/{event.id}".encode()  # keeps the events of one post in order
    with (
        closing(KafkaConsumer(bootstrap_servers=servers)) as consumer,
        # By default a client sends at most 1 MiB, which is too little for an event with the largest body.
        closing(KafkaProducer(bootstrap_servers=servers, acks="all", max_request_size=2 * 2**20)) as producer,
    ):
        # Start listening before writing. A site's own long-running consumer would join a group instead.
        topic = f"{prefix}.suggestions"
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        for partition, end in consumer.end_offsets(partitions).items():
            consumer.seek(partition, end)

        producer.send(f"{prefix}.posts", key=key, value=event.SerializeToString()).get(seconds)

        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for records in consumer.poll(timeout_ms=500).values():
                for record in records:
                    if record.key == key:
                        return Result.FromString(record.value)
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a post to Kafka and print its suggestions.")
    parser.add_argument("servers", metavar="HOST:PORT")
    parser.add_argument("text")
    parser.add_argument("--body", default="", help="plain text, Markdown or HTML")
    parser.add_argument("--category", default="")
    parser.add_argument("--site", default="default")
    parser.add_argument("--topic-prefix", default="tagstream")
    given = parser.parse_args()
    post = Event(site=given.site, id=uuid.uuid4().hex, text=given.text, body=given.body, category=given.category)
    result = suggest(given.servers, given.topic_prefix, post)
    if result is None:
        sys.exit("No result came: are the services running?")
    for suggestion in result.suggestions:
        print(f"{suggestion.confidence:.2f}  {suggestion.tag}")

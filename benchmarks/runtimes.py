"""One file through both runtimes, by the command line: `python -m benchmarks.runtimes FILE`."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import orjson

from deploy.local import KafkaServer, RedisServer, free_port
from deploy.local.services import TAGSTREAM, Service
from tagstream.messages_pb2 import Result
from tagstream_services.pipeline import PIPELINE, SUGGESTIONS
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.settings import KafkaSettings


def figures(*words: str) -> Any:
    return orjson.loads(subprocess.run([TAGSTREAM, *words, "--json"], check=True, stdout=subprocess.PIPE).stdout)


def replay(runtime: str, file: str, *where: str) -> None:
    started = time.monotonic()
    got = figures("replay", file, *where)
    seconds, status = time.monotonic() - started, figures("status", *where)
    accuracy = f"{got['precision_at_1']:.4f} / {got['recall_at_5']:.4f}"
    print(f"| {runtime} | {status['posts']:,} | {accuracy} | `{status['fingerprint']}` | {seconds:.0f} s |", flush=True)


def answered_posts(settings: KafkaSettings) -> int:
    with clients.reader(settings) as reader:
        batches = clients.read_spans(reader, Cluster(settings, PIPELINE).spans(SUGGESTIONS.name))
        return len({Result.FromString(record.value or b"").event.id for records in batches for record in records})


def main(file: str) -> None:
    print(f"| Runtime | Posts | P@1 / R@5 | Fingerprint | Time |\n|{' --- |' * 5}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        replay("Embedded", file, "--state", str(folder / "state"))
        kafka = stack.enter_context(KafkaServer(folder / "kafka")).address
        redis = stack.enter_context(RedisServer(folder / "redis")).url
        for name in "tokenizer", "scorer", "decider", "learner":
            stack.enter_context(Service(name, folder / name, kafka=kafka, redis=redis, metrics_port=free_port()))
        replay("Kafka", file, "--kafka", kafka, "--redis", redis)
        print(f"\nPosts with a record on `suggestions`: {answered_posts(KafkaSettings(kafka)):,}.")


if __name__ == "__main__":
    main(sys.argv[1])

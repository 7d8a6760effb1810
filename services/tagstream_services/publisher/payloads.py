"""What a webhook is sent for a result or an answer."""

import hashlib
import time
from datetime import UTC, datetime
from typing import Any

import orjson

from tagstream.answers.questions import answer_to_json
from tagstream.messages_pb2 import Answer, Delivery, Result
from tagstream.suggestions import result_to_json

_LAST_MS = 253_402_300_799_000  # the end of the year 9999: a producer may give its record any time


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def result_subject(post_id: str) -> str:
    return f"result/{post_id}"


def answer_subject(question_id: str) -> str:
    return f"answer/{question_id}"


def result_delivery(site: str, result: Result) -> Delivery:
    event = result.event
    data = result_to_json(result) | {"version": event.version if event.HasField("version") else None}
    kind = "suggestions.deleted" if event.deleted else "suggestions.ready"
    return _delivery(site, kind, data, event.arrival.time_ms, event.arrival.offset)


def answer_delivery(site: str, answer: Answer) -> Delivery:
    return _delivery(site, "answer.ready", answer_to_json(answer), answer.arrival.time_ms, answer.arrival.offset)


def _delivery(site: str, kind: str, data: dict[str, Any], time_ms: int, offset: int) -> Delivery:
    """The id follows from the event, so it is the same when a store that lost the delivery queues it again."""
    name = hashlib.blake2b(orjson.dumps([site, kind, data["id"], time_ms, offset]), digest_size=16).hexdigest()
    timestamp = datetime.fromtimestamp(min(max(time_ms, 0), _LAST_MS) / 1000, UTC).isoformat(timespec="milliseconds")
    body = orjson.dumps({"type": kind, "timestamp": timestamp, "data": {"site": site} | data})
    return Delivery(id=f"msg_{name}", body=body, due_ms=now_ms())

"""The deliveries that wait for a site's webhook, and those that have finally failed.

A subject is a post's suggestions or a question's answer. It has at most one delivery, waiting or failed, and a newer
one takes its place. So no retry can put an older result after a newer one, and a dead site's outbox stays bounded.
"""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import orjson

from tagstream.answers.questions import answer_to_json
from tagstream.events import now_ms
from tagstream.messages_pb2 import Answer, Delivery, Result
from tagstream.stores.base import Store, Transaction
from tagstream.suggestions import result_to_json
from tagstream_services.sites.results import RESULTS

ANSWERS = "answers"  # the latest one, by post id
OUTBOX, FAILED = "outbox", "failed"  # deliveries by subject
GONE = "status 410"  # the error that disables a webhook
_SCHEDULE = "schedule"  # an empty record for each one in the outbox, whose key sorts by the time that it is due
_LAST_MS = 253_402_300_799_000  # the end of the year 9999: a producer may give its record any time


class Attempt(NamedTuple):
    subject: str
    delivery: Delivery
    error: str | None = None
    retry_ms: int | None = None  # after an error: when to try again, if at all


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


def set_delivery(transaction: Transaction, site: str, subject: str, delivery: Delivery | None) -> None:
    """Make this the subject's only delivery."""
    if (old := transaction.get(site, OUTBOX, subject)) is not None:
        transaction.put(site, _SCHEDULE, _schedule_key(Delivery.FromString(old).due_ms, subject), None)
    if delivery is not None:
        transaction.put(site, _SCHEDULE, _schedule_key(delivery.due_ms, subject), b"")
    transaction.put(site, OUTBOX, subject, None if delivery is None else delivery.SerializeToString())
    transaction.put(site, FAILED, subject, None)


def due(store: Store, site: str, limit: int) -> list[str]:
    """The subjects that are due, longest first."""
    slots = (slot.split("/", 1) for slot, _ in store.scan(site, _SCHEDULE, limit=limit))
    return [subject for due_ms, subject in slots if int(due_ms) <= now_ms()]


def next_due_ms(store: Store, site: str) -> int | None:
    """None if the outbox is empty."""
    return next((int(slot.split("/", 1)[0]) for slot, _ in store.scan(site, _SCHEDULE, limit=1)), None)


def waiting(store: Store, site: str, subjects: Sequence[str]) -> dict[str, Delivery]:
    found = zip(subjects, store.get(site, OUTBOX, subjects), strict=True)
    return {subject: Delivery.FromString(stored) for subject, stored in found if stored is not None}


def recent_error(store: Store, site: str) -> str | None:
    """Why one of the next deliveries in line last failed, if any has."""
    subjects = [slot.split("/", 1)[1] for slot, _ in store.scan(site, _SCHEDULE)]
    return next((delivery.error for delivery in waiting(store, site, subjects).values() if delivery.error), None)


def record_attempts(store: Store, site: str, attempts: Collection[Attempt]) -> None:
    """Record how attempts ended. A delivery that has been replaced meanwhile is left to its successor."""

    def change(transaction: Transaction) -> None:
        transaction.load(site, OUTBOX, (attempt.subject for attempt in attempts))
        for subject, tried, error, retry_ms in attempts:
            delivery = Delivery.FromString(transaction.get(site, OUTBOX, subject) or b"")
            if delivery.id != tried.id:
                continue
            delivery.attempts, delivery.error, delivery.due_ms = tried.attempts + 1, error or "", retry_ms or 0
            set_delivery(transaction, site, subject, delivery if retry_ms else None)
            if error and not retry_ms:
                transaction.put(site, FAILED, subject, delivery.SerializeToString())

    store.transact(change)


def failed(store: Store, site: str) -> Iterator[Delivery]:
    for page in store.pages(site, FAILED):
        yield from map(Delivery.FromString, page.values())


def resend_failed(store: Store, site: str) -> int:
    """Give each failed delivery a fresh round of attempts, under its old id. Returns how many there were."""

    def change(subjects: Collection[str], transaction: Transaction) -> int:
        for table in (FAILED, OUTBOX):
            transaction.load(site, table, subjects)
        found = {subject: stored for subject in subjects if (stored := transaction.get(site, FAILED, subject))}
        for subject, stored in found.items():
            old = Delivery.FromString(stored)
            set_delivery(transaction, site, subject, Delivery(id=old.id, body=old.body, due_ms=now_ms()))
        return len(found)

    return sum(store.transact(partial(change, page)) for page in store.pages(site, FAILED))


def resend_all(store: Store, site: str) -> int:
    """Queue every result and answer that is stored, delivered or not. Returns how many there were."""

    def change(table: str, posts: Collection[str], transaction: Transaction) -> int:
        subject = result_subject if table == RESULTS else answer_subject
        transaction.load(site, table, posts)
        transaction.load(site, OUTBOX, map(subject, posts))
        found = {post: stored for post in posts if (stored := transaction.get(site, table, post))}
        for post, stored in found.items():
            if table == RESULTS:
                delivery = result_delivery(site, Result.FromString(stored))
            else:
                delivery = answer_delivery(site, Answer.FromString(stored))
            set_delivery(transaction, site, subject(post), delivery)
        return len(found)

    tables = RESULTS, ANSWERS
    return sum(store.transact(partial(change, table, page)) for table in tables for page in store.pages(site, table))


def _schedule_key(due_ms: int, subject: str) -> str:
    return f"{due_ms:015d}/{subject}"

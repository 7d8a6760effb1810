"""What waits for a site's webhook, and what has finally failed.

A subject is a post's suggestions or a question's answer. It has at most one delivery, waiting or failed, and a newer
one takes its place. So no retry can put an older result after a newer one, and a dead site's outbox stays bounded.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tagstream.messages_pb2 import Delivery
from tagstream.stores.base import Store
from tagstream_services.publisher.draft import Draft, transact

OUTBOX, FAILED = "outbox", "failed"  # deliveries by subject
_SCHEDULE = "schedule"  # an empty record for each one in the outbox, whose key sorts by the time that it is due


class Attempt(NamedTuple):
    subject: str
    delivery: Delivery
    error: str | None = None
    retry_ms: int | None = None  # after an error: when to try again, if at all


def replace(draft: Draft, site: str, subject: str, delivery: Delivery | None) -> None:
    """Make this the subject's only delivery."""
    if (old := draft.get(site, OUTBOX, subject)) is not None:
        draft.put(site, _SCHEDULE, _slot(Delivery.FromString(old).due_ms, subject), None)
    if delivery is not None:
        draft.put(site, _SCHEDULE, _slot(delivery.due_ms, subject), b"")
    draft.put(site, OUTBOX, subject, None if delivery is None else delivery.SerializeToString())
    draft.put(site, FAILED, subject, None)


def due(store: Store, site: str, now_ms: int, limit: int) -> list[str]:
    """The subjects that are due, longest first."""
    slots = (slot.split("/", 1) for slot, _ in store.scan(site, _SCHEDULE, limit=limit))
    return [subject for due_ms, subject in slots if int(due_ms) <= now_ms]


def waiting(store: Store, site: str, subjects: Sequence[str]) -> dict[str, Delivery]:
    found = zip(subjects, store.get(site, OUTBOX, subjects), strict=True)
    return {subject: Delivery.FromString(stored) for subject, stored in found if stored is not None}


def recent_error(store: Store, site: str) -> str | None:
    """Why one of the next deliveries in line last failed, if any has."""
    subjects = [slot.split("/", 1)[1] for slot, _ in store.scan(site, _SCHEDULE)]
    return next((delivery.error for delivery in waiting(store, site, subjects).values() if delivery.error), None)


def settle(store: Store, site: str, attempts: Collection[Attempt]) -> None:
    """Record how attempts ended. A delivery that has been replaced meanwhile is left to its successor."""

    def change(draft: Draft) -> None:
        draft.load(site, OUTBOX, (attempt.subject for attempt in attempts))
        for subject, tried, error, retry_ms in attempts:
            delivery = Delivery.FromString(draft.get(site, OUTBOX, subject) or b"")
            if delivery.id != tried.id:
                continue
            delivery.attempts, delivery.error, delivery.due_ms = tried.attempts + 1, error or "", retry_ms or 0
            replace(draft, site, subject, delivery if retry_ms else None)
            if error and not retry_ms:
                draft.put(site, FAILED, subject, delivery.SerializeToString())

    transact(store, change)


def pages(store: Store, site: str, table: str) -> Iterator[dict[str, bytes]]:
    after = ""
    while page := store.scan(site, table, after):
        yield dict(page)
        after = page[-1][0]


def failed(store: Store, site: str) -> Iterator[Delivery]:
    for page in pages(store, site, FAILED):
        yield from map(Delivery.FromString, page.values())


def resend_failed(store: Store, site: str, now_ms: int) -> int:
    """Give each failed delivery a fresh round of attempts, under its old id. Returns how many there were."""

    def change(subjects: Collection[str], draft: Draft) -> int:
        for table in (FAILED, OUTBOX):
            draft.load(site, table, subjects)
        found = {subject: stored for subject in subjects if (stored := draft.get(site, FAILED, subject))}
        for subject, stored in found.items():
            old = Delivery.FromString(stored)
            replace(draft, site, subject, Delivery(id=old.id, body=old.body, due_ms=now_ms))
        return len(found)

    return sum(transact(store, partial(change, page)) for page in pages(store, site, FAILED))


def _slot(due_ms: int, subject: str) -> str:
    return f"{due_ms:015d}/{subject}"

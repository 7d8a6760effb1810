"""The publisher's steps: store each post's latest result and answer, and queue them for the site's webhook."""

import time
from contextlib import AbstractContextManager

from tagstream.ledger import origin_of, supersedes
from tagstream.messages_pb2 import ORIGIN_REPLAY, Answer, Arrival, Entry, Event, Result
from tagstream.stores.base import Transaction
from tagstream_services.monitoring.counters import MACHINE_TAGS, add_counts, new_counts
from tagstream_services.publisher import outbox
from tagstream_services.publisher.machine_tags import carry_over, has_other_tags, names_rejected_tags
from tagstream_services.publisher.outbox import ANSWERS, OUTBOX, answer_subject, result_subject, set_delivery
from tagstream_services.publisher.sender import WebhookSender
from tagstream_services.runtime.batches import AnswerBatch, ResultBatch
from tagstream_services.runtime.steps import Context, Sink
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.results import RESULTS
from tagstream_services.sites.webhooks import read_webhook

_NO_RESULT = Result()  # shared, so it is only ever read


class Publisher(Sink[ResultBatch]):
    @classmethod
    def background(cls, context: Context) -> AbstractContextManager[object]:
        return WebhookSender(context.store, context.caught_up)

    def __call__(self, batch: ResultBatch, transaction: Transaction) -> None:
        site, results = self.site, [(result.event, result) for result in batch.results]
        webhook = read_webhook(transaction, site)
        if not (webhook and webhook.replays):
            results = self._without_history(results)
        transaction.load(site, RESULTS, (event.id for event, _ in results))
        subjects = [result_subject(event.id) for event, _ in results if webhook or event.deleted]
        transaction.load(site, OUTBOX, subjects + [answer_subject(event.id) for event, _ in results if event.deleted])
        entries, counts = self._entries_without_results([event for event, _ in results], transaction), new_counts()
        for event, result in results:
            stored = transaction.get(site, RESULTS, event.id)
            earlier = Result.FromString(stored) if stored else _NO_RESULT
            if (kept := _to_store(result, earlier)) is None:
                continue
            entry = entries.pop(event.id, None)
            if entry or has_other_tags(event) or (stored and (has_other_tags(earlier.event) or earlier.confirmed_tags)):
                carry_over(kept, result, earlier, entry, counts)
            transaction.put(site, RESULTS, event.id, kept.SerializeToString())
            if event.deleted:
                transaction.put(site, ANSWERS, event.id, None)
                set_delivery(transaction, site, answer_subject(event.id), None)
                set_delivery(transaction, site, result_subject(event.id), None)
            if webhook and (webhook.replays or not event.replay) and not event.erased:
                set_delivery(transaction, site, result_subject(event.id), outbox.result_delivery(site, kept))
        if any(counts.values()):
            add_counts(transaction, site, {MACHINE_TAGS: counts})

    def _entries_without_results(self, events: list[Event], transaction: Transaction) -> dict[str, Entry]:
        """Only the ledger has the machine and rejected tags of a post that was replayed or imported."""
        posts = [
            event.id
            for event in events
            if not (event.deleted or names_rejected_tags(event) or transaction.get(self.site, RESULTS, event.id))
        ]
        entries = self.store.entries(serving_model(self.store, self.site), posts) if posts else {}
        return {post: entry for post, entry in entries.items() if has_other_tags(entry)}

    def _without_history(self, results: list[tuple[Event, Result]]) -> list[tuple[Event, Result]]:
        """Storing history would slow a replay. It counts only where it deletes a post, or outdates a live result."""
        wanted = {event.id for event, _ in results if event.deleted or not event.replay}
        if len(wanted) < len(results) and self.store.scan(self.site, RESULTS, limit=1):
            posts = [event.id for event, _ in results]
            stored = self.store.get(self.site, RESULTS, posts)
            wanted.update(post for post, kept in zip(posts, stored, strict=True) if kept)
        return [pair for pair in results if pair[0].id in wanted] if wanted else []


class AnswerPublisher(Sink[AnswerBatch]):
    def __call__(self, batch: AnswerBatch, transaction: Transaction) -> None:
        """The later answer wins. That to a deleted post is not kept, since it quotes a reply."""
        site = self.site
        for answer in batch.messages:
            (kept := Answer()).CopyFrom(answer)
            if not answer.HasField("arrival"):
                kept.arrival.CopyFrom(_arriving_now())
            if Result.FromString(transaction.get(site, RESULTS, answer.id) or b"").event.deleted:
                continue
            transaction.put(site, ANSWERS, answer.id, kept.SerializeToString())
            if read_webhook(transaction, site):
                set_delivery(transaction, site, answer_subject(answer.id), outbox.answer_delivery(site, kept))


def _to_store(result: Result, earlier: Result) -> Result | None:
    """The result without the post's words, unless it is stale or a repeat. The ledger's rules say which event wins.

    Only an arrival on a topic names one event, and so tells a repeat from an edit.
    """
    event, old = result.event, earlier.event
    if (stored := bool(old.id)) and old.deleted and event.HasField("patch"):
        return None
    if stored and not earlier.has_origin:  # as the ledger takes an entry without one
        old.replay, old.overwrites = "unknown", True
    bare = (kept := Result()).event  # assigning fields is quicker than passing them
    bare.site, bare.id, bare.deleted, kept.has_origin = event.site, event.id, event.deleted, True
    if (versioned := event if event.HasField("version") else old).HasField("version"):
        bare.version = versioned.version
    if event.erased or event.from_connector:
        bare.erased, bare.from_connector = event.erased, event.from_connector
    if event.replay:
        bare.replay, bare.overwrites = event.replay, event.overwrites
    if from_topic := (arrival := event.arrival).HasField("partition"):
        bare.arrival.CopyFrom(arrival)
    if stored and (not supersedes(bare, old) or (from_topic and bare.arrival == old.arrival)):
        return None
    if stored and event.replay and origin_of(old) != ORIGIN_REPLAY:
        bare.overwrites = True  # so that a live event which this one has outdated stays stale
    if not from_topic:
        bare.arrival.CopyFrom(_arriving_now())
    if not event.deleted:
        kept.held_out, kept.abstention = result.held_out, result.abstention
        kept.suggestions.MergeFrom(result.suggestions)
        for suggestion in kept.suggestions[:]:
            suggestion.ClearField("reasons")  # they quote the post
    return kept


def _arriving_now() -> Arrival:
    """For what came by no topic, and so has no offset. The nanoseconds tell one delivery's id from the next."""
    time_ms, nanoseconds = divmod(time.time_ns(), 1_000_000)
    return Arrival(time_ms=time_ms, offset=nanoseconds)

"""The publisher's step: keep each post's latest result and answer, and queue them for the site's webhook."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from tagstream.ledger import supersedes
from tagstream.messages_pb2 import Answer, Arrival, Event, Result
from tagstream.stores.base import Store
from tagstream_services.publisher import outbox, payloads
from tagstream_services.publisher.draft import Draft, transact
from tagstream_services.publisher.webhooks import drafted_webhook

RESULTS, ANSWERS = "results", "answers"  # by post id


def latest_result(store: Store, site: str, post_id: str) -> Result | None:
    """The result, whose event has no text or tags. A deleted post has none, nor has one that was only replayed."""
    (stored,) = store.get(site, RESULTS, [post_id])
    result = None if stored is None else Result.FromString(stored)
    return None if result is None or result.event.deleted else result


def publish(store: Store, results: Sequence[Result] = (), answers: Sequence[Answer] = ()) -> None:
    """Keep and queue them in one durable write, as arriving now and in this order."""

    def change(draft: Draft) -> None:
        draft_results(draft, results, from_topic=False)
        draft_answers(draft, answers)

    transact(store, change)


def draft_results(draft: Draft, results: Iterable[Result], *, from_topic: bool = True) -> None:
    """Only on a topic does an arrival name one event, and so tell a redelivery from an edit."""
    by_site = defaultdict(list)
    for result in results:
        event = result.event
        by_site[event.site].append((event, result))
    for site, of_site in by_site.items():
        _draft_site(draft, site, of_site, from_topic)


def draft_answers(draft: Draft, answers: Iterable[Answer]) -> None:
    """The later answer wins. That to a deleted post is not kept, since it quotes a reply."""
    for answer in answers:
        site, kept = answer.site, Answer()
        kept.CopyFrom(answer)
        if not answer.HasField("arrival"):
            kept.arrival.CopyFrom(_now())
        if Result.FromString(draft.get(site, RESULTS, answer.id) or b"").event.deleted:
            continue
        draft.put(site, ANSWERS, answer.id, kept.SerializeToString())
        if drafted_webhook(draft, site):
            outbox.replace(draft, site, payloads.answer_subject(answer.id), payloads.answer_delivery(site, kept))


def resend_all(store: Store, site: str) -> int:
    """Queue every result and answer that is kept, delivered or not. Returns how many there were."""

    def change(table: str, posts: Collection[str], draft: Draft) -> int:
        subject = payloads.result_subject if table == RESULTS else payloads.answer_subject
        draft.load(site, table, posts)
        draft.load(site, outbox.OUTBOX, map(subject, posts))
        found = {post: stored for post in posts if (stored := draft.get(site, table, post))}
        for post, stored in found.items():
            if table == RESULTS:
                delivery = payloads.result_delivery(site, Result.FromString(stored))
            else:
                delivery = payloads.answer_delivery(site, Answer.FromString(stored))
            outbox.replace(draft, site, subject(post), delivery)
        return len(found)

    return sum(
        transact(store, partial(change, table, page))
        for table in (RESULTS, ANSWERS)
        for page in outbox.pages(store, site, table)
    )


def _draft_site(draft: Draft, site: str, results: list[tuple[Event, Result]], from_topic: bool) -> None:
    webhook = drafted_webhook(draft, site)
    if not (webhook and webhook.replays):
        results = _without_history(draft, site, results)
    draft.load(site, RESULTS, (event.id for event, _ in results))
    subjects = [payloads.result_subject(event.id) for event, _ in results if webhook or event.deleted]
    draft.load(site, outbox.OUTBOX, subjects + [payloads.answer_subject(e.id) for e, _ in results if e.deleted])
    for event, result in results:
        if (kept := _to_keep(result, draft.get(site, RESULTS, event.id), from_topic)) is None:
            continue
        draft.put(site, RESULTS, event.id, kept.SerializeToString())
        if event.deleted:
            draft.put(site, ANSWERS, event.id, None)
            outbox.replace(draft, site, payloads.answer_subject(event.id), None)
            outbox.replace(draft, site, payloads.result_subject(event.id), None)
        if webhook and (webhook.replays or not event.replay):
            outbox.replace(draft, site, payloads.result_subject(event.id), payloads.result_delivery(site, kept))


def _without_history(draft: Draft, site: str, results: list[tuple[Event, Result]]) -> list[tuple[Event, Result]]:
    """Keeping history would slow a replay. It counts only where it deletes a post, or outdates a live result."""
    wanted = {event.id for event, _ in results if event.deleted or not event.replay}
    if len(wanted) < len(results) and draft.store.scan(site, RESULTS, limit=1):
        posts = [event.id for event, _ in results]
        wanted.update(post for post, kept in zip(posts, draft.store.get(site, RESULTS, posts), strict=True) if kept)
    return [pair for pair in results if pair[0].id in wanted] if wanted else []


def _to_keep(result: Result, stored: bytes | None, from_topic: bool) -> Result | None:
    """The result without the post's words, unless it is stale or a repeat. Versions follow the ledger's rules."""
    event, old = result.event, Result.FromString(stored or b"").event
    versions = (one.version for one in (event, old) if one.HasField("version"))
    bare = Event(site=event.site, id=event.id, version=next(versions, None), deleted=event.deleted)
    if from_topic:
        bare.arrival.CopyFrom(event.arrival)
    if stored and (not supersedes(bare, old) or (from_topic and bare.arrival == old.arrival)):
        return None
    if not from_topic:
        bare.arrival.CopyFrom(_now())
    kept = Result(event=bare)
    if not event.deleted:
        kept.held_out, kept.abstention = result.held_out, result.abstention
        for suggestion in result.suggestions:
            kept.suggestions.add(tag=suggestion.tag, confidence=suggestion.confidence, selected=suggestion.selected)
    return kept


def _now() -> Arrival:
    """For the embedded runtime, which has no offsets. The nanoseconds tell one delivery's id from the next."""
    time_ms, nanoseconds = divmod(time.time_ns(), 1_000_000)
    return Arrival(time_ms=time_ms, offset=nanoseconds)

"""Importing a platform's history, and the figures of how well its posts would have been tagged."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from tagstream.evaluation.full_scorecard import FullScorecard
from tagstream.messages_pb2 import ConnectedPost, Event, Result, Suggestion, Tags
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.connectors.precision import creation_order
from tagstream_services.connectors.records import Progress
from tagstream_services.connectors.sync import Synchronizer
from tagstream_services.connectors.tag_origins import peoples_tags
from tagstream_services.runtime.live_changes import LiveChanges
from tagstream_services.runtime.steps import LARGEST_BATCH
from tagstream_services.sites.aliases import resolve_aliases
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.settings import text_settings

OnProgress = Callable[[int, int | None], None]  # gets how many posts have been read, and of how many


def import_history(sync: Synchronizer, on_progress: OnProgress) -> None:
    """Replay every post, from where an earlier import stopped. Nothing is written to the platform.

    A page's cursor is saved with the record of its last post, and so only once all its posts are learned.
    """
    runtime, start = sync.runtime, sync.records.progress()
    unsent, unsaved = deque[Event](), deque[tuple[ConnectedPost, Progress | None]]()

    def events() -> Iterator[Event]:
        done = start.done
        for page in sync.platform.history(start.cursor):
            changes, done = sync.changes(page.posts), done + len(page.posts)
            on_progress(done, page.total)
            sync.save([change.record for change in changes if not change.event])
            to_send = [(change.record, change.event) for change in changes if change.event]
            for number, (record, event) in enumerate(to_send, 1):
                unsent.append(event)
                unsaved.append((record, Progress(page.cursor, done) if number == len(to_send) else None))
            while unsent:
                yield unsent.popleft()

    runtime.wait_until_handled()  # a store that was wiped gets its machine tags back first
    replacing = LiveChanges(runtime.store, sync.site, overwrite=True)
    for results in runtime.replay(sync.site, events(), lambda: len(unsent), replacing):
        records, progress = [], None
        for result in results:
            record, reached = unsaved.popleft()
            if result.held_out and not record.write:
                sync.set_suggestions(record, result.suggestions)
            records.append(record)
            progress = reached or progress
        sync.save(records, progress)
    sync.save([], Progress(imported_at_ms=1000 * int(sync.platform.client.time.timestamp())))


def history_figures(sync: Synchronizer) -> dict[str, Any]:
    """Those of a replay, from the suggestions that each post got before it was learned and the tags that it has now."""
    store, scorecard = sync.runtime.store, FullScorecard()
    model = serving_model(store, sync.site)
    language = (text_settings(store, model) or DEFAULT_TEXT_SETTINGS).language
    remaining = iter(sorted((record for record in sync.records.all_posts() if record.digest), key=creation_order))
    while records := list(islice(remaining, LARGEST_BATCH)):
        titles = {post: entry.text for post, entry in store.entries(model, [one.id for one in records]).items()}
        results = [_result(sync, record, titles.get(record.id, ""), language) for record in records]
        scorecard.add(resolve_aliases(store, sync.site, results))
    size = store.size(model)
    return scorecard.figures() | {"rejected": len(sync.refused), "posts": size.posts, "tags": size.tags}


def _result(sync: Synchronizer, record: ConnectedPost, title: str, language: str) -> Result:
    name_of = sync.vocabulary.name_of
    return Result(
        event=Event(id=record.id, text=title, tags=Tags(names=map(name_of, peoples_tags(record)))),
        suggestions=[
            Suggestion(tag=name_of(tag), confidence=tag.confidence, selected=tag.selected) for tag in record.suggestions
        ],
        held_out=record.scored and not record.left_to_us,
        language=language,
    )

"""Tagstream from Python."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from tagstream.erasure import Selection
from tagstream.errors import InvalidPost
from tagstream.evaluation.scorecard import Scorecard
from tagstream.events import (
    DEFAULT_SITE,
    check_site,
    check_suggest_options,
    check_text,
    content_from_json,
    event_from_json,
    rejected_from_json,
)
from tagstream.messages_pb2 import Event, TextSettings
from tagstream.readers.order import is_sorted_by_tag, shuffled
from tagstream.suggestions import Suggestions
from tagstream_services.operations.erasure import Erasure
from tagstream_services.operations.status import site_status
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.deployment import Deployment, GroupedDeployment
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tagstream_services.runtime.live_changes import LiveChanges
from tagstream_services.sites.aliases import resolve_aliases
from tagstream_services.sites.settings import configure_site

_LISTS = tuple, list, Iterable  # the abstract class is slow to check, so it comes last
_Request = tuple[str, str, str, Sequence[str]]  # a post's text, body, category and rejected tags
_Columns = tuple[Sequence[str], Sequence[str], Sequence[str], Sequence[Sequence[str]]]  # the same, for several


class Site:
    """One site's model, in the folder `state` or on `kafka` and `redis`. Close it, or use it in a `with` block.

    With `kafka` and a `groups_file` it is in the group that the file names. Open it again after it has moved.

    Every method blocks. After `Unavailable` it may be called again; after `InvalidInput` something has to change.

    >>> with Site(state=getfixture("tmp_path")) as site:
    ...     _ = site.learn([{"id": 1, "text": "Why is my bread flat?", "tags": ["baking"]}])
    ...     site.suggest("Soggy bread").tags
    ['baking']
    """

    def __init__(
        self,
        name: str = DEFAULT_SITE,
        *,
        state: str | os.PathLike[str] | None = None,
        kafka: str | KafkaSettings | None = None,
        redis: str | None = None,
        groups_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self.name = check_site(name)
        settings = KafkaSettings(kafka) if isinstance(kafka, str) else kafka
        place = None if state is None else Path(state), settings, redis
        if groups_file is None:
            self._deployment = Deployment(*place)
        else:
            self._deployment = GroupedDeployment.read(Path(groups_file), *place).for_site(name)
        self._runtime = self._deployment.open(PIPELINE)

    def configure(
        self,
        *,
        language: str | None = None,
        tagger: str | None = None,
        word_classes: str | None = None,
        miss_cost: str | float | None = None,
        encoder: str | os.PathLike[str] | None = None,
    ) -> None:
        """Change the settings that are given. All but `miss_cost` are fixed once the site has learned a post."""
        self._deployment.check_site(self.name, writing=True)
        text = TextSettings(language=language, tagger=tagger, word_classes=word_classes)
        text.encoder = os.fspath(encoder or "")
        configure_site(self._runtime.store, self.name, text, miss_cost)

    def learn(
        self, posts: Iterable[Mapping[str, Any]], *, overwrite: bool = False, keep_order: bool = False
    ) -> dict[str, Any]:
        """Score and then learn each post, edit or deletion, and say how good the suggestions were.

        A post that was changed live, over HTTP or Kafka, stays as it is unless the version is higher or `overwrite` is
        set. The figure `passed_over` counts those.

        A list or other sequence that is sorted by tag is learned in a shuffled order, unless `keep_order` is set.

        A bad post stops the call. Those before it are learned, and learning them again changes nothing.
        """
        scorecard, faults = Scorecard(), list[InvalidPost]()
        live = LiveChanges(self._runtime.store, self.name, overwrite=overwrite)

        def events() -> Iterator[Event]:
            for number, post in enumerate(posts, 1):
                try:
                    yield event_from_json(dict(post) if isinstance(post, Mapping) else post, self.name)
                except InvalidPost as error:
                    faults.append(InvalidPost(f"post {number}: {error}", error.field))
                    return

        is_sorted = not keep_order and isinstance(posts, Sequence) and is_sorted_by_tag(events())
        for results in self._runtime.replay(self.name, shuffled(events()) if is_sorted else events(), live=live):
            scorecard.add(resolve_aliases(self._runtime.store, self.name, results))
        if faults:
            raise faults[0]
        return scorecard.figures() | {"passed_over": len(live.passed_over)}

    def suggest(
        self,
        text: str | None = None,
        *,
        body: str | None = None,
        category: str | int | None = None,
        tags: Iterable[str] | None = (),
        rejected_tags: Iterable[str] | None = (),
        limit: int = 5,
        explain: bool = False,
    ) -> Suggestions:
        """Give the title as `text`, the `body`, or both. `tags` are those already chosen.

        No tag of `rejected_tags` is suggested. With `explain`, each suggestion names the words that led to it.
        """
        chosen = [] if tags is None else _as_list("tags", tags)
        rejected = None if rejected_tags is None else _as_list("rejected_tags", rejected_tags)
        if not rejected and body is None and category is None:
            return self._suggest(_titles([text]), chosen, limit, explain)[0]
        post = {"text": text, "body": body, "category": category, "rejected_tags": rejected}
        return self._suggest(_columns([_request(post)]), chosen, limit, explain)[0]

    def suggest_many(
        self, texts: Iterable[str | Mapping[str, Any]], *, limit: int = 5, explain: bool = False
    ) -> list[Suggestions]:
        """Many times faster than one post at a time.

        Each item is a title, or a mapping with `text`, `body`, `category` and `rejected_tags`. Its other keys are
        ignored, `tags` too.
        """
        if isinstance(texts, Mapping) and ("text" in texts or "body" in texts):
            raise InvalidPost("texts must be a list of strings or mappings, and not one post", "texts")
        items = _as_list("texts", texts)
        if set(map(type, items)) <= {str}:
            return self._suggest(_titles(items), [], limit, explain)
        requests = [_item_request(item, number, len(items)) for number, item in enumerate(items, 1)]
        return self._suggest(_columns(requests), [], limit, explain)

    def _suggest(self, posts: _Columns, chosen: list[str], limit: int, explain: bool) -> list[Suggestions]:
        check_suggest_options(chosen, limit, bool(explain))
        self._deployment.check_site(self.name)
        self._runtime.suggester.refresh(self.name)
        texts, bodies, categories, rejected = posts
        return self._runtime.suggester.suggest(
            self.name,
            texts,
            [chosen] if chosen else None,
            bodies=bodies,
            categories=categories,
            rejected=rejected,
            limit=limit,
            explain=explain,
        )

    def erase(self, *, post: str | int | None = None, author: str | None = None, all: bool = False) -> dict[str, Any]:
        """Erase one post, an author's posts or the whole site for good, as `tagstream erase --yes --json` does."""
        selection = Selection.from_json({"post": post, "author": author, "all": all}, self.name)
        self._deployment.check_site(self.name, writing=True)
        return Erasure(self._runtime, selection).run().to_json()

    def status(self) -> dict[str, Any]:
        """What `tagstream status --json` says of the site."""
        self._deployment.check_site(self.name)
        return site_status(self._runtime.store, self.name) | self._deployment.describe_group(self.name)

    def close(self) -> None:
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _titles(texts: list[Any]) -> _Columns:
    for text in texts:
        check_text(text)
    return texts, (), (), ()


def _columns(requests: list[_Request]) -> _Columns:
    texts, bodies, categories, rejected = zip(*requests, strict=True)
    return texts, bodies, categories, rejected


def _request(post: Mapping[str, Any]) -> _Request:
    return *content_from_json(post), rejected_from_json(post)


def _item_request(item: Any, number: int, count: int) -> _Request:
    """That of item `number` of the `count` that `suggest_many` was given."""
    if isinstance(item, str) or (count == 1 and not isinstance(item, Mapping)):
        check_text(item)
        return item, "", "", ()
    if not isinstance(item, Mapping):  # such as the NaN that stands for a table's empty cell
        raise InvalidPost(f"texts must be a list of strings, and item {number} is a {type(item).__name__}", "texts")
    try:
        return _request(item)
    except InvalidPost as error:
        raise InvalidPost(f"item {number}: {error}", error.field) from None


def _as_list(field: str, given: Iterable[Any]) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, _LISTS):
        raise InvalidPost(f"{field} must be a list of strings", field)
    return list(given)

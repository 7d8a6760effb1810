"""A Discourse forum. A post is a topic with the source text of its first post, and a comment is a reply."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from tagstream.errors import InvalidSetting
from tagstream_services.connectors.platforms.answers import reports_unexpected_answers
from tagstream_services.connectors.platforms.base import Notice, Page, Platform, Post, Scope, Summary, Tag, TagChange
from tagstream_services.connectors.platforms.client import Client
from tagstream_services.connectors.platforms.discourse_tags import DiscourseTags, Json, first_post

log = logging.getLogger(__name__)

_POLL_PAGES = 5  # of 30 topics each
_CATEGORY_LIFETIME = timedelta(seconds=10)  # how long `post` may take to notice that a category was restricted
_MUTED = 0
_JSON_CONTENT = 1
_TOPIC_EVENTS = ("topic_created", "topic_edited", "topic_destroyed", "topic_recovered", "post_edited")
_MANY_EVENTS = ("category_updated", "category_destroyed", "tag_updated", "tag_destroyed")
_EVENT_GROUPS = ("topic", "post", "category", "tag")  # older versions subscribe to whole groups only


@reports_unexpected_answers
class Discourse(Platform):
    """Unlisted topics and personal messages are private, and the topic that describes a category is never a post.

    Lists hold neither personal messages nor what the account has muted, but `post` reads both.
    """

    poll_seconds = 30  # about 8 of the 60 requests a minute that a forum's API keys share
    signature_header = "X-Discourse-Event-Signature"
    webhook_events = "the topic, post, category and tag events"

    def __init__(self, url: str, token: str, scope: Scope, user: str | None = None) -> None:
        try:
            parts = urlsplit(url)
            plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment or "@" in parts.netloc)
        except ValueError:
            plain = False
        if not plain or parts.scheme not in ("http", "https"):
            raise InvalidSetting("give the address of the forum's front page, such as https://forum.example.org")
        self._id, self._scope = parts.netloc.lower() + parts.path, scope
        self._user = (user or "system").lower() if token else ""
        self._url = url
        self.client = Client(url, {"Api-Key": token, "Api-Username": self._user} if token else {}, token)
        self._tags = DiscourseTags(self.client, self._user)
        self._categories: dict[int, Json] = {}
        self._categories_read_at = self.client.time

    def connect(self) -> str:
        """A forum has no id, so this returns its address without the scheme."""
        if not self.client.get("/site/settings.json").get("tagging_enabled"):
            raise InvalidSetting(f"{self._id} has no tags: turn on its site setting 'tagging enabled'")
        self._read_categories()
        if muted := [each["name"] for each in self._categories.values() if each.get("notification_level") == _MUTED]:
            cause = f"{self._user or 'a visitor'} has muted {', '.join(muted)}"
            log.warning("%s, whose topics Discourse will not list: use an account that mutes nothing", cause)
        return self._id

    def tags(self) -> list[Tag]:
        return self._tags.all()

    def history(self, cursor: str = "") -> Iterator[Page]:
        """The cursor holds the page that was read last, the latest creation time so far, and the topics of that time.

        Deleting a topic moves later ones to earlier pages, so each step also reads back to what is known.
        """
        page, reached, seen = json.loads(cursor) if cursor else (-1, "", [])
        more = True
        while more:
            self._read_categories()
            topics, more = self._list(order="created", ascending="true", page=page + 1)
            earlier, page = page, page + bool(topics)
            while earlier >= 0 and not (topics and topics[0]["created_at"] <= reached):
                topics = self._list(order="created", ascending="true", page=earlier)[0] + topics
                earlier -= 1
            fresh = {each["id"]: each for each in topics if each["created_at"] >= reached and each["id"] not in seen}
            if (latest := max((each["created_at"] for each in fresh.values()), default=reached)) > reached:
                reached, seen = latest, []
            seen += [each["id"] for each in fresh.values() if each["created_at"] == reached]
            yield Page(list(self._summaries(list(fresh.values()))), json.dumps([page, reached, seen]), None)

    def changed_since(self, time: datetime) -> Iterator[Post | Summary]:
        """Most edits do not move a topic up the list, so this gives at least the whole first page.

        No list of topics shows an edit of the body. The list of the forum's newest posts does, for those that it holds.
        """
        self._read_categories()
        for page in range(_POLL_PAGES):
            topics, more = self._list(page=page)
            yield from self._summaries(topics)
            if not more or any(
                datetime.fromisoformat(each["bumped_at"]) < time for each in topics if not each["pinned"]
            ):
                break
        for each in self.client.get("/posts.json")["latest_posts"]:
            edited = each["updated_at"] > each["created_at"] and datetime.fromisoformat(each["updated_at"]) >= time
            if edited and each["post_number"] == 1 and (post := self.post(str(each["topic_id"]))):
                yield post

    def post(self, post_id: str) -> Post | None:
        if not (topic := self._topic(post_id)):
            return None
        return Post(
            id=post_id,
            title=topic["title"],
            body=first_post(topic)["raw"],
            category=self._category(topic).get("name", ""),
            tags=self._tags.of(topic),
            created_at=datetime.fromisoformat(topic["created_at"]),
            is_open=not (topic["closed"] or topic["archived"]),
            url=f"{self._url}/t/{post_id}",
            author=first_post(topic)["username"] or "",
        )

    def tag_changes(self, post_id: str) -> list[TagChange]:
        return self._tags.changes(topic) if (topic := self._topic(post_id)) else []

    def add_tags(self, post: Post, tags: Sequence[Tag]) -> Sequence[Tag]:
        return self._tags.add(topic, tags) if (topic := self._topic(post.id)) else []

    def remove_tags(self, post: Post, tags: Sequence[Tag]) -> Sequence[Tag]:
        return self._tags.remove(topic, tags) if (topic := self._topic(post.id)) else []

    def find_comment(self, post_id: str, marker: str) -> str | None:
        for page in count(1):
            topic = self.client.get(f"/t/{post_id}.json", username_filters=self._user, include_raw="true", page=page)
            for reply in topic["post_stream"]["posts"]:
                ours = reply["post_number"] > 1 and (reply["username"] or "").lower() == self._user
                if ours and not reply["deleted_at"] and reply.get("raw", "").startswith(marker):
                    return str(reply["id"])
            if page * topic["chunk_size"] >= len(topic["post_stream"].get("stream", ())):
                break
        return None

    def add_comment(self, post_id: str, markdown: str) -> None:
        self.client.request("POST", "/posts.json", json={"topic_id": int(post_id), "raw": markdown})

    def delete_comment(self, comment_id: str) -> None:
        self.client.request("DELETE", f"/posts/{comment_id}.json", allow=[404])

    def set_webhook(self, url: str, secret: str) -> None:
        listing = self.client.get("/admin/api/web_hooks.json")
        hooks, extras = listing["web_hooks"], listing["extras"]
        while listing["web_hooks"] and len(hooks) < listing["total_rows_web_hooks"]:
            listing = self.client.get("/admin/api/web_hooks.json", offset=len(hooks))
            hooks = hooks + listing["web_hooks"]
        groups = extras["grouped_event_types"].values() if "grouped_event_types" in extras else [extras["event_types"]]
        wanted = _TOPIC_EVENTS + _MANY_EVENTS + _EVENT_GROUPS
        events = [event["id"] for group in groups for event in group if event["name"] in wanted]
        hook = {"payload_url": url, "secret": secret, "content_type": _JSON_CONTENT, "active": True}
        known = next((each["id"] for each in hooks if each["payload_url"] == url), None)
        method, path = ("PUT", f"/admin/api/web_hooks/{known}.json") if known else ("POST", "/admin/api/web_hooks.json")
        self.client.request(method, path, json={"web_hook": {**hook, "web_hook_event_type_ids": events}})

    @staticmethod
    def read_webhook(headers: Mapping[str, str], payload: dict[str, Any]) -> Notice:
        match headers.get("x-discourse-event-type"), payload:
            case "topic", {"topic": {"id": int(topic)}}:
                return Notice([str(topic)])
            case "post", {"post": {"post_number": 1, "topic_id": int(topic)}}:
                return Notice([str(topic)])
        return Notice(many=headers.get("x-discourse-event") in _MANY_EVENTS)

    def _list(self, **params: Any) -> tuple[list[Json], bool]:
        """A page of Latest, and whether more follow. A forum that loads categories lazily sends them with the page."""
        listing = self.client.get("/latest.json", **params)["topic_list"]
        sent = {each["id"]: each for each in listing.get("categories", ()) if "read_restricted" in each}
        topics = [{**each, "category": sent.get(each["category_id"])} for each in listing["topics"]]
        return topics, "more_topics_url" in listing

    def _summaries(self, topics: list[Json]) -> Iterator[Summary]:
        for topic in topics:
            if self._in_scope(topic, category := topic["category"] or self._category(topic)):
                shown = [topic.get(key) for key in ("title", "closed", "archived", "excerpt")]
                shown += [category.get("name"), category.get("read_restricted")]
                shown += sorted(str((t["id"], t["name"]) if isinstance(t, dict) else t) for t in topic.get("tags", ()))
                if topic["bumped_at"] > (topic["last_posted_at"] or ""):  # moved up by an edit, and not by a reply
                    shown.append(topic["bumped_at"])
                yield Summary(str(topic["id"]), hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:16])

    def _topic(self, post_id: str) -> Json | None:
        response = self.client.request("GET", f"/t/{post_id}.json?include_raw=true", allow=[403, 404, 410])
        if response.is_error or self.client.time - self._categories_read_at > _CATEGORY_LIFETIME:
            self._read_categories()  # raises if the key was revoked, which a topic's 403 does not tell apart
        if response.is_error:
            return None
        topic: Json = self.client.parse(response)
        first = first_post(topic)
        if str(topic["id"]) != post_id or topic["deleted_at"] or not first or first["hidden"] or first["user_deleted"]:
            return None
        return topic if self._in_scope(topic, self._category(topic)) else None

    def _in_scope(self, topic: Json, category: Json) -> bool:
        if (category.get("topic_url") or "").endswith(f"/{topic['id']}"):
            return False
        listed = topic["visible"] and topic["archetype"] != "private_message"
        return self._scope.private or (listed and category.get("read_restricted") is False)

    def _read_categories(self) -> None:
        self._categories = {each["id"]: each for each in self.client.get("/site.json").get("categories", ())}
        self._categories_read_at = self.client.time

    def _category(self, topic: Json) -> Json:
        """Empty if the topic has none, or if the account may not read it."""
        if (number := topic.get("category_id")) is None:
            return {}
        if number not in self._categories:
            response = self.client.request("GET", f"/c/{number}/show.json", allow=[403, 404])
            self._categories[number] = self.client.parse(response)["category"] if response.is_success else {}
        return self._categories[number]

"""The issues of a repository on Gitea."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count, pairwise
from typing import Any, Literal

from tagstream.errors import InvalidSetting
from tagstream_services.connectors.platforms.answers import reports_unexpected_answers
from tagstream_services.connectors.platforms.base import (
    Notice,
    Page,
    Platform,
    Post,
    Scope,
    Tag,
    TagChange,
    current_name,
)
from tagstream_services.connectors.platforms.client import Client

_ADDRESS = re.compile(
    r"(?P<root>https?://[^/@?#\s]+(?:/[\w.-]+)*?)/(?P<name>\w[\w.-]*/(?!\.\.?(?:[/?#]|$))[\w.-]+?)(?:\.git)?"
    r"(?:/(?:issues|pulls)(?:/\d+)?)?/?(?:[?#].*)?",
    re.ASCII,
)
_PAGE_SIZE = 50


@reports_unexpected_answers
class Gitea(Platform):
    poll_seconds = 2
    signature_header = "x-hub-signature-256"
    webhook_events = "Issues and Issue Labeled, and the same for pull requests"

    def __init__(self, url: str, token: str, scope: Scope, user: str | None = None) -> None:
        if not (address := _ADDRESS.fullmatch(url)):  # the message leaves it out: it may hold a password
            raise InvalidSetting("a repository's address has the form https://HOST/OWNER/REPO")
        self.client = Client(f"{address['root']}/api/v1", {"Authorization": f"token {token}"} if token else {}, token)
        self._path, self._scope, self._has_token = f"/repos/{address['name']}", scope, bool(token)
        self._query = {"state": "all"} | ({} if scope.pull_requests else {"type": "issues"})
        self._page_size = _PAGE_SIZE
        self._account_id: int | None = None
        self._repository: dict[str, Any] = {}

    def connect(self) -> str:
        self._read_repository()
        self._page_size = min(_PAGE_SIZE, self.client.get("/settings/api")["max_response_items"])
        if self._has_token:
            self._account_id = self.client.get("/user")["id"]
        return str(self._repository["id"])

    def tags(self) -> list[Tag]:
        self._read_repository()
        return _tags(self._labels())

    def history(self, cursor: str = "") -> Iterator[Page]:
        """Gitea lists the newest first, so this goes from the last page to the first.

        The cursor is how many issues were read, with the last one's time and number.
        """
        done, *last = map(int, cursor.split()) if cursor else (0, 0, 0)
        _, total = self._issues(1, limit=1)
        page, is_adjacent = max(1, math.ceil((total - done + 1) / self._page_size)), False
        while page:
            issues, now = self._issues(page)
            is_adjacent, total = is_adjacent and now == total, now
            unread = [issue for issue in reversed(issues) if _place(issue) > last]
            if not is_adjacent and len(unread) == len(issues) and page * self._page_size < total:
                page += 1  # issues have moved between pages, so go back to one that was read
                continue
            if unread:
                done, last = done + len(unread), _place(unread[-1])
            yield Page(list(map(self._post, unread)), " ".join(map(str, (done, *last))), total)
            page, is_adjacent = page - 1, True

    def changed_since(self, time: datetime) -> Iterator[Post]:
        for page in count(1):
            issues, total = self._issues(page, since=f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}")
            yield from map(self._post, reversed(issues))
            if page * self._page_size >= total:
                return

    def post(self, post_id: str) -> Post | None:
        response = self.client.request("GET", f"{self._path}/issues/{post_id}", allow=[404])
        if not response.is_success:
            self._read_repository()  # a repository that is closed to us answers 404 too
            return None
        issue = self.client.parse(response)
        return self._post(issue) if self._scope.pull_requests or not issue["pull_request"] else None

    def tag_changes(self, post_id: str) -> list[TagChange]:
        return [
            TagChange(event["label"]["name"], bool(event["body"]), self._actor(event["user"]))
            for event in self._label_events(post_id)
        ]

    def add_tags(self, post: Post, tags: Sequence[Tag]) -> Sequence[Tag]:
        """An exclusive label, such as `kind/bug`, would replace any other of its scope."""
        usable = {str(label["id"]): label for label in self._labels() if not label["is_archived"]}
        path = f"{self._path}/issues/{post.id}/labels"
        present = self.client.get(path) or []
        taken, added = set(map(_scope, present)), []
        for label in (usable[tag.id] for tag in tags if tag.id in usable):
            if _scope(label) not in taken:
                taken.add(_scope(label))
                added.append(label)
        if added:
            present = self._add(path, added)
        if any(label["exclusive"] for label in added) and (replaced := self._replaced_by(post.id, added)):
            present = self._add(path, replaced)  # they were set since `present` was read, and in turn replace ours
        return _tags(present)

    def remove_tags(self, post: Post, tags: Sequence[Tag]) -> Sequence[Tag]:
        path = f"{self._path}/issues/{post.id}/labels"
        for tag in tags:
            self.client.request("DELETE", f"{path}/{tag.id}", allow=[422])  # the label itself was deleted
        return _tags(self.client.get(path))

    def find_comment(self, post_id: str, marker: str) -> str | None:
        comments = self.client.get(f"{self._path}/issues/{post_id}/comments") or []
        ours = (one for one in comments if self._actor(one["user"]) == "us" and one["body"].startswith(marker))
        return next((str(comment["id"]) for comment in ours), None)

    def add_comment(self, post_id: str, markdown: str) -> None:
        self.client.request("POST", f"{self._path}/issues/{post_id}/comments", json={"body": markdown})

    def delete_comment(self, comment_id: str) -> None:
        self.client.request("DELETE", f"{self._path}/issues/comments/{comment_id}", allow=[404])

    def set_webhook(self, url: str, secret: str) -> None:
        """The API cannot change a webhook's secret, so an earlier one is replaced."""
        path = f"{self._path}/hooks"
        earlier = [hook for hook in self._all(path) if hook["config"].get("url") == url]
        events = ["issues_only", "issue_label", "pull_request_only", "pull_request_label"]
        config = {"url": url, "content_type": "json", "secret": secret}
        self.client.request("POST", path, json={"type": "gitea", "active": True, "events": events, "config": config})
        for hook in earlier:
            self.client.request("DELETE", f"{path}/{hook['id']}")

    @staticmethod
    def read_webhook(headers: Mapping[str, str], payload: dict[str, Any]) -> Notice:
        match headers.get("x-gitea-event"), payload:
            case "issues" | "pull_request", {"number": int(number)}:
                return Notice([str(number)])
        return Notice()

    def _read_repository(self) -> None:
        """Takes up its new name after a renaming or a transfer. Raises if its issues can no longer be read."""
        repository = self.client.get(self._path)
        name = current_name(repository, self._repository)
        if not repository["has_issues"] or repository.get("external_tracker"):
            raise InvalidSetting(f"{name} has issues turned off")
        self._repository, self._path = repository, f"/repos/{name}"

    def _issues(self, page: int, **query: object) -> tuple[list[Any], int]:
        """Also how many there are on all pages."""
        params = {"page": page, "limit": self._page_size, **self._query, **query}
        response = self.client.request("GET", f"{self._path}/issues", params=params)
        return self.client.parse(response), int(response.headers["x-total-count"])

    def _labels(self) -> list[Any]:
        """The repository's, and its organisation's."""
        return [
            *self._all(f"/orgs/{self._repository['owner']['login']}/labels", 404),
            *self._all(f"{self._path}/labels"),
        ]

    def _all(self, path: str, *absent: int) -> list[Any]:
        items: list[Any] = []
        for page in count(1):
            response = self.client.request("GET", path, params={"page": page, "limit": self._page_size}, allow=absent)
            items += (found := self.client.parse(response) or [] if response.is_success else [])
            if len(found) < self._page_size:
                break
        return items

    def _label_events(self, post_id: str) -> list[Any]:
        timeline = self.client.get(f"{self._path}/issues/{post_id}/timeline") or []  # whole, as no page is named
        return [event for event in timeline if event["type"] == "label" and event["label"]]

    def _replaced_by(self, post_id: str, added: list[Any]) -> list[Any]:
        """Gitea records the removal of a replaced label as ours, just before it records the label that we added."""
        ids = {label["id"] for label in added}
        return [
            removal["label"]
            for removal, addition in pairwise(self._label_events(post_id))
            if addition["body"]
            and addition["label"]["id"] in ids
            and not removal["body"]
            and self._actor(removal["user"]) == "us"
            and _scope(removal["label"]) == _scope(addition["label"])
            and _seconds(addition) - _seconds(removal) <= 1
        ]

    def _add(self, path: str, labels: list[Any]) -> Any:
        return self.client.parse(self.client.request("POST", path, json={"labels": [one["id"] for one in labels]}))

    def _actor(self, account: dict[str, Any]) -> Literal["us", "person", "bot"]:
        if account["id"] == self._account_id:
            return "us"
        return "bot" if account["login"] == "gitea-actions" else "person"

    def _post(self, issue: dict[str, Any]) -> Post:
        return Post(
            id=str(issue["number"]),
            title=issue["title"],
            body=issue["body"],
            category="pull request" if issue["pull_request"] else "",
            tags=_tags(issue["labels"]),
            created_at=datetime.fromisoformat(issue["created_at"]),
            is_open=issue["state"] == "open" and not (issue["is_locked"] or self._repository["archived"]),
            updated_at=datetime.fromisoformat(issue["updated_at"]),
            url=issue["html_url"],
            author=issue.get("original_author") or issue["user"]["login"],  # a migrated issue has the former
        )


def _tags(labels: list[Any] | None) -> list[Tag]:
    return [Tag(str(label["id"]), label["name"]) for label in labels or ()]


def _scope(label: dict[str, Any]) -> str | int:
    """An issue has at most one label of each. Any label that is not exclusive is a scope of its own."""
    scope: str | int = (label["exclusive"] and label["name"].rpartition("/")[0]) or label["id"]
    return scope


def _place(issue: dict[str, Any]) -> list[int]:
    """In the order of Gitea's list."""
    return [_seconds(issue), issue["number"]]


def _seconds(issue_or_event: dict[str, Any]) -> int:
    return int(datetime.fromisoformat(issue_or_event["created_at"]).timestamp())

"""The issues of a repository on github.com or on GitHub Enterprise Server, through the REST API."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from time import monotonic
from typing import Any, Literal
from urllib.parse import quote

import httpx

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
from tagstream_services.connectors.platforms.client import Client, PlatformRefused

_ADDRESS = re.compile(
    r"(?:(?P<scheme>https?)://)?(?P<host>[a-z0-9-]+(?:\.[a-z0-9-]+)*(?::\d{1,5})?)"
    r"/(?P<name>[\w-]+/(?!\.\.?(?:[/?#]|$))[\w.-]+?)(?:\.git)?"
    r"(?:/(?:issues|pulls?|labels|tree)(?:/[^?#]*)?)?/?(?:[?#].*)?",
    re.ASCII | re.IGNORECASE,
)
_REDIRECTS = range(300, 400)
_PAGE_SIZE = 100
_MAX_LABELS = 100  # on one issue


@reports_unexpected_answers
class GitHub(Platform):
    poll_seconds = 30  # about 200 requests an hour
    signature_header = "x-hub-signature-256"
    webhook_events = "Issues, Labels and Pull requests"
    seconds_between_writes = 1.0  # GitHub's advice for staying under its secondary rate limits

    def __init__(self, url: str, token: str, scope: Scope, user: str | None = None) -> None:
        if not (address := _ADDRESS.fullmatch(url)):  # the message leaves it out: it may hold a password
            raise InvalidSetting("a repository's address has the form https://github.com/OWNER/REPO")
        api = f"{address['scheme'] or 'https'}://{address['host']}/api/v3"
        if address["host"].lower().removeprefix("www.") == "github.com":
            api = "https://api.github.com"
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        self.client = Client(api, headers | ({"Authorization": f"Bearer {token}"} if token else {}), token)
        self._path, self._scope, self._has_token = f"/repos/{address['name']}", scope, bool(token)
        self._account_id: int | None = None  # an app's token cannot ask for it
        self._repository: dict[str, Any] = {}
        self._next_write_at = 0.0

    def connect(self) -> str:
        self._read_repository()
        self.client.get(f"{self._path}/issues", per_page=1)  # a token may see the repository and not its issues
        if self._has_token and (account := self.client.request("GET", "/user", allow=[403])).is_success:
            self._account_id = self.client.parse(account)["id"]
        return str(self._repository["id"])

    def tags(self) -> list[Tag]:
        self._read_repository()
        return self._tags(self._list("labels"))

    def history(self, cursor: str = "") -> Iterator[Page]:
        """The cursor is the position in a `Link`. The last page's cursor leads to that page again."""
        query = {"state": "all", "sort": "created", "direction": "asc", "per_page": _PAGE_SIZE}
        path, position, issues = f"{self._path}/issues", _position(cursor), []
        if "after" not in position and (page := position.get("page", "")).isdecimal() and int(page) > 1:
            # Where a server pages by number, deletions since the cursor was stored move issues to the page before.
            issues = self.client.get(path, **query, page=int(page) - 1)
        while True:
            response = self.client.request("GET", path, params=query | position)
            if following := response.links.get("next"):
                position = _position(following["url"].partition("?")[2])
            yield Page(self._posts(issues + self.client.parse(response)), str(httpx.QueryParams(position)), None)
            if not following:
                return
            issues = []

    def changed_since(self, time: datetime) -> Iterator[Post]:
        # `since` has whole seconds and means "after". With the newest first, an edit between pages hides no other.
        since = f"{time.astimezone(UTC) - timedelta(seconds=1):%Y-%m-%dT%H:%M:%SZ}"
        yield from self._posts(self._list("issues", state="all", sort="updated", direction="desc", since=since))

    def post(self, post_id: str) -> Post | None:
        response = self.client.request("GET", f"{self._path}/issues/{post_id}", allow=[404, 410])
        issues = [self.client.parse(response)] if response.is_success else []
        if not issues or issues[0]["repository_url"] != self._repository["url"]:
            self._read_repository()  # a repository that is closed to us answers 404 too, and a renamed one redirects
        ours = [issue for issue in issues if issue["repository_url"] == self._repository["url"]]
        # An issue that was transferred and then brought back has a new number.
        return next((post for post in self._posts(ours) if post.id == post_id), None)

    def tag_changes(self, post_id: str) -> list[TagChange]:
        """A label has the name that it had at the time. A deleted account counts as a person."""
        return [
            TagChange(event["label"]["name"], event["event"] == "labeled", self._actor(event["actor"]))
            for event in self._list(f"issues/{post_id}/events")
            if event["event"] in ("labeled", "unlabeled") and event.get("label")
        ]

    def add_tags(self, post: Post, tags: Sequence[Tag]) -> Sequence[Tag]:
        self._wait_to_write()  # before the labels are read: GitHub creates one that is deleted in between
        present = self._tags(self._list(f"issues/{post.id}/labels"))
        usable = {str(label["id"]): label["name"] for label in self._list("labels") if not label.get("archived_at")}
        names = [usable[tag.id] for tag in tags if tag.id in usable and Tag(tag.id, usable[tag.id]) not in present]
        if not (names := names[: max(0, _MAX_LABELS - len(present))]):
            return present
        return self._tags(self.client.parse(self._write("POST", f"issues/{post.id}/labels", {"labels": names})))

    def remove_tags(self, post: Post, tags: Sequence[Tag]) -> Sequence[Tag]:
        path, unwanted = f"issues/{post.id}/labels", {tag.id for tag in tags}
        for tag in self._tags(self._list(path)):  # for their present names
            if tag.id in unwanted:
                name = quote(tag.name, safe="").replace(".", "%2E")  # httpx would resolve "." and ".."
                self._write("DELETE", f"{path}/{name}", allow=[404])
        return self._tags(self._list(path))

    def find_comment(self, post_id: str, marker: str) -> str | None:
        """With an app's token, any app's comment counts."""
        ours = "us" if self._account_id else "bot"
        for comment in self._list(f"issues/{post_id}/comments"):
            if self._actor(comment["user"]) == ours and comment.get("body", "").startswith(marker):
                return str(comment["id"])
        return None

    def add_comment(self, post_id: str, markdown: str) -> None:
        self._write("POST", f"issues/{post_id}/comments", {"body": markdown})

    def delete_comment(self, comment_id: str) -> None:
        self._write("DELETE", f"issues/comments/{comment_id}", allow=[404])

    def set_webhook(self, url: str, secret: str) -> None:
        events = ["issues", "label", *(["pull_request"] if self._scope.pull_requests else [])]
        hook = {"active": True, "events": events, "config": {"url": url, "content_type": "json", "secret": secret}}
        if old := next((old for old in self._list("hooks") if old["config"].get("url") == url), None):
            self._write("PATCH", f"hooks/{old['id']}", hook)
        else:
            self._write("POST", "hooks", {"name": "web", **hook})

    @staticmethod
    def read_webhook(headers: Mapping[str, str], payload: dict[str, Any]) -> Notice:
        match headers.get("x-github-event"), payload:
            case ("issues", {"issue": {"number": int(number)}}) | ("pull_request", {"number": int(number)}):
                return Notice([str(number)])
            case "label", {"action": "deleted"} | {"action": "edited", "changes": {"name": _}}:
                return Notice(many=True)
        return Notice()

    def _read_repository(self) -> None:
        """Takes up its new name after a renaming. Raises if its issues can no longer be read."""
        repository = self.client.get(self._path)
        name = current_name(repository, self._repository)
        if not (repository["has_issues"] or self._scope.pull_requests):
            raise InvalidSetting(f"{name} has issues turned off")
        self._repository, self._path = repository, f"/repos/{name}"

    def _list(self, path: str, **params: str) -> list[Any]:
        return list(self.client.items(f"{self._path}/{path}", per_page=_PAGE_SIZE, **params))

    def _write(self, method: str, path: str, body: object = None, allow: Collection[int] = ()) -> httpx.Response:
        """Follows no redirect: that of a transferred issue leads to another repository."""
        for _ in range(2):
            self._wait_to_write()
            try:
                response = self.client.request(method, f"{self._path}/{path}", json=body, allow=[*allow, *_REDIRECTS])
            finally:
                self._next_write_at = monotonic() + self.seconds_between_writes
            if not response.is_redirect:
                return response
            self._read_repository()
        raise PlatformRefused(f"the issue was transferred out of {self._repository['full_name']}", 410)

    def _wait_to_write(self) -> None:
        seconds, self._next_write_at = self._next_write_at - monotonic(), 0.0
        if seconds > 0:
            self.client.sleep(seconds)

    def _actor(self, account: dict[str, Any] | None) -> Literal["us", "person", "bot"]:
        if account is None:
            return "person"
        if account["id"] == self._account_id:
            return "us"
        return "bot" if account["type"] == "Bot" else "person"

    def _posts(self, issues: list[Any]) -> list[Post]:
        return [
            Post(
                id=str(issue["number"]),
                title=issue["title"],
                body=issue.get("body") or "",
                category="pull request" if "pull_request" in issue else (issue.get("type") or {}).get("name", ""),
                tags=self._tags(issue["labels"]),
                created_at=datetime.fromisoformat(issue["created_at"]),
                is_open=issue["state"] == "open" and not issue["locked"] and not self._repository["archived"],
                updated_at=datetime.fromisoformat(issue["updated_at"]),
                url=issue["html_url"],
                author=(issue["user"] or {}).get("login", ""),
            )
            for issue in issues
            if self._scope.pull_requests or "pull_request" not in issue
        ]

    def _tags(self, labels: list[Any]) -> list[Tag]:
        """The schema lets an issue give a label by its name alone, and its id is then looked up."""
        if not all(isinstance(label, dict) and "id" in label and "name" in label for label in labels):
            given = {label if isinstance(label, str) else label.get("id", label.get("name")) for label in labels}
            labels = [label for label in self._list("labels") if given & {label["id"], label["name"]}]
        return [Tag(str(label["id"]), label["name"]) for label in labels]


def _position(query: str) -> dict[str, str]:
    """Only the position is taken from a link or a cursor, so neither can lead to another list."""
    return {name: value for name, value in httpx.QueryParams(query).items() if name in ("after", "page")}

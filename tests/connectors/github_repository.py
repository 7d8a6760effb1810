"""The state of the stand-in for GitHub: one repository, its changes, and the webhooks that they cause."""

import hmac
import json
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection, HTTPException
from itertools import count
from queue import Queue
from urllib.parse import urlsplit
from uuid import uuid4

from tests.connectors.github_contract import check_webhook_headers, checked_webhook

MAINTAINER = {"id": 1, "login": "maintainer", "type": "User"}
AUTHOR = {"id": 2, "login": "author", "type": "User"}
TAGGER = {"id": 3, "login": "tagger", "type": "User"}
TAGGER_APP = {"id": 4, "login": "tagger[bot]", "type": "Bot"}
OTHER_APP = {"id": 5, "login": "triage[bot]", "type": "Bot"}
OTHER_NAME, OTHER_ID = "maintainer/other", 71  # where issues are transferred to


@dataclass
class Issue:
    number: int
    title: str
    body: str
    created_at: str
    updated_at: str
    is_pull_request: bool = False
    type: str | None = None
    state: str = "open"
    locked: bool = False
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    status: int = 200  # of a request for it: 301 once transferred, 410 once deleted, 404 if it is hidden


class Repository:
    """Not safe across threads, except `deliver`."""

    def __init__(self, origin):
        self.origin, self.api = origin, f"{origin}/api/v3"
        self.id, self.name, self.old_names = 70, "maintainer/project", set()
        self.settings = {"private": True, "archived": False, "has_issues": True}
        self.labels, self.issues, self.hooks = [], {}, []
        self.ids = count(1000)
        self.clock_offset = timedelta()
        self.outbox = Queue()

    def now(self):
        return datetime.now(UTC) + self.clock_offset

    def timestamp(self):
        return f"{self.now():%Y-%m-%dT%H:%M:%SZ}"

    def listed_issues(self):
        return [issue for issue in self.issues.values() if issue.status == 200]

    def label(self, name):
        return next((label for label in self.labels if label["name"].lower() == name.lower()), None)

    def create_label(self, name, actor):
        self.labels.append(label := {"id": next(self.ids), "name": name, "color": "ededed"})
        self.announce("label", actor, action="created", label=label)
        return label

    def add_label(self, issue, label, actor):
        if label not in issue.labels:
            issue.labels.append(label)
            self._record(issue, "labeled", label, actor)

    def remove_label(self, issue, label, actor):
        issue.labels.remove(label)
        self._record(issue, "unlabeled", label, actor)

    def add_comment(self, issue, text, actor):
        issue.comments.append(comment := {"id": next(self.ids), "body": text, "user": actor})
        issue.updated_at = self.timestamp()
        return comment

    def fields(self):
        return {"id": self.id, "full_name": self.name, "url": f"{self.api}/repos/{self.name}", **self.settings}

    def issue_fields(self, issue):
        """Those that answers and webhooks have in common."""
        return {
            **{
                name: getattr(issue, name)
                for name in ("number", "title", "state", "locked", "created_at", "updated_at")
            },
            "body": issue.body or None,
            "user": AUTHOR,
            "html_url": f"https://github.com/{self.name}/issues/{issue.number}",
            "labels": [{name: label[name] for name in ("id", "name", "color")} for label in issue.labels],
        }

    def changed(self, issue, action, actor, **fields):
        issue.updated_at = self.timestamp()
        if issue.is_pull_request:
            pull_request = self.issue_fields(issue)
            self.announce(
                "pull_request", actor, action=action, number=issue.number, pull_request=pull_request, **fields
            )
        else:
            self.announce("issues", actor, action=action, issue=self.issue_fields(issue), **fields)

    def announce(self, event, actor, hooks=None, **fields):
        """Queues a delivery to each hook that has chosen the event, or else to `hooks`."""
        for hook in hooks or [hook for hook in self.hooks if hook["active"] and event in hook["events"]]:
            payload = checked_webhook(event, {**fields, "repository": self.fields(), "sender": actor or MAINTAINER})
            body = json.dumps(payload, ensure_ascii=False).encode()
            headers = {
                "Content-Type": "application/json",
                "User-Agent": "GitHub-Hookshot/stand-in",
                "X-GitHub-Event": event,
                "X-GitHub-Delivery": str(uuid4()),
                "X-GitHub-Hook-ID": str(hook["id"]),
                "X-GitHub-Hook-Installation-Target-ID": str(self.id),
                "X-GitHub-Hook-Installation-Target-Type": "repository",
                "X-Hub-Signature-256": "sha256=" + hmac.digest(hook["config"]["secret"].encode(), body, "sha256").hex(),
            }
            check_webhook_headers(event, payload, headers)
            self.outbox.put((urlsplit(hook["config"]["url"]), headers, body))

    def deliver(self):
        """Sends each queued delivery once, whatever becomes of it, and only to loopback. It ends at None."""
        while delivery := self.outbox.get():
            url, headers, body = delivery
            if url.hostname in ("127.0.0.1", "localhost"):
                connection = HTTPConnection(url.hostname, url.port, timeout=10)
                with closing(connection), suppress(OSError, HTTPException):
                    connection.request("POST", url._replace(scheme="", netloc="").geturl() or "/", body, headers)
                    connection.getresponse().read()
            self.outbox.task_done()

    def _record(self, issue, event, label, actor):
        shown = {"name": label["name"], "color": label["color"]}
        issue.events.append({"id": next(self.ids), "event": event, "actor": actor, "label": shown})
        self.changed(issue, event, actor, label={"id": label["id"], **shown})

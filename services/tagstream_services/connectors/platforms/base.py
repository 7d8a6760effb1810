"""What the connector needs from a forum or an issue tracker. Each platform has one adapter, which stores nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal, NamedTuple

from tagstream.errors import InvalidSetting
from tagstream_services.connectors.platforms.client import Client


@dataclass(frozen=True)
class Scope:
    """Which posts are read. An adapter treats any other post as one that does not exist."""

    pull_requests: bool = False
    private: bool = False  # a forum's restricted categories and personal messages


class Tag(NamedTuple):
    id: str  # survives a rename. It is the name, where the platform has nothing else.
    name: str


class Post(NamedTuple):
    id: str
    title: str
    body: str
    category: str
    tags: Sequence[Tag]
    created_at: datetime
    is_open: bool  # not closed, locked or archived
    updated_at: datetime | None = None  # moves with each change of its tags; needed where lists hold whole posts
    url: str = ""  # its page
    author: str = ""  # the account's name


class Summary(NamedTuple):
    """What a list says of a post, where it does not hold the whole post."""

    id: str
    revision: str  # differs whenever the list shows that the post has changed


class Page(NamedTuple):
    posts: Sequence[Post | Summary]
    cursor: str  # `history` goes on from here, also in another process
    total: int | None  # about how many posts there are in all, if known


class TagChange(NamedTuple):
    name: str
    added: bool
    actor: Literal["us", "person", "bot"]  # "us" is the token's account, unless that is a bot: a person may use it too


class Notice(NamedTuple):
    """What a webhook says has changed. The connector then asks for the present state, so order does not matter."""

    posts: Sequence[str] = ()
    many: bool = False  # a tag or a category was renamed, deleted or restricted


class Platform(ABC):
    """Making one calls nothing, and raises `InvalidSetting` for an address of the wrong shape. Then call `connect`.

    Every method blocks, and raises what `Client.request` does. A write that raised `Unavailable` may have been made.
    """

    poll_seconds: ClassVar[float]  # the default, which leaves most of the platform's rate limit unused
    signature_header: ClassVar[str]  # holds "sha256=" and the HMAC of a webhook's body
    webhook_events: ClassVar[str]  # what to choose in the platform's form, for a person who adds the webhook there
    client: Client

    @abstractmethod
    def __init__(self, url: str, token: str, scope: Scope, user: str | None = None) -> None:
        """`url` is the web address, without a final slash. The token may be empty. `user` is whom it acts as."""

    @abstractmethod
    def connect(self) -> str:
        """Check that the token can read the forum or repository. Returns an id that survives its renaming."""

    @abstractmethod
    def tags(self) -> list[Tag]:
        """Every tag that exists."""

    @abstractmethod
    def history(self, cursor: str = "") -> Iterator[Page]:
        """Every post, oldest first. Pages are asked for one at a time, and posts may come and go in between."""

    @abstractmethod
    def changed_since(self, time: datetime) -> Iterator[Post | Summary]:
        """The posts that were written or changed since then, as far as a few requests can tell. More do no harm."""

    @abstractmethod
    def post(self, post_id: str) -> Post | None:
        """As it is now. None if it was deleted or transferred, or is out of scope. Lost access raises."""

    @abstractmethod
    def tag_changes(self, post_id: str) -> list[TagChange]:
        """Each time that a tag was added to the post or removed from it, oldest first."""

    @abstractmethod
    def add_tags(self, post: Post, tags: Sequence[Tag]) -> Sequence[Tag]:
        """Add those that the platform's rules allow, best first, and return all the tags that the post has then.

        It creates no tag and drops none, not even one that was set after `post` was read.
        """

    @abstractmethod
    def remove_tags(self, post: Post, tags: Sequence[Tag]) -> Sequence[Tag]:
        """Remove these and no other, and return the tags that are left. One that is gone already is no error."""

    @abstractmethod
    def find_comment(self, post_id: str, marker: str) -> str | None:
        """The id of a comment by the token's account whose source text starts with the marker."""

    @abstractmethod
    def add_comment(self, post_id: str, markdown: str) -> None: ...

    @abstractmethod
    def delete_comment(self, comment_id: str) -> None: ...

    @abstractmethod
    def set_webhook(self, url: str, secret: str) -> None:
        """Add a webhook with this address, or update the one that has it."""

    @staticmethod
    @abstractmethod
    def read_webhook(headers: Mapping[str, str], payload: dict[str, Any]) -> Notice:
        """For a delivery whose signature is right. Header names are in lower case. Other events change nothing."""


def current_name(repository: Mapping[str, Any], earlier: Mapping[str, Any]) -> str:
    """From two answers of GitHub or Gitea about one address. Raises if another repository has taken that over."""
    name: str = repository["full_name"]
    if repository["id"] != earlier.get("id", repository["id"]):
        raise InvalidSetting(f"{name} is now the name of another repository: give the new address")
    return name

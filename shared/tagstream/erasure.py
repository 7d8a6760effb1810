"""What an erasure names, and the events that carry it out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from tagstream.attribution import MAX_AUTHOR_LENGTH, author_name
from tagstream.errors import InvalidPost
from tagstream.events import event_from_json
from tagstream.messages_pb2 import Entry, Event

ERASURE_FIELDS = ("post", "author", "all")


@dataclass(frozen=True)
class Selection:
    """One post of a site, one author's posts, or with neither, the whole site."""

    site: str
    post: str = ""
    author: str = ""

    @classmethod
    def from_json(cls, request: Mapping[str, Any], site: str) -> Self:
        """Raises `InvalidPost` unless exactly one field is given, so that an empty name never means the whole site.

        >>> Selection.from_json({"post": 7}, "cooking")
        Selection(site='cooking', post='7', author='')
        """
        post, author, everything = map(request.get, ERASURE_FIELDS)
        if everything is not None and not isinstance(everything, bool):
            raise InvalidPost("all must be true or false", "all")
        if (post is not None) + (author is not None) + bool(everything) != 1:
            raise InvalidPost("give exactly one of post, author and all", "body")
        if post is not None:
            try:
                return cls(site, post=event_from_json({"id": post, "deleted": True}, site).id)
            except InvalidPost as error:
                raise InvalidPost(f"post must be a post's id: {error}", "post") from None
        if author is not None and (isinstance(author, Mapping) or not author_name(author)):
            raise InvalidPost(f"author must be a name of 1 to {MAX_AUTHOR_LENGTH} characters, or a number", "author")
        return cls(site, author=author_name(author))

    @property
    def is_whole_site(self) -> bool:
        return not (self.post or self.author)

    def includes(self, post: Entry | Event) -> bool:
        return post.id == self.post if self.post else self.is_whole_site or post.author == self.author

    def event_for(self, post: Entry) -> Event:
        """`ledger.supersedes` says what can follow it."""
        event = Event(site=self.site, id=post.id, deleted=True, erased=True)
        if post.HasField("version"):
            event.version = post.version
        if self.is_whole_site:
            event.replay, event.overwrites = "erasure", True
        return event

"""Ids for the posts of a file that has none."""

import sqlite3
import unicodedata
from hashlib import blake2b

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Event
from tagstream.tags import distinct_tags


class ContentIds:
    """Names a post by its text, tags and date, and by how many equal posts came before it in the file.

    A file that is replayed again, even sorted or extended, so meets its own posts; a post that differs in any way
    overwrites none. The ids are stored, so their recipe must never change.
    """

    def __init__(self) -> None:
        # A nameless database is a temporary file with a small cache, where a dict would grow with the file.
        self._seen = sqlite3.connect("", check_same_thread=False)
        self._seen.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def next_for(self, event: Event) -> str:
        text = " ".join(unicodedata.normalize("NFKC", event.text).split())
        tags = sorted(distinct_tags(event.tags.names))
        content = "\n".join((text, str(event.created_at_ms), str(event.HasField("tags")), *tags))
        digest = blake2b(content.encode(), digest_size=12).digest()
        try:
            [(times,)] = self._seen.execute(
                "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times", (digest,)
            )
        except sqlite3.OperationalError as error:
            raise Unavailable(f"cannot number the posts in a temporary file: {error}") from error
        return f"{digest.hex()}-{times}"

    def close(self) -> None:
        self._seen.close()

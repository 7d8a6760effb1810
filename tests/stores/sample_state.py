"""A small state that uses every part of a store. `python -m tests.stores.sample_state` keeps it for a new format."""

import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from deploy.local import RedisServer
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry, Tags
from tagstream.stores.base import DOCUMENTS, FORMAT_VERSION, NO_SITE
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tests.stores.oracle import Post, learn, put

FORMATS = Path(__file__).parent / "formats"
POSTS = [
    Post("1", "rye bread", ["Food", "Хлеб"], version=1),
    Post("2", "寿司", ["food", "料理", " street  FOOD"], offset=7),
    Post("3", "größe", ["Goethe, Johann Wolfgang"], version=1),
    Post("4", "c#", []),
    Post("1", "bread", ["food"], version=2),
    Post("3", version=2, deleted=True),
]
# Since format 2
SECOND_MODEL = ModelId("s", "2")
WHOLE_POST = Entry(
    id="1", terms="fenst", body_terms="breit `mm /example.org", category="bau", vector=b"\x80\0\x7f", language="de",
    tags=Tags(names=["Maße", "Masse"]),
)  # fmt: skip
DOCUMENT = b"\0\xff"
RECORDS = {"1": b"\x80one", "2": b"", "é": b"three"}
POSITIONS = {"0": b"8"}


def fill(store):
    for post in POSTS:
        learn(store, post)
    store.write(entries={SECOND_MODEL: [WHOLE_POST]})
    put(store, "s", DOCUMENTS, {"document": DOCUMENT})
    put(store, "zweite küche", "table", RECORDS)


def commands_that_rebuild(client):
    """Unlike a dump, these suit any version of Redis. Bytes are spelled as Latin-1."""
    for key in sorted(client.keys()):
        match client.type(key):
            case "string":
                yield ["SET", key, client.get(key)]
            case "set":
                yield ["SADD", key, *sorted(client.smembers(key))]
            case "list":
                yield ["RPUSH", key, *client.lrange(key, 0, -1)]
            case "hash":
                yield from (["HSET", key, *pair] for pair in client.hgetall(key).items())
            case "zset":
                yield from (["ZADD", key, str(int(score)), member] for member, score in client.zscan_iter(key))
            case other:
                raise NotImplementedError(other)


if __name__ == "__main__":
    folder = FORMATS / str(FORMAT_VERSION)
    folder.mkdir(parents=True)  # a format's state is never written again
    with closing(SqliteStore(folder)) as store:
        fill(store)
    with TemporaryDirectory() as scratch, RedisServer(Path(scratch)) as server:
        with closing(RedisStore(server.url)) as store:
            fill(store)
            put(store, NO_SITE, "positions", POSITIONS)
        commands = commands_that_rebuild(redis.Redis.from_url(server.url, encoding="latin-1", decode_responses=True))
        (folder / "redis.jsonl").write_text("".join(json.dumps(command) + "\n" for command in commands))

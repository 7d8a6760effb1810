"""The connection to Redis: the names of our keys, running scripts, and translating redis-py's errors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from hashlib import sha1
from importlib.resources import files
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import hiredis
import redis
from redis import exceptions

from tagstream.errors import DamagedState, InvalidSetting, ServerRefused, TagstreamError, Unavailable
from tagstream.ledger import ModelId, Owner
from tagstream.stores.base import FORMAT_VERSION, check_format
from tagstream.stores.redis_pool import SentinelRefused, open_pool

PREFIX = "tagstream:"
FORMAT, SITES, NOTICES = PREFIX + "format", PREFIX + "sites", PREFIX + "notices"
USER_RULE = f"~{PREFIX}* +@all -@dangerous +info"

_OLDEST_REDIS = 7  # the first to take a script's flags
_REFUSED = (exceptions.AuthenticationError, exceptions.AuthenticationWrongNumberOfArgsError)
_TRANSIENT = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
    exceptions.MasterDownError,
    exceptions.NoScriptError,
)
_TRANSIENT_CODES = {"BUSY", "MISCONF", "NOREPLICAS"}  # redis-py has no class for these


class SiteKeys(NamedTuple):
    """The keys of a site or model. Scripts take them in this order: see `lua/prelude.lua`."""

    head: str
    ledger: str
    feed: str
    writes: str
    replaced: str
    documents: str
    tags: str
    tables: str
    # A tag's key or a table's name follows each of these, as it is: standing last, it cannot spell another key.
    centroid: str
    records: str
    order: str

    @classmethod
    @lru_cache(1024)
    def of(cls, owner: Owner) -> Self:
        """
        >>> SiteKeys.of("cooking").centroid + "street food"
        'tagstream:site:cooking:centroid:street food'
        """
        parts = (*cls._fields[:-3], *(f"{prefix}:" for prefix in cls._fields[-3:]))
        return cls(*(f"{PREFIX}site:{quote(str(owner), safe='')}:{part}" for part in parts))


class RedisConnection:
    """Sends no command twice: only the caller knows whether a write whose answer was lost may be repeated."""

    def __init__(self, url: str, password: str | None) -> None:
        self._pool, self.address = open_pool(url, password)
        self.database = int(self._pool.connection_kwargs.get("db", 0))
        self._client = redis.Redis(connection_pool=self._pool)
        try:
            self._check_server()
        except BaseException:
            self.close()
            raise

    def call(self, *command: str) -> Any:
        with self._translating_errors():
            return self._send(*command)

    def run(
        self, script: str, owners: Iterable[Owner], *arguments: str | bytes | int, only_removes: bool = False
    ) -> Any:
        """Run one of the scripts in `lua/`, with the keys of these sites or models.

        A call that only removes frees memory, so it is let through to a Redis that has none left.
        """
        keys = [FORMAT, SITES, NOTICES, *(key for owner in owners for key in SiteKeys.of(owner))]
        source, digest = _script(script, only_removes)
        with self._translating_errors():
            try:
                return self._send("EVALSHA", digest, len(keys), *keys, FORMAT_VERSION, *arguments)
            except exceptions.NoScriptError:  # so nothing has run
                return self._send("EVAL", source, len(keys), *keys, FORMAT_VERSION, *arguments)

    def close(self) -> None:
        self._pool.close()

    def _send(self, name: str, *arguments: str | bytes | int) -> Any:
        """redis-py's own way of sending a command takes Python code for each argument, and a batch has thousands."""
        connection = self._pool.get_connection()
        try:
            connection.send_packed_command([hiredis.pack_command((name, *arguments))])  # type: ignore[arg-type]
            return self._client.parse_response(connection, name)
        finally:
            self._pool.release(connection)

    def _check_server(self) -> None:
        info = self.call("INFO")
        if int(str(info["redis_version"]).partition(".")[0]) < _OLDEST_REDIS:
            raise InvalidSetting(
                f"{self.address} is version {info['redis_version']}: {_OLDEST_REDIS} or newer is needed"
            )
        if info.get("cluster_enabled"):
            raise InvalidSetting(f"{self.address} is part of a cluster, which cannot write all sums at once")
        if info.get("maxmemory") and (policy := info["maxmemory_policy"]).startswith("allkeys"):
            raise InvalidSetting(
                f"{self.address} may evict what is learned ({policy}): set maxmemory-policy noeviction"
            )
        if (version := self.call("GET", FORMAT)) is not None:
            if not version.isdigit():
                raise InvalidSetting(f"{self.address} holds another program's data under {FORMAT}")
            check_format(int(version), self.address)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            if isinstance(error, exceptions.ReadOnlyError):
                # After a failover, only a new connection finds the server that now has this address.
                self._pool.disconnect(inuse_connections=False)
            raise self._translate(error) from None  # Redis may quote a command, and so the password

    def _translate(self, error: redis.RedisError) -> TagstreamError:
        if isinstance(error, SentinelRefused):
            return ServerRefused(f"cannot find {self.address}: they need the right sentinel_password in the URL")
        if isinstance(error, _REFUSED):
            fault = (
                "refused the user name or password"
                if self._pool.connection_kwargs.get("password")
                else "needs a password"
            )
            return ServerRefused(f"{self.address} {fault}")
        if isinstance(error, exceptions.NoPermissionError) or "ACL failure" in str(error):
            return ServerRefused(f"{self.address} gives this user too few rights: it needs the rule {USER_RULE}")
        code, *rest = str(error).split() or [""]
        if code == "NEWERFORMAT":
            check_format(int(rest[0]), self.address)
        reason = " ".join([code, *rest]).partition(", with args beginning with")[0]
        if isinstance(error, _TRANSIENT) or code in _TRANSIENT_CODES:
            return Unavailable(f"cannot use {self.address} just now: {reason}")
        if "WRONGTYPE" in reason:
            damage = DamagedState(f"{self.address} is damaged: one of our keys holds a value of another type")
            damage.site = ModelId.parse(reason.partition("owner=")[2]).site or None  # `write.lua` names the owner
            return damage
        return ServerRefused(f"cannot use {self.address}: {reason}")


@cache
def _script(script: str, only_removes: bool) -> tuple[str, str]:
    """Its source, and the digest by which Redis knows it."""
    folder = files("tagstream.stores") / "lua"
    flags, body = (folder / f"{script}.lua").read_text().split("\n", 1)
    if only_removes:
        flags += ",allow-oom"
    source = "\n".join([flags, (folder / "prelude.lua").read_text(), body])
    return source, sha1(source.encode(), usedforsecurity=False).hexdigest()

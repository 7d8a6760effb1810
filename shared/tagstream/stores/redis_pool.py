"""From a Redis URL to a pool of connections: to one server, or to whichever one Sentinel names as the master."""

import re
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.connection import parse_url
from redis.sentinel import MasterNotFoundError, Sentinel, SentinelConnectionPool

from tagstream.errors import InvalidSetting

_DEFAULTS = {"socket_connect_timeout": 5, "socket_timeout": 10, "socket_keepalive": True}
_FIXED = {"protocol": 2, "decode_responses": False}
_SENTINEL_URL = re.compile(
    r"(?P<scheme>rediss?)\+sentinel://(?P<user>[^/@]*@)?(?P<hosts>[^/@]+)/(?P<master>[^/?#@]+)(?P<rest>.*)"
)
_SENTINEL_PORT = 26379
_SENTINEL_TIMEOUT = 1.0  # after which the next one is asked
_MASTER_CHECK_SECONDS = 1.0
_BAD_URL = (
    "the Redis URL must look like redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], rediss://..., unix://PATH or"
    " redis+sentinel://HOST[:PORT][,HOST[:PORT]...]/MASTER[/DATABASE], with any punctuation in the password"
    " percent-encoded and only options that redis-py knows"
)


def open_pool(url: str, password: str | None) -> tuple[redis.ConnectionPool, str]:
    """The pool, which has not connected yet, and what messages call the server. `password` replaces the URL's."""
    try:
        sentinel = _SENTINEL_URL.fullmatch(url)
        options = _options(sentinel.expand(r"\g<scheme>://\g<user>master\g<rest>") if sentinel else url)
        if password:
            options["password"] = password
        if sentinel:
            master, hosts = unquote(sentinel["master"]), sentinel["hosts"]
            return _SentinelPool(master, hosts, options), f"Redis {master} of the sentinels at {hosts}"
        _check_options(pool := redis.ConnectionPool(**options))
        return pool, "Redis at " + (options.get("path") or f"{options['host']}:{options.get('port', 6379)}")
    except (ValueError, TypeError, redis.RedisError):
        raise InvalidSetting(_BAD_URL) from None  # the cause may quote the password


class _SentinelPool(SentinelConnectionPool):
    """Keeps asking for the master. One that is cut off from the sentinels goes on answering after it is replaced."""

    def __init__(self, master: str, hosts: str, options: dict[str, Any]) -> None:
        del options["host"]
        tls = options.pop("connection_class", None) is not None
        asking = {name: value for name, value in options.items() if name.startswith("ssl_")} | _FIXED
        asking |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        asking |= {"ssl": tls, "socket_connect_timeout": _SENTINEL_TIMEOUT, "socket_timeout": _SENTINEL_TIMEOUT}
        sentinels = _Sentinels(list(map(_sentinel_address, hosts.split(","))), sentinel_kwargs=asking)
        super().__init__(master, sentinels, ssl=tls, **options)
        _check_options(self)
        self._closed = threading.Event()
        threading.Thread(target=self._follow_master, name="follow the Redis master", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        super().close()
        self.sentinel_manager.close()

    def _follow_master(self) -> None:
        while not self._closed.wait(_MASTER_CHECK_SECONDS):
            with suppress(redis.RedisError):  # open connections go on without the sentinels
                self.get_master_address()  # which closes those to a former master


class _Sentinels(Sentinel):
    def discover_master(self, service_name: str) -> Any:
        """redis-py's error has every option of every sentinel, and hides a wrong password among them."""
        try:
            return super().discover_master(service_name)
        except MasterNotFoundError as error:
            if "AuthenticationError" in str(error):
                raise SentinelRefused from None
            raise MasterNotFoundError("no sentinel that answers knows a working master of that name") from None


class SentinelRefused(redis.RedisError):
    """The sentinels refuse their user name or password."""


def _options(url: str) -> dict[str, Any]:
    """Stricter than redis-py, to which a mistyped URL means database 0, localhost or a host cut from a password."""
    options: dict[str, Any] = parse_url(url)
    parts = urlsplit(url)
    if parts.scheme == "unix":
        whole = bool(parts.path)
    else:
        whole = bool(parts.hostname and re.fullmatch(r"/?[0-9]*", parts.path))
    if not whole or "@" in parts.query or "#" in url:
        raise ValueError
    return _DEFAULTS | options | _FIXED


def _check_options(pool: redis.ConnectionPool) -> None:
    """Raises `TypeError` for an unknown option, and opens nothing."""
    pool.connection_class(**pool.connection_kwargs)


def _sentinel_address(host: str) -> tuple[str, int]:
    if not (parts := urlsplit(f"//{host}")).hostname or parts.netloc != host:
        raise ValueError
    return parts.hostname, parts.port or _SENTINEL_PORT

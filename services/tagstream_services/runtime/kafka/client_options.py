"""The client settings that `--kafka-option` takes, by Kafka's own names."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from tagstream.errors import InvalidSetting

_HOUR_MS = 3_600_000
_MIB = 2**20

_NUMBERS = {  # the least and the most with which every client works
    "connections.max.idle.ms": (10_000, 24 * _HOUR_MS),
    "fetch.max.bytes": (1024, 64 * _MIB),
    "fetch.max.wait.ms": (1, 900),
    "fetch.min.bytes": (1, 64 * _MIB),
    "heartbeat.interval.ms": (100, 600_000),
    "linger.ms": (0, 1000),
    "max.partition.fetch.bytes": (1024, 64 * _MIB),
    "max.poll.interval.ms": (30_000, 24 * _HOUR_MS),
    "max.request.size": (1_000_000, 64 * _MIB),
    "metadata.max.age.ms": (1000, 24 * _HOUR_MS),
    "receive.buffer.bytes": (1024, 64 * _MIB),
    "reconnect.backoff.max.ms": (1, 60_000),
    "reconnect.backoff.ms": (1, 60_000),
    "request.timeout.ms": (1000, 110_000),
    "retry.backoff.ms": (1, 60_000),
    "send.buffer.bytes": (1024, 64 * _MIB),
}
_NAME = (r"[A-Za-z0-9._-]{1,200}", "1 to 200 letters, digits, '.', '_' or '-'")
_TEXTS = {
    "client.id": _NAME,
    "client.rack": _NAME,
    "compression.type": ("none|gzip|snappy|lz4|zstd", "one of none, gzip, snappy, lz4, zstd"),
}
_FIXED = re.compile(
    r"(request\.required\.)?acks|retries|enable\.(idempotence|auto\..*)|auto\.(commit|offset)\..*|isolation\.level"
    r"|max\.in\.flight.*|check\.crcs|allow\.auto\.create\.topics|transaction.*|partition.*|group\..*"
    r"|delivery\.timeout\.ms"
)
_FLAGS = {
    "bootstrap.": "--kafka",
    "sasl.": "the --sasl-* and --oauth-* options",
    "security.": "--security-protocol",
    "session.": "--session-timeout",
    "ssl.": "the --ssl-* options",
}


def pairs(given: str | tuple[str, ...] | None, what: str) -> Iterator[tuple[str, str]]:
    """Each string may list several, separated by commas.

    >>> dict(pairs("a=1, b=2", "an option"))
    {'a': '1', 'b': '2'}
    """
    text = given if isinstance(given, str) else ",".join(given or ())
    for item in filter(str.strip, text.split(",")):
        if not (pair := re.fullmatch(r"\s*([\w.-]{1,100})\s*=\s*([ -~]*?)\s*", item, re.ASCII)):
            raise InvalidSetting(f"{what} must be given as NAME=VALUE")
        yield pair[1], pair[2]


def client_options(given: str | tuple[str, ...] | None) -> dict[str, Any]:
    """Spelled as the Python clients do. An error never quotes a value, which could be a password.

    >>> client_options("request.timeout.ms=60000,compression.type=none")
    {'request_timeout_ms': 60000, 'compression_type': None}
    """
    return {name.replace(".", "_"): _value(name, value) for name, value in pairs(given, "each Kafka option")}


def _value(name: str, value: str) -> int | str | None:
    if name in _NUMBERS:
        least, most = _NUMBERS[name]
        if not re.fullmatch("[0-9]{1,10}", value) or not least <= int(value) <= most:
            raise InvalidSetting(f"the Kafka option {name} must be a whole number from {least} to {most}")
        return int(value)
    if name in _TEXTS:
        pattern, wanted = _TEXTS[name]
        if not re.fullmatch(pattern, value):
            raise InvalidSetting(f"the Kafka option {name} must be {wanted}")
        return None if (name, value) == ("compression.type", "none") else value
    if _FIXED.fullmatch(name):
        raise InvalidSetting(f"the Kafka option {name} cannot be changed: posts could be lost or reordered")
    for prefix, flag in _FLAGS.items():
        if name.startswith(prefix):
            raise InvalidSetting(f"use {flag} in place of the Kafka option {name}")
    known = sorted(_NUMBERS | _TEXTS)
    close = get_close_matches(name, known, 1, cutoff=0.85)
    hint = f"did you mean {close[0]}?" if close else f"it must be one of {', '.join(known)}"
    raise InvalidSetting(f"unknown Kafka option {name}: {hint}")

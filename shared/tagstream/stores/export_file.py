"""The file that `tagstream export` writes: gzipped JSON Lines, with a header, a ledger's entries and their number."""

import gzip
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import IO, Any

import orjson

from tagstream.decision.policy import Policy
from tagstream.errors import InvalidInput
from tagstream.ledger import has_terms
from tagstream.messages_pb2 import ORIGIN_LIVE, ORIGIN_REPLAY, Arrival, Entry, Tags, TextSettings
from tagstream.tag_fields import TAG_FIELDS

FORMAT_VERSION = 2
_LONGEST_LINE = 2**26  # bytes; room for the largest policy
_OPTIONAL = "text", "body_terms", "category", "language", "text_hash", "settings_hash", "url", "author", "erased"
_ORIGINS = {"live": ORIGIN_LIVE, "replay": ORIGIN_REPLAY}
_ORIGIN_NAMES = {origin: name for name, origin in _ORIGINS.items()}


@dataclass(frozen=True)
class Header:
    site: str
    time_ms: int
    settings: TextSettings
    policy: Policy
    weights: bytes | None
    feature_list: str | None  # the id of the features that the weights were trained on
    reviews: Mapping[str, Any] = field(default_factory=dict)  # a curator's verdicts, by post id


def write_export(file: IO[bytes], header: Header, pages: Iterable[list[Entry]]) -> None:
    line = partial(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE)
    first = {
        "tagstream_export": FORMAT_VERSION,
        "site": header.site,
        "time_ms": header.time_ms,
        "settings": {setting.name: value for setting, value in header.settings.ListFields()},
        "policy": asdict(header.policy),
        "weights": header.weights and b64encode(header.weights).decode(),
        "feature_list": header.feature_list,
        "reviews": header.reviews,
    }
    with gzip.GzipFile("", "wb", 6, file) as out:
        out.write(line(first))
        count = 0
        for entries in pages:
            out.write(b"".join([line(_to_json(entry)) for entry in entries]))
            count += len(entries)
        out.write(line({"entries": count}))


def read_export(file: IO[bytes], name: str) -> tuple[Header, Iterator[Entry]]:
    """A fault raises `InvalidInput`. The file is known to be whole only once its entries have run out."""
    lines = iter(partial(gzip.GzipFile("", "rb", fileobj=file).readline, _LONGEST_LINE), b"")
    with _refusing(f"{name} is not a Tagstream export, or its start is damaged"):
        first = orjson.loads(next(lines, b""))
        if (version := first["tagstream_export"]) > FORMAT_VERSION:
            raise InvalidInput(
                f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade Tagstream"
            )
        settings, policy = TextSettings(**first["settings"]), Policy(**first["policy"])
        weights = first["weights"] and b64decode(first["weights"])
        features, reviews = first.get("feature_list"), dict(first.get("reviews", {}))
        header = Header(first["site"], int(first["time_ms"]), settings, policy, weights, features, reviews)
        return header, _entries(lines, name)


def _entries(lines: Iterator[bytes], name: str) -> Iterator[Entry]:
    with _refusing(f"{name} is damaged"):
        for count, line in enumerate(lines):
            if "entries" not in (row := orjson.loads(line)):
                yield _from_json(row)
            elif row["entries"] != count or next(lines, None):  # reading to the end has gzip check its checksum
                raise InvalidInput(f"{name} is damaged: it does not hold the {row['entries']} entries that it counts")
            else:
                return
    raise InvalidInput(f"{name} is cut short: its last line is missing")


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise InvalidInput(f"{message}: it is cut short") from None
    except (gzip.BadGzipFile, zlib.error, ValueError, TypeError, LookupError):
        raise InvalidInput(message) from None


def _to_json(entry: Entry) -> dict[str, Any]:
    row: dict[str, Any] = {"id": entry.id}
    if entry.HasField("version"):
        row["version"] = entry.version
    if entry.HasField("arrival"):
        row["arrival"] = entry.arrival.time_ms, entry.arrival.offset
    if has_terms(entry):
        row["terms"] = entry.terms
    row |= {name: getattr(entry, name).names[:] for name in TAG_FIELDS if entry.HasField(name)}
    row |= {name: value for name in _OPTIONAL if (value := getattr(entry, name))}
    if entry.vector:
        row["vector"] = b64encode(entry.vector).decode()
    if entry.origin in _ORIGIN_NAMES:
        row["origin"] = _ORIGIN_NAMES[entry.origin]
    return row


def _from_json(row: dict[str, Any]) -> Entry:
    fields: dict[str, Any] = {name: row.get(name) for name in _OPTIONAL}
    fields.update((name, Tags(names=row[name])) for name in TAG_FIELDS if name in row)
    return Entry(
        id=row["id"],
        version=row.get("version"),
        arrival=Arrival(time_ms=row["arrival"][0], offset=row["arrival"][1]) if "arrival" in row else None,
        terms=row.get("terms"),
        origin=_ORIGINS[row["origin"]] if "origin" in row else None,
        vector=b64decode(row.get("vector", ""), validate=True),
        **fields,
    )

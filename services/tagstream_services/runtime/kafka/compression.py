"""Decompressing batches in bounded memory. A broker limits only their compressed size, and 1 MB can hold 30 GB."""

import gzip
import io
from collections.abc import Iterable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import cramjam
import lz4.frame
import zstandard

MAX_BATCH_BYTES = 64 * 2**20
MAX_FETCH_BYTES = 8 * 2**20  # of one partition's records

_XERIAL_MAGIC = b"\x82SNAPPY\x00"
_XERIAL_HEADER_BYTES = 16


def limit_decoders(*modules: ModuleType) -> None:
    """Replace the decoders that these modules of a client have imported, for the whole process.

    Neither client has a setting for a limit. Ours raise `ValueError` for a batch of more than MAX_BATCH_BYTES.
    """
    for module in modules:
        vars(module).update(
            gzip_decode=lambda data: _read(gzip.open(io.BytesIO(data))),  # noqa: SIM115
            lz4_decode=lambda data: _read(lz4.frame.open(io.BytesIO(data))),
            zstd_decode=lambda data: _read(zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)),
            snappy_decode=_decode_snappy,
        )


def within_fetch_limit(records: Iterable[Any]) -> Iterator[Any]:
    """End with the record that passes MAX_FETCH_BYTES, and take no other from `records`."""
    size = 0
    for record in records:
        yield record
        size += record.serialized_key_size + record.serialized_value_size
        if record.headers:
            size += sum(len(name) + len(value or b"") + 100 for name, value in record.headers)  # 100 for the objects
        if size > MAX_FETCH_BYTES:
            return


def _read(stream: Any) -> bytes:
    plain = io.BytesIO()
    with stream:
        for chunk in iter(partial(stream.read, 2**16), b""):
            _check_size(plain.tell() + len(chunk))
            plain.write(chunk)
    return plain.getvalue()


def _decode_snappy(data: bytes) -> bytes:
    plain = io.BytesIO()
    for block in _snappy_blocks(memoryview(data)):
        _check_size(plain.tell() + cramjam.snappy.decompress_raw_len(block))
        plain.write(cramjam.snappy.decompress_raw(block))
    return plain.getvalue()


def _snappy_blocks(data: memoryview) -> Iterator[memoryview]:
    """librdkafka writes one block, and Java frames several. Some clients get the frame's version wrong."""
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield data
        return
    rest = data[_XERIAL_HEADER_BYTES:]
    while rest:
        end = 4 + int.from_bytes(rest[:4])
        yield rest[4:end]
        rest = rest[end:]


def _check_size(size: int) -> None:
    if size > MAX_BATCH_BYTES:
        raise ValueError(f"it holds more than {MAX_BATCH_BYTES // 2**20} MiB uncompressed")

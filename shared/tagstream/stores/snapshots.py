"""Snapshots: files that hold a model as of a position in its ledger. They only save time, and may be deleted.

A file is a line of JSON, a pickle, the arrays that the pickle refers to, and a CRC-32 of all that. The zeros at an
array's end are left out: they are room to grow, which takes no memory until it is used.
"""

import fcntl
import io
import logging
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote
from zlib import crc32

import numpy as np
import orjson

from tagstream.errors import InvalidInput
from tagstream.ledger import ModelId
from tagstream.stores.base import Cursor, Store

SUFFIX, PARTIAL = ".snapshot", ".partial"
_LONGEST_HEADER, _CHECKSUM_BYTES, _BLOCK = 1 << 16, 4, 1 << 16
_NUMPY_NAMES = {"dtype", "ndarray", "scalar", "_frombuffer", "_reconstruct"}
_DAMAGE = (ValueError, TypeError, KeyError, MemoryError, InvalidInput, pickle.UnpicklingError)

logger = logging.getLogger(__name__)


class _Header(NamedTuple):
    model: ModelId
    key: str
    cursor: Cursor
    sizes: list[int]  # of the pickle and of each array
    stored: list[int]  # how much of each is in the file

    def to_bytes(self) -> bytes:
        return orjson.dumps([str(self.model), self.key, astuple(self.cursor), self.sizes, self.stored]) + b"\n"

    @classmethod
    def read(cls, file: BinaryIO) -> "_Header":
        model, key, (lineage, *numbers), *sizes = orjson.loads(file.readline(_LONGEST_HEADER))
        return cls(ModelId.parse(str(model)), key, Cursor(str(lineage), *map(int, numbers)), *sizes)


class Snapshots:
    """Those of one store's models. `settings` is whatever else than the ledger a model's counts depend on.

    Trouble with the files is logged and never raised.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.snapshot_folder

    def path(self, model: ModelId) -> Path:
        return self._folder / (quote(str(model), safe="") + SUFFIX)

    def position(self, model: ModelId, settings: object) -> Cursor | None:
        """That of the model's snapshot, if its header says that it can be used."""
        with suppress(OSError, *_DAMAGE), self.path(model).open("rb") as file:
            header = _Header.read(file)
            return header.cursor if self._is_usable(header, _key(model, settings)) else None
        return None

    def read(self, model: ModelId, settings: object) -> tuple[Any, Cursor] | None:
        """None unless there is an undamaged one, from this release, from which the ledger can be followed."""
        # Also without a file, so that the code's digest is made at the start and not after an upgrade on the disk.
        path, key = self.path(model), _key(model, settings)
        try:
            with path.open("rb") as file:
                if self._is_usable(header := _Header.read(file), key):
                    return _read_content(file, header), header.cursor
            logger.info("Passing over the snapshot %s: it is out of date.", path)
            self._remove_if_stale(path)  # it may hold what was erased on another machine
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            logger.warning("Passing over the snapshot %s: %s.", path, error.strerror)
        except _DAMAGE:
            logger.warning("Passing over the snapshot %s: it is damaged.", path)
            _remove(path)
        return None

    def write(self, model: ModelId, settings: object, content: object, cursor: Cursor) -> bool:
        """Replace the model's snapshot in one step. False if it cannot, or another process is writing that one."""
        arrays: list[pickle.PickleBuffer] = []
        parts = [memoryview(pickle.dumps(content, 5, buffer_callback=arrays.append)), *(one.raw() for one in arrays)]
        sizes, parts = list(map(len, parts)), list(map(_without_spare_room, parts))
        header = _Header(model, _key(model, settings), cursor, sizes, list(map(len, parts)))
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with _only_writer(partial := self.path(model).with_suffix(PARTIAL)) as file:
                checksum = 0
                for part in memoryview(header.to_bytes()), *parts:
                    file.write(part)
                    checksum = crc32(part, checksum)
                file.write(checksum.to_bytes(_CHECKSUM_BYTES))
                file.flush()
                partial.replace(self.path(model))
        except BlockingIOError:
            return False
        except OSError as error:
            logger.warning("No snapshot can be kept in %s, so starts are slow: %s.", self._folder, error.strerror)
            return False
        self._remove_if_stale(self.path(model))  # an erasure may have come meanwhile
        return True

    def remove(self, model: ModelId) -> None:
        _remove(self.path(model))

    def remove_stale(self) -> None:
        """Remove those of dropped models, those from before an erasure, and what a killed writer has left."""
        for path in self._folder.glob("*" + PARTIAL):
            with suppress(OSError), _only_writer(path):
                path.unlink()
        for path in self._folder.glob("*" + SUFFIX):
            self._remove_if_stale(path)

    def _remove_if_stale(self, path: Path) -> None:
        with suppress(OSError):
            with suppress(*_DAMAGE), path.open("rb") as file:
                header = _Header.read(file)
                if self._is_usable(header, header.key):
                    return
            path.unlink()

    def _is_usable(self, header: _Header, key: str) -> bool:
        if header.key != key:
            return False
        page = self._store.changes(header.model, header.cursor, 0)
        return not page.from_scratch and page.cursor.erasures == header.cursor.erasures


@contextmanager
def _only_writer(path: Path) -> Iterator[BinaryIO]:
    """The empty file, which an error removes. It raises `BlockingIOError` and never waits: a writer may be paused."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not (path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat())):
            raise BlockingIOError  # the last writer has just given this file its final name
        try:
            file.truncate()
            yield file
        except BaseException:
            _remove(path)
            raise


def _without_spare_room(part: memoryview) -> memoryview:
    values, end = np.frombuffer(part, np.uint8), len(part)
    while end > _BLOCK and not values[end - _BLOCK : end].any():
        end -= _BLOCK
    return part[:end]


def _read_content(file: BinaryIO, header: _Header) -> Any:
    """Into memory of its own: a mapped file that is damaged later would crash the process."""
    checksum = crc32(header.to_bytes())
    if file.tell() + sum(header.stored) + _CHECKSUM_BYTES != os.fstat(file.fileno()).st_size:
        raise ValueError("wrong size")
    parts = [np.zeros(size, np.uint8) for size in header.sizes]
    for part, stored in zip(parts, header.stored, strict=True):
        file.readinto(content := part.data[:stored])  # type: ignore[attr-defined]
        checksum = crc32(content, checksum)
    if file.read() != checksum.to_bytes(_CHECKSUM_BYTES):
        raise ValueError("wrong checksum")
    return _ModelUnpickler(io.BytesIO(parts[0].data), buffers=parts[1:]).load()


class _ModelUnpickler(pickle.Unpickler):
    """Makes arrays and the model's own objects, and calls nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _NUMPY_NAMES:
            return super().find_class(module, name)
        if module.startswith("tagstream.model."):
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a model")


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _key(model: ModelId, settings: object) -> str:
    described = orjson.dumps([str(model), settings, np.__version__, _code_digest()], option=orjson.OPT_SORT_KEYS)
    return blake2b(described, digest_size=16).hexdigest()


@cache
def _code_digest() -> str:
    """Of the code that makes a model's arrays, so that their layout is no stored format and needs no migration."""
    library, digest = Path(__file__).parent.parent, blake2b()
    for pattern in "*.py", "model/**/*.py", "text/**/*.py", "text/**/*.toml", "text/**/*.tsv":
        for path in sorted(library.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()

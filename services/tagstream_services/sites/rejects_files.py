"""Where a site's replays have left rejects files, so that an erasure finds them."""

import os
import socket
from collections.abc import Callable, Iterable
from hashlib import blake2b
from pathlib import Path

from tagstream.readers.rejects import remove_rows
from tagstream.stores.base import Store

REJECTS_FILES = "rejects files"  # a table: by a digest, the machine's name and the path, with a null byte between


def remember_rejects_file(store: Store, site: str, path: Path) -> None:
    """For a new file. An earlier one of that name may have been another site's, which now forgets it."""
    place = os.fsencode(f"{socket.gethostname()}\0{path.resolve()}")
    key = blake2b(place, digest_size=16).hexdigest()
    store.write(records={(one, REJECTS_FILES): {key: place if one == site else None} for one in {site, *store.sites()}})


def erase_from_rejects_files(
    store: Store, site: str, is_unwanted: Callable[[str], bool], others: Iterable[Path] = ()
) -> list[str]:
    """Returns what is left to the operator: the files that this process cannot reach."""
    here, left = socket.gethostname(), []
    places = [os.fsdecode(place).split("\0") for page in store.pages(site, REJECTS_FILES) for place in page.values()]
    for host, path in [*places, *([here, str(path)] for path in others)]:
        try:
            if Path(path).is_file():
                remove_rows(Path(path), is_unwanted)
            elif host != here:
                left.append(f"The rejects file {path!r} is on {host}: run the erasure there too, or delete the file.")
        except OSError as error:
            left.append(f"The rejects file {path!r} could not be changed ({error.strerror}): delete it.")
    return left

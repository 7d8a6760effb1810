"""Which courier delivers to a site. With two at once, a retry could overtake a newer result."""

import secrets
import time

from tagstream.stores.base import Store
from tagstream_services.publisher.webhooks import TABLE

_KEY = "lease"


class Lease:
    """It outlasts every request that was started under it, so a dead holder is replaced only once those are over.

    Couriers' clocks must agree to within a fifth of the timeout.
    """

    def __init__(self, store: Store, site: str, timeout: float) -> None:
        self._store, self._site, self._timeout = store, site, timeout
        self._holder = secrets.token_hex(8)
        self._written: bytes | None = None
        self._until = 0.0

    def covers_a_request(self) -> bool:
        return time.time() + 1.2 * self._timeout < self._until

    def hold(self) -> bool:
        """Take or renew the lease, unless another courier has it."""
        (stored,) = self._store.get(self._site, TABLE, [_KEY])
        holder, until = (stored or b"nobody 0").decode().split()
        now = time.time()
        if holder == self._holder and now + 1.4 * self._timeout < float(until):
            self._written, self._until = stored, float(until)
            return True
        if holder != self._holder:
            self._written, self._until = None, 0
            if now < float(until):
                return False
        renewed = now + 1.5 * self._timeout
        written = f"{self._holder} {renewed}".encode()
        if self._store.swap_records(self._site, TABLE, {_KEY: (stored, written)}):
            self._written, self._until = None, 0
            return False
        self._written, self._until = written, renewed
        return True

    def release(self) -> None:
        """Only with no request under way."""
        self._until = 0
        if self._written:
            self._store.swap_records(self._site, TABLE, {_KEY: (self._written, None)})
            self._written = None

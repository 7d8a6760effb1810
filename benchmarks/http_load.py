"""A load generator for the gateway. It costs a fraction of what the server does, so the server sets the pace."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import httptools
import uvloop

from deploy.local.process import HOST


@dataclass
class Load:
    latencies: list[float] = field(default_factory=list)
    answered: int = 0
    seconds: float = 0.0


def request(method: str, path: str, headers: Mapping[str, str], body: bytes = b"") -> bytes:
    lines = [f"{method} {path} HTTP/1.1", f"Host: {HOST}", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, *(f"{name}: {value}" for name, value in headers.items()), "", ""]).encode() + body


class _Connection(asyncio.Protocol):
    """Sends each request once the one before is answered."""

    def __init__(self, requests: Iterator[bytes], until: float, load: Load) -> None:
        self._requests, self._until, self._load = requests, until, load
        self._parser = httptools.HttpResponseParser(self)
        self._accepted = False
        self.done = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport
        self._send()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        now = time.perf_counter()
        self._load.answered += 1
        if self._accepted:  # the first request also waits for its connection to be accepted
            self._load.latencies.append(now - self._sent_at)
        self._accepted = True
        if (status := self._parser.get_status_code()) != 200:
            self.done.set_exception(RuntimeError(f"the server answered {status}"))
        elif now < self._until:
            return self._send()
        else:
            self.done.set_result(None)
        return self._transport.close()

    def connection_lost(self, error: Exception | None) -> None:
        if not self.done.done():
            self.done.set_exception(error or ConnectionError("the server hung up"))

    def _send(self) -> None:
        self._sent_at = time.perf_counter()
        self._transport.write(next(self._requests))


def drive(port: int, requests: Iterator[bytes], connections: int, seconds: float, load: Load) -> None:
    """Add to `load`. Any answer but 200 raises."""

    async def connect(until: float) -> None:
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_connection(lambda: _Connection(requests, until, load), HOST, port)
        await connection.done

    async def run() -> None:
        started = time.perf_counter()
        await asyncio.gather(*(connect(started + seconds) for _ in range(connections)))
        load.seconds += time.perf_counter() - started

    uvloop.run(run())

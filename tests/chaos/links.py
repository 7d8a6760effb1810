"""A network link that can be cut: a proxy on loopback, in front of one server."""

import asyncio
import threading
from contextlib import suppress

from deploy.local import free_port
from deploy.local.process import HOST


class Link:
    """A cut closes nothing: peers hear silence and must time out, and what they sent arrives once it is healed."""

    def __init__(self, server_port):
        self.port, self._server_port = free_port(), server_port
        self._loop, self._whole, self._spared = asyncio.new_event_loop(), asyncio.Event(), ()
        self.held = 0  # bytes that the latest cut has kept waiting

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._listener = self._await(asyncio.start_server(self._connect, HOST, self.port))
        self.heal()
        return self

    def __exit__(self, *_):
        async def close():
            self._listener.close()
            for task in (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self._await(close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def cut(self, spared=()):
        """`spared` are open connections that go on, by the ports that the server sees them come from."""
        self._spared, self.held = spared, 0
        self._loop.call_soon_threadsafe(self._whole.clear)

    def heal(self):
        self._loop.call_soon_threadsafe(self._whole.set)

    def _await(self, call):
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()

    async def _connect(self, from_client, to_client):
        with suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection(HOST, self._server_port)
            port = to_server.get_extra_info("sockname")[1]
            await asyncio.gather(self._copy(from_client, to_server, port), self._copy(from_server, to_client, port))
        to_client.close()

    async def _copy(self, reader, writer, port):
        try:
            while data := await reader.read(2**16):
                if not (self._whole.is_set() or port in self._spared):
                    self.held += len(data)
                    await self._whole.wait()
                writer.write(data)
                await writer.drain()
        finally:
            writer.close()

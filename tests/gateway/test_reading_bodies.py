"""Bodies that come in pieces, late or never, through the server's own HTTP protocol."""

import asyncio
from unittest.mock import Mock

import pytest
import uvicorn
from fastapi import Request, Response
from uvicorn.server import ServerState

from tagstream_services.gateway import protocol

LIMIT = 6
SIZED, CHUNKED = (
    b"POST / HTTP/1.1\r\n%b\r\n\r\n" % line for line in (b"Content-Length: 6", b"Transfer-Encoding: chunked")
)
HANG_UP = None


def read(pieces, requests=1):
    """Each request's body, or the status of its refusal. The pieces arrive in separate turns of the event loop."""

    async def run():
        outcomes = asyncio.Queue()

        async def app(scope, receive, send):
            try:
                outcomes.put_nowait(await protocol.read_body(Request(scope, receive), LIMIT))
            except protocol.Problem as problem:
                outcomes.put_nowait(problem.status)
            await Response()(scope, receive, send)

        connection = protocol.HttpProtocol(uvicorn.Config(app, ws="none", log_config=None), ServerState(), {})
        connection.connection_made(Mock(is_closing=lambda: False, get_extra_info=lambda *_: None))
        for piece in pieces:
            connection.connection_lost(None) if piece is HANG_UP else connection.data_received(piece)
            await asyncio.sleep(0)
        return [await asyncio.wait_for(outcomes.get(), 30) for _ in range(requests)]

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("pieces", "outcome"),
    [
        ([SIZED + b"abcdef"], b"abcdef"),
        ([SIZED, b"abc", b"def"], b"abcdef"),
        ([SIZED + b"\xef", b"\xbb\xbfabc"], b"abc"),
        ([CHUNKED + b"3\r\nabc\r\n", b"3\r\ndef\r\n", b"0\r\n\r\n"], b"abcdef"),
        ([CHUNKED + b"7\r\nabcdefg\r\n0\r\n\r\n"], 413),
        ([CHUNKED + b"4\r\nabcd\r\n", b"3\r\nefg\r\n"], 413),
        ([SIZED.replace(b"6", b"7")], 413),
        ([SIZED + b"abc", HANG_UP], 408),
    ],
)
def test_a_body_is_read_whole_or_refused(pieces, outcome):
    assert read(pieces) == [outcome]


def test_an_unfinished_body_times_out_even_behind_a_whole_one(monkeypatch):
    monkeypatch.setattr(protocol, "BODY_SECONDS", 0)
    assert read([SIZED + b"abcdef" + SIZED + b"abc"], requests=2) == [b"abcdef", 408]


def test_a_body_that_has_arrived_needs_no_timer(monkeypatch):
    monkeypatch.setattr(protocol, "asyncio", timers := Mock(wraps=asyncio))
    assert read([SIZED + b"abcdef"]) == read([SIZED, b"abcdef"]) == [b"abcdef"]
    assert timers.timeout.call_count == 1

"""A site's webhook, for any test. It checks each signature with the Standard Webhooks library."""

import base64
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"a signing key that only tests use").decode()


class Call(NamedTuple):
    id: str
    type: str
    data: dict
    connection: int
    headers: dict
    content: bytes


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        site, content = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        body = Webhook(site.secret).verify(content, dict(self.headers))
        call = Call(
            self.headers["webhook-id"], body["type"], body["data"], self.client_address[1], dict(self.headers), content
        )
        site.calls.append(call)
        if 200 <= (status := site.answer(call)) < 300:
            site.taken.append(call)
        self.send_response(status)
        for name, value in site.headers.items():
            self.send_header(name, value)
        if not site.endless:
            self.send_header("Content-Length", "0")
        self.end_headers()
        while site.endless:
            self.wfile.write(bytes(8192))

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Has its port from the start, and refuses connections until `listen`. `answer` gives each call's status."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.url, self.secret = f"http://127.0.0.1:{self.server_port}/hook", SECRET
        self.calls, self.taken, self.connections = [], [], 0
        self.answer, self.headers, self.endless = lambda call: 200, {}, False
        self._listening = False

    def listen(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        self._listening = True
        return self

    def __exit__(self, *_):
        if self._listening:
            self.shutdown()
        self.server_close()

    def posts(self):
        return {call.data["id"] for call in self.taken[:]}

    def versions(self, post):
        return [call.data["version"] for call in self.taken[:] if call.data["id"] == post]

"""An OAuth token endpoint on loopback, for the client credentials grant."""

import json
import ssl
import threading
import time
from base64 import b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

from deploy.local.process import HOST


def make_token(scope, lifetime):
    """An unsigned JWT."""
    parts = {"alg": "none"}, {"sub": "site", "scope": scope, "iat": time.time() - 1, "exp": time.time() + lifetime}
    return "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


class TokenEndpoint(ThreadingHTTPServer):
    """`answer`, a status and a body, replaces its own. `tokens` are those that it has issued."""

    def __init__(self, client, secret, lifetime, certificate=None):
        super().__init__((HOST, 0), _Handler)
        self.credentials, self.lifetime = [client, secret], lifetime
        self.answer, self.tokens, self.requests = None, [], 0
        self.url = f"http{'s' * bool(certificate)}://{HOST}:{self.server_port}/token"
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def grant(self, authorization, form):
        given = [unquote_plus(part) for part in b64decode(authorization.removeprefix("Basic ")).decode().split(":")]
        if given != self.credentials or form["grant_type"] != "client_credentials":
            return 401, json.dumps({"error": "invalid_client", "error_description": f"not {given}"}).encode()
        self.tokens.append(token := make_token(form.get("scope", ""), self.lifetime))
        return 200, json.dumps({"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime}).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests += 1
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        status, body = self.server.answer or self.server.grant(self.headers["Authorization"], form)
        self.send_response(status)
        self.send_header("Location", self.server.url)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

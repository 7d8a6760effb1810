"""Using Tagstream as its users do: commands, a webhook, and a scrape of the metrics."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from tagstream.errors import TagstreamError
from tagstream_services.cli import tagstream
from tests.release.compare import growing

SECRET = "whsec_" + base64.b64encode(b"a signing key that only tests use").decode()
QUESTION = {"id": "q", "question": "When was Mozart born?", "passages": ["Mozart was born in Salzburg in 1756."]}

_PATIENCE_SECONDS = 60
_NAMING_LABELS = {"service", "outcome", "shown"}  # their values are names that queries spell out


def invoke(*arguments, input=None):
    result = CliRunner().invoke(tagstream, list(map(str, arguments)), input=input)
    if not isinstance(result.exception, TagstreamError | SystemExit | None):
        raise result.exception
    return result


def run(*arguments, input=None):
    """The output of a command that must succeed."""
    result = invoke(*arguments, input=input)
    assert result.exit_code == 0, f"tagstream {' '.join(map(str, arguments))}: {result.exception} {result.stderr}"
    return result.stdout


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def parsed(output):
    return [json.loads(line) for line in output.splitlines()]


def wait_for(what, missing):
    """Until `missing()` is empty or zero."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while left := missing():
        assert time.monotonic() < deadline, f"gave up waiting for {what}: {left}"
        time.sleep(0.05)


def scrape(port):
    """Tagstream's own metric families that have a sample."""
    text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).raise_for_status().text
    families = text_string_to_metric_families(text)
    return [f for f in families if f.name.startswith("tagstream_") and f.samples and not f.name.endswith("_created")]


def metrics(ports, late):
    """The type and labels of each series of these processes. Those named in `late` are set in the background."""
    found = {}

    def look():
        for family in (family for port in ports for family in scrape(port)):
            for sample in family.samples:
                series = found.setdefault(sample.name, {"type": family.type, "labels": sorted(sample.labels)})
                for label in sorted(_NAMING_LABELS & sample.labels.keys()):
                    series[label] = growing([*series.get(label, ()), sample.labels[label]])
        return late - found.keys()

    wait_for("the metrics", look)
    return dict(sorted(found.items()))


class Call(NamedTuple):
    headers: dict
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)

    @property
    def subject(self):
        return f"{self.body['type']} {self.body['data']['id']}"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(headers, self.rfile.read(int(headers["content-length"])))
        self.server.calls.append(call)
        self.send_response(self.server.statuses.get(call.body["data"]["id"], 200))
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """A site's webhook. It answers 200, unless `statuses` names the post."""

    request_queue_size = 64

    def __init__(self, statuses=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.calls, self.statuses = f"http://127.0.0.1:{self.server_port}/hook", [], statuses or {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def wait_for(self, *subjects):
        wait_for("deliveries", lambda: set(subjects) - {call.subject for call in self.calls[:]})

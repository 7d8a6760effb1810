"""`tagstream serve` as a process, for any test: `from tests.gateway.served import Served`."""

import uuid
from contextlib import closing

import httpx
from click.testing import CliRunner

from deploy.local import free_port
from deploy.local.process import HOST, Server
from deploy.local.services import TAGSTREAM
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.cli import tagstream
from tagstream_services.sites.keys import create_key

TOPICS = {"baking": "why is my sourdough loaf dense", "coffee": "grind for espresso", "knives": "sharpen a blade"}


class Served(Server):
    """`place` is the options that say where the state is; by default, a folder of its own."""

    def __init__(self, folder, *options, place=None, command=("serve",)):
        super().__init__("gateway", folder, [port := free_port()])
        self.url, self.state = f"http://{HOST}:{port}", self.folder / "state"
        self.place = place or ["--state", str(self.state)]
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)
        self._command = [TAGSTREAM, *command, "--port", str(port), *self.place, *options]

    def _prepare(self):
        return self._command

    def _is_ready(self):
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def run(self, *arguments):
        """The output of a command on the same state. It runs in the test's process, and its errors are raised."""
        result = CliRunner().invoke(tagstream, [*map(str, arguments), *self.place], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def store(self):
        return closing(SqliteStore(self.state))

    def make_key(self, site, *origins):
        with self.store() as store:
            return create_key(store, site, "publishable" if origins else "secret", origins)

    def site(self, name=None, key=None):
        return SiteClient(self.http, name or f"site-{uuid.uuid4().hex[:8]}", key)


class SiteClient:
    def __init__(self, http, name, key):
        self._http, self.name, self.key = http, name, key

    def __call__(self, method, path, headers=(), **request):
        headers = ({"Authorization": f"Bearer {self.key}"} if self.key else {}) | dict(headers)
        return self._http.request(method, f"/v1/sites/{self.name}{path}", headers=headers, **request)

    def put(self, post_id, text, tags=None, **fields):
        response = self("PUT", f"/posts/{post_id}", json={"text": text, "tags": tags, **fields})
        assert response.status_code == 202, response.text

    def teach(self):
        for tag, text in TOPICS.items():
            self.put(tag, text, [tag])
        return self

    def suggested(self, text, **fields):
        answer = self("POST", "/suggest", json={"text": text, **fields}).raise_for_status().json()
        return [suggestion["tag"] for suggestion in answer["suggestions"]]


def refusal(response):
    """The status of a problem document, and the field that it blames."""
    assert response.headers.get("content-type") == "application/problem+json", response.status_code
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json().get("field")

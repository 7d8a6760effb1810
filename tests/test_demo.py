"""`make demo`, in a folder that stands in for the checkout."""

import json
from pathlib import Path

import httpx
from click.testing import CliRunner

from deploy.local.__main__ import commands
from deploy.local.process import HOST, Server, free_port
from tagstream_services.api import Site

ROOT = Path(__file__).parents[1]


class Demo(Server):
    def __init__(self, folder, file):
        super().__init__("demo", folder, [port := free_port()])
        self.url, self._command = (
            f"http://{HOST}:{port}",
            ["make", "-o", "install", "demo", f"FILE={file}", f"PORT={port}"],
        )
        for name in ("Makefile", ".venv", "deploy", "shared"):
            (folder / name).symlink_to(ROOT / name)

    def _prepare(self):
        return self._command

    def _is_ready(self):
        return "Tagstream is at" in self._output()

    def __exit__(self, *_):
        self.stop()  # make passes SIGTERM on to the server


def state_of(file):
    return CliRunner().invoke(commands, ["demo-state", str(file)]).output.strip()


def test_each_file_has_a_state_of_its_own():
    states = [
        state_of(ROOT / file) for file in ("examples/sample.jsonl", "a/posts.csv", "b/posts.csv", "b/../a/posts.csv")
    ]
    assert states[0] == ".local/demo"
    assert states[0] != states[1] == states[3] != states[2]


def test_the_demo_keeps_what_was_taught_and_says_how_to_start_afresh(tmp_path):
    (file := tmp_path / "my posts.jsonl").write_text(json.dumps({"id": "1", "text": "Dense loaf", "tags": ["bread"]}))
    with Site(state=tmp_path / state_of(file)) as site:
        site.learn([{"id": "taught", "text": "Salty kimchi", "tags": ["fermentation"]}])
    with Demo(tmp_path, file) as demo:
        assert httpx.get(f"{demo.url}/v1/sites/default", trust_env=False).json()["posts"] == 2
        assert f"rm -r {state_of(file)}\n" in demo.log.read_text()

"""The contract of `replay`, `suggest` and `status`, through the installed command."""

import json
import os
import subprocess
import sys

import pytest

from deploy.local.services import TAGSTREAM
from tagstream_services.api import Site
from tagstream_services.cli import main


def run(*words, given=None, **variables):
    command = [TAGSTREAM, *map(str, words)]
    return subprocess.run(command, input=given, capture_output=True, encoding="utf-8", env=os.environ | variables)


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    assert "precision at 1" in run("replay", "examples/sample.jsonl", "--state", folder).stdout
    return folder


def test_suggest_for_a_person(state):
    lines = run("suggest", "Why is my sourdough bread so dense?", "--state", state).stdout.splitlines()
    assert len(lines) == 5
    assert any(line.startswith("* sourdough") and "because of sourdough" in line for line in lines)


def test_suggest_for_a_file_keeps_its_order_and_learns_nothing(state):
    before = run("status", "--json", TAGSTREAM_STATE=str(state)).stdout
    given = (
        '{"id": 9, "text": "sourdough", "tags": ["x"]}\n{"id": "a", "text": ""}\nbroken\n{"id": 3, "text": "eggs"}\n'
    )
    done = run("suggest", "--input", "-", "--limit", 2, "--state", state, given=given)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["id"], len(line["suggestions"])) for line in lines] == [("9", 2), ("a", 0), (None, 0), ("3", 2)]
    assert set(lines[0]["suggestions"][0]) == {"tag", "confidence", "selected"}
    assert lines[2]["error"].startswith("line 3")
    assert done.returncode == 1
    assert {"posts", "tags", "fingerprint"} <= set(json.loads(before))
    assert run("status", "--json", "--state", state).stdout == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["replay", "missing.jsonl"], "missing.jsonl"),
        (["replay", "examples/sample.jsonl", "--language", "de"], "language en, not de"),
        (["suggest", "bread", "--site", "other"], "no site other"),
        (["suggest", "bread", "--site", "a/b"], "site 'a/b'"),
        (["status", "--kafka", "127.0.0.1:1"], "not both"),
        (["configure", "--miss-cost", "lots"], "miss cost"),
        (["tags", "block", "caf\udce9"], "not valid Unicode"),
        (["run", "scorer"], "--kafka and --redis"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(state, words, cause, monkeypatch, capsys):
    """In this process, which spares each case the imports. The next test shows what a process makes of the line."""
    monkeypatch.setattr("sys.argv", ["tagstream", *words, "--state", str(state)])
    with pytest.raises(SystemExit) as ended:
        main()
    assert (tuple(capsys.readouterr()), ended.value.code.count("\n")) == (("", ""), 0)
    assert cause in ended.value.code


def test_a_mistyped_state_is_not_created(tmp_path):
    done = run("suggest", "bread", "--state", tmp_path / "typo")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "no Tagstream state" in done.stderr
    assert not (tmp_path / "typo").exists()


def test_the_status_of_a_mistyped_site_says_so(state):
    done = run("status", "--json", "--site", "typo", "--state", state)
    assert (done.returncode, json.loads(done.stdout)["posts"]) == (0, 0)
    assert done.stderr == "Warning: there is no site typo yet, only default\n"


def test_a_tag_that_the_terminal_cannot_show_is_spelled_out(tmp_path):
    with Site(state=tmp_path) as site:
        site.learn([{"id": 1, "text": "sencha", "tags": ["茶"]}])
    assert "\\u8336" in run("suggest", "sencha", "--state", tmp_path, PYTHONIOENCODING="latin-1").stdout


def test_a_host_that_cannot_be_encoded_is_refused(tmp_path):
    done = run("serve", "--host", "caf\udce9", "--require-keys", "--state", tmp_path)
    assert done.stderr.splitlines()[-1].startswith("Error: cannot listen on caf")


def test_the_command_does_its_arithmetic_on_one_thread():
    program = "import tagstream_services.cli, numpy, psutil; print(psutil.Process().num_threads())"
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "1\n"

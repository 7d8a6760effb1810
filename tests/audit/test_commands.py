"""`tagstream audit` and `tagstream review`."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tagstream.errors import InvalidInput
from tagstream.stores.export_file import read_export
from tests.audit.planted import DOUBTFUL, MARKUP, MISSING, pairs, planted_lines
from tests.replay.commands import run


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    (folder / "posts.jsonl").write_text(planted_lines())
    run("replay", folder / "posts.jsonl", "--state", folder / "state")
    return folder / "state"


@pytest.fixture(autouse=True)
def state(replayed, tmp_path, monkeypatch):
    monkeypatch.setenv("TAGSTREAM_STATE", str(copy := shutil.copytree(replayed, tmp_path / "state")))
    return copy


def objects(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


def verdicts(*options):
    return {(one["id"], one["tag"]): one["state"] for one in objects("review", "list", *options)}


def table(*arguments):
    return list(csv.DictReader(io.StringIO(run(*arguments).stdout_bytes.decode("utf-8-sig"), newline="")))


def test_an_audit_lists_the_doubtful_and_then_the_missing_and_changes_nothing(state):
    def stored():
        with closing(sqlite3.connect(state / "tagstream.db")) as database:
            return list(database.iterdump())

    before, found = stored(), objects("audit")
    assert {tuple(one) for one in found} == {("id", "tag", "problem", "confidence")}
    assert (pairs(found[:2], "doubtful"), pairs(found, "missing")) == (DOUBTFUL, MISSING)
    order = [(one["problem"], one["confidence"] * (1 if one["problem"] == "doubtful" else -1)) for one in found]
    assert order == sorted(order)
    assert objects("audit", "--limit", 3) == found[:3]
    assert stored() == before


def test_the_table_and_the_csv_have_titles_and_links_that_stay_text():
    shown = run("audit").stdout
    assert "http://127.0.0.1:9/t/wrong" in shown
    assert "\\x1b[31m" in shown
    row = next(row for row in table("audit", "--csv") if row["id"] == "'007")
    assert row["title"].startswith("'" + MARKUP.replace("\x1b", "\\x1b"))


def test_a_dismissal_outlasts_renames_and_can_be_taken_back():
    run("review", "dismiss", "007", "printing", "doubtful")
    run("review", "dismiss", "lacking", "Printing", "missing")
    run("tags", "alias", "printing", "printers")
    run("tags", "alias", "printers", "paper")
    found = objects("audit")
    assert pairs(found, "doubtful") | pairs(found, "missing") == {("wrong", "network"), ("untagged", "network")}
    run("review", "undo", "lacking", "paper", "missing")
    assert ("lacking", "paper") in pairs(objects("audit"), "missing")


def test_the_accepted_changes_are_saved_until_the_post_is_mended():
    run("review", "accept", "wrong", "network", "doubtful")
    run("review", "accept", "lacking", "printing", "missing")
    run("review", "dismiss", "untagged", "network", "missing")
    changes = [(row["id"], row["action"], row["tag"]) for row in table("review", "save")]
    assert changes == [("lacking", "add", "printing"), ("wrong", "remove", "network")]
    run("replay", "-", input=json.dumps({"id": "wrong", "text": "password expired", "tags": ["login"]}))
    assert [row["id"] for row in table("review", "save")] == ["lacking"]


def test_verdicts_travel_with_an_export_but_not_those_of_an_erased_post(tmp_path, monkeypatch):
    monkeypatch.setattr("tagstream_services.operations.rebuild._GRACE_SECONDS", 0)
    run("review", "accept", "wrong", "network", "doubtful")
    run("review", "dismiss", "lacking", "printing", "missing")
    run("export", file := tmp_path / "site.jsonl.gz")
    run("import", file, "--site", "copy")
    assert verdicts("--site", "copy") == {("wrong", "network"): "accepted", ("lacking", "printing"): "dismissed"}

    run("review", "dismiss", "untagged", "network", "missing")
    run("erase", "--post", "wrong", "--yes")
    run("import", file, "--replace")
    run("export", file)
    with file.open("rb") as exported:
        assert list(read_export(exported, "export")[0].reviews) == ["lacking"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["review", "accept", "none", "login", "missing"], "no post 'none'"),
        (["review", "accept", "wrong", "login", "missing"], "has the tag 'login' already"),
        (["review", "accept", "wrong", "printing", "doubtful"], "does not have the tag"),
        (["review", "accept", "\udcff", "login", "missing"], "not valid Unicode"),
        (["review", "apply"], "has no connector: save the changes as CSV"),
        (["audit", "--site", "other"], "there is no site other"),
    ],
)
def test_a_refusal_names_its_cause(arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        run(*arguments)
    assert not verdicts()

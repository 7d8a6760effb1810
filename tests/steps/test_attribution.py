"""A post's url and author, from each way in to the ledger."""

from contextlib import closing
from pathlib import Path

import pytest

from tagstream.events import check_event, event_from_json
from tagstream.messages_pb2 import Event
from tagstream.readers import PostFile, ReadOptions
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.sites.models import serving_model
from tests.gateway.served import refusal
from tests.replay.commands import figures, posts, run, status, write

EXPORTS = Path(__file__).parents[1] / "readers" / "exports"
URL = "https://example.org/1"


def stored(state, post="1", site="default"):
    with closing(SqliteStore(Path(state))) as store:
        entry = store.entries(serving_model(store, site), [post])[post]
    return entry.url, entry.author


def first(path, **options):
    with PostFile(str(path), "default", ReadOptions(**options)) as file:
        event = next(iter(file))
    return event.url, event.author


@pytest.mark.parametrize(
    ("given", "url", "author"),
    [
        (12, "", "12"),
        (12.0, "", "12"),
        ({"id": 3, "login": "ann"}, "", "ann"),
        ("a\ud83d", "a?", "a?"),
        ("x" * 257, "x" * 257, ""),
        *[(odd, "", "") for odd in ("x" * 2049, ["ann"], {"name": ["ann"]}, True, None, float("nan"), 2.5)],
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_no_value_is_refused(given, url, author):
    event = event_from_json({"id": 1, "text": "Rye", "url": given, "author": given}, "default")
    assert (event.url, event.author) == (url, author)


def test_a_deletion_keeps_neither_and_a_sites_own_event_has_the_same_limits():
    for event in Event(url=URL, author="ann", deleted=True), Event(url="x" * 2049, author="x" * 257):
        event.site, event.id = "default", "1"
        check_event(event)
        assert (event.url, event.author) == ("", "")


@pytest.mark.parametrize(
    ("content", "options", "found"),
    [
        (f"Author,Ann\nid,title,tags,Link,User Name,Link\n1,Rye,bread,,12.0,{URL}\n", {}, (URL, "12")),
        (
            f"id,title,tags,page,by\n1,Rye,bread,{URL},ann\n",
            {"url_column": "page", "author_column": "by"},
            (URL, "ann"),
        ),
        ("id,title,tags,author\n1,Rye,bread,ann\n", {"ignore_column": "author"}, ("", "")),
        (
            '<posts><row Id="1" Title="Rye" Tags="|bread|" OwnerUserId="8" OwnerDisplayName="ann"/></posts>',
            {},
            ("", "8"),
        ),
        ('<posts><row Id="1" Title="Rye" Tags="|bread|" OwnerDisplayName="ann"/></posts>', {}, ("", "ann")),
        (
            f'[{{"number": 1, "node_id": "I", "title": "Rye", "labels": [], "url": "https://api.example.org/1",'
            f' "html_url": "{URL}", "user": {{"login": "ann"}}}}]',
            {},
            (URL, "ann"),
        ),
    ],
)
def test_columns(tmp_path, content, options, found):
    (tmp_path / "posts").write_text(content)
    assert first(tmp_path / "posts", **options) == found


@pytest.mark.parametrize(("name", "has_url", "has_author"), [("wordpress.xml", True, True), ("jira.csv", False, True)])
def test_known_exports(name, has_url, has_author):
    assert tuple(map(bool, first(EXPORTS / name))) == (has_url, has_author)


def test_a_second_replay_fills_them_in_and_they_survive_a_rebuild_and_an_export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("replay", write("bare.jsonl", posts(3)), "--state", "s")
    fingerprint = status()["fingerprint"]
    figures("replay", write("full.jsonl", [row | {"url": URL, "author": "ann"} for row in posts(3)]), "--state", "s")
    assert (stored("s"), status()["fingerprint"]) == ((URL, "ann"), fingerprint)
    run("rebuild", "start", "bare.jsonl", "--state", "s")
    run("rebuild", "switch", "--state", "s")
    run("export", "site.gz", "--state", "s")
    run("import", "site.gz", "--state", "moved")
    assert stored("moved") == (URL, "ann")


def test_a_patch_keeps_them_and_an_odd_value_is_named(served):
    site = served.site()
    site.put("1", "Rye", url=URL, author="ann")
    site("PATCH", "/posts/1", json={"tags": ["bread"]}).raise_for_status()
    assert stored(served.state, site=site.name) == (URL, "ann")
    odd = {"text": "Rye", "url": {"href": URL}, "author": 7}
    assert site("PUT", "/posts/2", json=odd).json() == {"ignored": ["url"]}
    assert refusal(site("PUT", "/posts/2?strict=true", json=odd)) == (422, "url")

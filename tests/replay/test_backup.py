import gzip
import json
from base64 import b64encode
from contextlib import closing, suppress
from io import BytesIO
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest

from tagstream.errors import InvalidInput, Unavailable
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import DOCUMENTS
from tagstream.stores.export_file import FORMAT_VERSION
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.api import Site
from tagstream_services.operations import rebuild
from tagstream_services.operations.backup import check_export, export_site, import_site
from tagstream_services.operations.status import site_status
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import Context
from tagstream_services.runtime.suggester import Suggester
from tagstream_services.sites.keys import KEYS
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.policy import change_policy
from tagstream_services.sites.weights import StoredWeights, read_weights
from tests.replay.commands import TOPICS, clean_build, kill_import, posts, run, send_live, status, write

FORMATS = Path(__file__).with_name("formats")
ROWS = [*posts(100), {"id": "7", "deleted": True, "version": 5}, {"id": "é", "text": "Crème brûlée", "tags": []}]
SECRET_KEYS = b'{"a secret": {"id": "a secret", "kind": "secret", "origins": [], "created_at": ""}}'


@pytest.fixture
def exported():
    run("replay", write("p.jsonl", ROWS), "--state", "s", "--word-classes", "nouns-verbs")
    with closing(SqliteStore(Path("s"))) as store:
        change_policy(store, "default", lambda policy: policy.block("knives"))
        store.write(records={("default", DOCUMENTS): {KEYS: SECRET_KEYS}})
    run("export", "x.gz", "--state", "s")
    return Path("x.gz").read_bytes()


def behaviour(store):
    suggester = Suggester(PIPELINE, Context(store))
    suggester.refresh("default")
    return site_status(store, "default"), suggester.suggest("default", list(TOPICS.values()))


def weights(store):
    return read_weights(store, serving_model(store, "default"))


def test_a_site_goes_to_redis_and_back_unchanged(exported, redis_url):
    with closing(RedisStore(redis_url)) as redis, Path("y.gz").open("wb") as file:
        import_site(EmbeddedRuntime(PIPELINE, Context(redis)), "default", BytesIO(exported), "x.gz")
        export_site(redis, "default", file)
        in_redis = behaviour(redis)
    run("import", "-", "--state", "t", input=Path("y.gz").read_bytes())
    with closing(SqliteStore(Path("s"))) as first, closing(SqliteStore(Path("t"))) as last:
        assert behaviour(first) == in_redis == behaviour(last)
        assert weights(first) == weights(last) != StoredWeights()
    run("replay", write("stale.jsonl", [ROWS[7] | {"version": 4}]), "--state", "t")
    assert status("t") == status("s")
    assert b"secret" not in gzip.decompress(exported)


def test_a_site_in_use_is_replaced_only_on_request(exported, no_grace):
    before = status()
    run("replay", write("more.jsonl", [*posts(9, 200), {"id": "1", "deleted": True}]), "--state", "s")
    run("configure", "--miss-cost", "2", "--state", "s")
    with pytest.raises(InvalidInput, match="--replace"):
        run("import", "x.gz", "--state", "s")
    run("import", "x.gz", "--state", "s", "--replace")
    assert status() == before


@pytest.mark.parametrize("flags", [(), ("--replace",)])
def test_a_killed_import_serves_nothing_says_so_and_is_finished_by_the_same_command(exported, no_grace, flags):
    old = [{"id": "old", "text": "a quokka", "tags": ["animals"]}] if flags else []
    send_live(old, "t")
    kill_import(*(command := ("x.gz", "--state", "t", *flags)))
    with Site(state="t") as site:
        assert (site.status()["posts"], site.suggest(TOPICS["coffee"]).tags) == (len(old), [])
        assert "import of x.gz into site default has not finished" in site.status()["unfinished_import"]
    for refused in ("switch", "--force"), ("start", "p.jsonl"):
        with pytest.raises(InvalidInput, match="has not finished"):
            run("rebuild", *refused, "--state", "t")
    send_live(meanwhile := [*posts(2, 200), ROWS[50] | {"text": "edited"}, {"id": "51", "deleted": True}], "t")
    run("import", *command)
    assert status("t").keys() == status("s").keys()
    assert status("t")["fingerprint"] == clean_build(ROWS + meanwhile, "--word-classes", "nouns-verbs")


def interrupted_import(store, exported, writes, replace=False):
    """Says whether the import needed more writes than that."""
    numbers, runtime = count(), EmbeddedRuntime(PIPELINE, Context(store))

    def write(**changes):
        if next(numbers) == writes:
            raise Unavailable("interrupted")
        return SqliteStore.write(store, **changes)

    with patch.object(store, "write", write), suppress(Unavailable):
        import_site(runtime, "default", BytesIO(exported), "x.gz", replace=replace)
        return False
    return True


@pytest.mark.parametrize("replace", [False, True])
def test_an_import_can_be_interrupted_before_any_write(exported, no_grace, replace):
    whole = status()
    for writes in count():
        with closing(SqliteStore(Path(f"t{writes}"))) as store:
            if replace:
                store.write(entries={ModelId("default"): [Entry(id="old")]})
            if not interrupted_import(store, exported, writes, replace):
                break
            left = site_status(store, "default")
            assert left["posts"] in (0, whole["posts"])
            assert not interrupted_import(store, exported, None, replace)
            assert (site_status(store, "default"), len(store.models())) == (whole, 2)
    assert writes > 5


@pytest.mark.parametrize("then", ["drop", "another export"])
def test_an_unfinished_import_can_be_given_up(exported, no_grace, then):
    with closing(SqliteStore(Path("t"))) as store:
        assert interrupted_import(store, exported, 4)
        assert site_status(store, "default")["standby"].startswith("100 posts")
    if then == "drop":
        run("rebuild", "drop", "--state", "t")
    run("import", FORMATS / "1.jsonl.gz", "--state", "t")
    assert status("t").items() >= json.loads((FORMATS / "1.status.json").read_text()).items()


def test_a_post_that_comes_just_as_an_import_starts_is_kept(exported, monkeypatch):
    add_standby = rebuild.add_standby
    monkeypatch.setattr(rebuild, "add_standby", lambda *given: (send_live(posts(1, 200), "t"), add_standby(*given)))
    run("import", "x.gz", "--state", "t")
    assert status("t")["fingerprint"] == clean_build(ROWS + posts(1, 200), "--word-classes", "nouns-verbs")


def without_line(exported, number):
    lines = gzip.decompress(exported).splitlines(keepends=True)
    del lines[number]
    return gzip.compress(b"".join(lines))


def test_a_damaged_file_is_refused_by_name_and_changes_nothing(exported):
    before = status()
    damaged = [b"", b"id,text\n", exported[:5], exported[:-300], exported[:-1], exported + exported]
    damaged += [without_line(exported, number) for number in (0, 5, -1)]
    for content in damaged:
        Path("bad.gz").write_bytes(content)
        with pytest.raises(InvalidInput, match=r"^bad\.gz is (not a|damaged|cut short)"):
            run("import", "bad.gz", "--state", "s", "--replace")
    assert status() == before
    for place in range(20, len(exported), len(exported) // 100):
        with pytest.raises(InvalidInput):
            check_export(BytesIO(exported[:place] + bytes([exported[place] ^ 0xFF]) + exported[place + 1 :]), "bad.gz")


def test_an_export_replaces_an_export_and_no_other_file(exported):
    run("export", "x.gz", "--state", "s")
    with pytest.raises(InvalidInput, match="is not an export"):
        run("export", "p.jsonl", "--state", "s")
    with pytest.raises(InvalidInput, match="no site typo yet, only default"):
        run("export", "x.gz", "--state", "s", "--site", "typo")
    assert sorted(path.name for path in Path().iterdir()) == ["p.jsonl", "s", "x.gz"]


def with_header(**fields):
    first, rest = gzip.decompress((FORMATS / "1.jsonl.gz").read_bytes()).split(b"\n", 1)
    return gzip.compress(json.dumps(json.loads(first) | fields).encode() + b"\n" + rest)


def test_other_releases_exports():
    with pytest.raises(InvalidInput, match="upgrade Tagstream"):
        run("import", "-", "--state", "s", input=with_header(tagstream_export=FORMAT_VERSION + 1))
    said = run("import", "-", "--state", "s", input=with_header(weights=b64encode(bytes(40)).decode())).stderr
    assert "shipped weights" in said
    assert "Hefe" in run("suggest", "Teig geht nicht auf", "--state", "s").stdout


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_still_opens(version):
    run("import", FORMATS / f"{version}.jsonl.gz", "--state", "s")
    assert status().items() >= json.loads((FORMATS / f"{version}.status.json").read_text()).items()

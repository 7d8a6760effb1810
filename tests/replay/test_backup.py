import gzip
import json
from base64 import b64encode
from contextlib import closing
from io import BytesIO
from pathlib import Path

import pytest

from tagstream.errors import InvalidInput
from tagstream.ledger import ModelId
from tagstream.stores.base import DOCUMENTS
from tagstream.stores.export_file import FORMAT_VERSION
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.operations.backup import check_export, export_site, import_site
from tagstream_services.operations.status import site_status
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import Context
from tagstream_services.runtime.suggester import Suggester
from tagstream_services.sites.keys import KEYS
from tagstream_services.sites.settings import change_policy
from tagstream_services.sites.weights import StoredWeights, read_weights
from tests.replay.commands import TOPICS, posts, run, status, write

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


def test_a_site_goes_to_redis_and_back_unchanged(exported, redis_url):
    with closing(RedisStore(redis_url)) as redis, Path("y.gz").open("wb") as file:
        import_site(EmbeddedRuntime(PIPELINE, Context(redis)), "default", BytesIO(exported), "x.gz")
        export_site(redis, "default", file)
        in_redis = behaviour(redis)
    run("import", "-", "--state", "t", input=Path("y.gz").read_bytes())
    with closing(SqliteStore(Path("s"))) as first, closing(SqliteStore(Path("t"))) as last:
        assert behaviour(first) == in_redis == behaviour(last)
        assert read_weights(first, ModelId("default")) == read_weights(last, ModelId("default")) != StoredWeights()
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

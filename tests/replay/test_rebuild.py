from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from tagstream.errors import InvalidInput
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Arrival, Entry, Tags, TextSettings
from tagstream.stores.base import DOCUMENTS
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.api import Site
from tagstream_services.learner.step import Learner
from tagstream_services.operations import rebuild
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.batches import PostBatch
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import Context
from tagstream_services.scorer.step import Scorer
from tagstream_services.sites.models import SiteModels, replace_models, serving_model, site_models
from tagstream_services.sites.settings import TEXT
from tagstream_services.tokenizer.step import Tokenizer
from tests.kafka.pipeline import post
from tests.replay.commands import clean_build, figures, posts, run, send_live, status, write

pytestmark = pytest.mark.usefixtures("no_grace")

NOUNS = "--word-classes", "nouns-verbs"
HISTORY = posts(30)


@pytest.fixture
def store():
    run("replay", write("history.jsonl", HISTORY), "--state", "s", "--word-classes", "all")
    with closing(SqliteStore(Path("s"))) as opened:
        yield opened


def live(rows):
    with Site(state="s") as site:
        site.learn(rows)


def test_history_undoes_no_edit_or_deletion(store):
    before = [{"id": "1", "deleted": True}]
    since = [{"id": "2", "deleted": True}, {"id": "3", "text": "the freezer", "tags": ["ice"]}, *posts(5, 30)]
    live(before)
    rebuild.start(store, "default", TextSettings(word_classes="nouns-verbs"))
    live(since)
    old = status()["fingerprint"]
    assert "holds the same posts" in run("rebuild", "start", "history.jsonl", "--state", "s").stdout
    assert status()["fingerprint"] == old
    run("rebuild", "switch", "--state", "s")
    assert old != status()["fingerprint"] == clean_build(HISTORY + before + since, *NOUNS)


def test_both_models_learn_after_a_switch_so_that_it_can_be_undone(store):
    run("rebuild", "start", "history.jsonl", "--state", "s", *NOUNS)
    run("rebuild", "switch", "--state", "s")
    live(later := [*posts(5, 30), {"id": "4", "deleted": True}])
    assert status()["standby"] == "34 posts (language en, tagger lexicon, word classes all)"
    run("rebuild", "switch", "--state", "s")
    assert status()["fingerprint"] == clean_build(HISTORY + later, "--word-classes", "all")


def test_a_running_process_follows_a_switch(store):
    with Site(state="s") as site:
        assert site.suggest("brewing").abstention
        run("rebuild", "start", write("other.jsonl", [HISTORY[0] | {"text": "brewing"}]), "--state", "s")
        run("rebuild", "switch", "--force", "--state", "s")
        assert site.suggest("brewing").tags == ["baking"]


def test_a_message_in_flight_at_the_switch_reaches_both_models(store):
    run("rebuild", "start", "history.jsonl", "--state", "s", *NOUNS)
    context = Context(store)
    (tokenizer := Tokenizer(context, "default")).refresh()
    tokens = tokenizer(PostBatch.from_messages([post("new", "the very dense loaf")]))
    rebuild.switch(store, "default")
    (scorer := Scorer(context, tokens.owner)).refresh()
    store.transact(partial(Learner(context, tokens.owner), scorer(tokens)))
    assert not rebuild.differences(store, "default")
    new = {"id": "new", "text": "the very dense loaf", "tags": ["bread"]}
    assert status()["fingerprint"] == clean_build([*HISTORY, new], *NOUNS)


def test_a_standby_that_lacks_posts_is_not_switched_to(store):
    said = run("rebuild", "start", write("part.jsonl", HISTORY[2:]), "--state", "s", *NOUNS).stdout
    assert "differs from the serving model in 2 posts" in said
    with pytest.raises(InvalidInput, match="differ in 2 posts, such as '0'"):
        run("rebuild", "switch", "--state", "s")
    with pytest.raises(InvalidInput, match="has a standby model already"):
        run("rebuild", "start", "history.jsonl", "--state", "s", "--language", "de")
    run("rebuild", "start", write("rest.jsonl", HISTORY[:2]), "--state", "s")
    run("rebuild", "switch", "--state", "s")
    assert status()["word_classes"] == "nouns-verbs"


@pytest.mark.parametrize("mend", ["a file", "sending it again"])
@pytest.mark.parametrize("edit_by", [live, send_live])
def test_nor_is_one_that_lacks_an_edit_of_the_text(store, edit_by, mend):
    edit_by(edits := [HISTORY[3] | {"text": "the freezer"}])
    run("rebuild", "start", "history.jsonl", "--state", "s", *NOUNS)
    with pytest.raises(InvalidInput, match="differ in 1 posts, such as '3'"):
        run("rebuild", "switch", "--state", "s")
    if mend == "a file":
        run("rebuild", "start", write("edits.jsonl", edits), "--state", "s")
    else:
        send_live(edits)
    run("rebuild", "switch", "--state", "s")
    assert status()["fingerprint"] == clean_build(HISTORY + edits, *NOUNS)


def test_an_edit_that_inherited_its_version_is_no_difference(store):
    send_live([HISTORY[3] | {"version": 4}, edit := HISTORY[3] | {"text": "the freezer"}])
    run("rebuild", "start", write("all.jsonl", [*HISTORY, edit]), "--state", "s", *NOUNS)
    assert not rebuild.differences(store, "default")


@pytest.mark.parametrize(("settings", "found"), [((), {"3"}), (NOUNS, set())])
def test_the_text_of_a_format_1_entry_is_compared_by_its_terms_if_the_settings_are_equal(store, settings, found):
    live([HISTORY[3] | {"text": "the freezer"}])
    entries = store.entries(first := ModelId("default"), [row["id"] for row in HISTORY]).values()
    store.write(entries={first: [Entry(id=entry.id, terms=entry.terms, tags=entry.tags) for entry in entries]})
    run("rebuild", "start", "history.jsonl", "--state", "s", *settings)
    assert rebuild.differences(store, "default") == found


@pytest.mark.parametrize(("offset", "found"), [(5, set()), (6, {"new"})])
def test_and_otherwise_by_whether_both_models_have_had_the_same_live_event(store, offset, found):
    run("rebuild", "start", "history.jsonl", "--state", "s", *NOUNS)
    serving, standby = site_models(store, "default")
    old = Entry(id="new", terms="bread", tags=Tags(names=["bread"]), arrival=Arrival(time_ms=9, offset=5))
    store.write(entries={serving: [old]})
    list(rebuild.learn_history(store, standby, [post("new", arrival=Arrival(time_ms=9, offset=offset))]))
    assert rebuild.differences(store, "default") == found


def test_a_standby_that_cannot_be_tokenized_for_does_not_stop_the_site(store):
    first, later = ModelId("default"), ModelId("default", "later")
    store.write(records={(later, DOCUMENTS): {TEXT: TextSettings(language="zz").SerializeToString()}})
    replace_models(store, SiteModels(first), SiteModels(first, later))
    posts = PostBatch.from_messages([post("new", "dense sourdough")])
    assert EmbeddedRuntime(PIPELINE, Context(store)).process(posts)[0].suggestions[0].tag == "baking"
    assert "new" in rebuild.differences(store, "default")


def test_a_comparison_leaves_out_what_either_model_has_learned(store):
    swapped = [row | {"tags": ["wrong"]} for row in posts(30, 10)]
    run("rebuild", "start", write("other.jsonl", swapped), "--state", "s")
    before = status()
    compared = figures("rebuild", "compare", write("test.jsonl", posts(46) + posts(6, 40)), "--state", "s")
    assert (compared["tested"], compared["already_learned"]) == (6, 40)
    assert (compared["serving"]["precision_at_1"], compared["standby"]["precision_at_1"]) == (1, 0)
    assert status() == before
    with pytest.raises(InvalidInput, match="no new tagged post"):
        run("rebuild", "compare", "history.jsonl", "--state", "s")


def test_dropping_erases_the_model_and_keeps_what_is_the_sites(store):
    run("configure", "--miss-cost", "3", "--state", "s")
    store.write(records={("default", "webhook"): {"url": b"kept"}})
    for _ in range(2):  # the first model goes, then a later one
        run("rebuild", "start", "history.jsonl", "--state", "s", *NOUNS)
        run("rebuild", "switch", "--state", "s")
        old = site_models(store, "default").standby
        assert "is erased" in run("rebuild", "drop", "--state", "s").stdout
        assert not any(entry.terms for page in LedgerFollower(store, old).pages() for entry in page.entries)
        assert (store.models(), store.sites()) == ([ModelId("default"), serving_model(store, "default")], ["default"])
    assert (status()["posts"], status()["miss_cost"], store.get("default", "webhook", ["url"])) == (30, 3, [b"kept"])
    assert "no standby" in run("rebuild", "drop", "--state", "s").stdout
    with pytest.raises(InvalidInput, match="word classes nouns-verbs, not all"):
        run("configure", "--word-classes", "all", "--state", "s")

"""Tag rules and figures tell tags apart by the site's rules of letter case."""

from contextlib import closing

import pytest

from tagstream.decision.policy import Policy
from tagstream.evaluation.full_scorecard import FullScorecard
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry, Tags, TextSettings
from tagstream.stores.base import DOCUMENTS
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.gateway.dashboard.tags import RecentWords
from tagstream_services.monitoring import counters
from tagstream_services.monitoring.feed import read_feed
from tagstream_services.monitoring.recorder import Recorder
from tagstream_services.sites.policy import POLICY, change_policy, site_policy
from tagstream_services.sites.settings import configure_site
from tests.evaluation.results import result

SITE = "werkstatt"


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path)) as store:
        configure_site(store, SITE, TextSettings(language="de"))
        yield store


def shown(store, *tags):
    return [site_policy(store, SITE).shown(tag) for tag in tags]


def wrong_suggestion():
    wrong = result(["Maße"], {"Masse": 0.9})
    wrong.language = "de"
    return wrong


def test_a_block_holds_for_one_of_the_two_tags(store):
    change_policy(store, SITE, lambda policy: policy.block("Maße"))
    assert shown(store, "MAẞE", "Masse") == [None, "Masse"]
    assert not change_policy(store, SITE, lambda policy: policy.unblock("Masse"))


def test_one_of_the_two_can_be_an_alias_of_the_other(store):
    change_policy(store, SITE, lambda policy: policy.alias("Strasse", "Straße").alias("Masse", "Gewicht"))
    assert shown(store, "STRASSE", "straße", "Maße") == ["Straße", "straße", "Maße"]


def test_an_alias_of_format_1_holds_for_both_spellings_until_it_is_made_again(store):
    stored = '{"miss_cost":"f1","blocked":{"spass":"Spaß"},"aliases":{"masse":"Größe","strasse":"Weg"}}'
    store.write(records={(SITE, DOCUMENTS): {POLICY: stored.encode()}})
    assert shown(store, "Spaß", "Maße", "Masse", "Straße") == [None, "Größe", "Größe", "Weg"]
    change_policy(store, SITE, lambda policy: policy.alias("Masse", "Gewicht"))
    assert shown(store, "Maße", "Masse", "Straße") == ["Maße", "Gewicht", "Weg"]
    change_policy(store, SITE, lambda policy: policy.unalias("Straße"))
    assert site_policy(store, SITE).aliases == {"masse": "Gewicht"}


def test_rules_follow_a_change_of_language(store):
    change_policy(store, SITE, lambda policy: policy.block("ISPARTA").alias("Irmak", "nehir").alias("Maße", "ölçü"))
    configure_site(store, SITE, TextSettings(language="tr"))
    assert shown(store, "ısparta", "Irmak", "Maße") == [None, "nehir", "ölçü"]


def test_a_policy_survives_storage():
    policy = Policy().alias("Straße", "Weg").in_language("de").block("Maße")
    assert Policy.from_bytes(policy.to_bytes()) == policy


def test_the_scorecard_counts_the_other_tag_as_wrong():
    (scorecard := FullScorecard()).add([wrong_suggestion()])
    figures = scorecard.figures()
    assert (figures["precision_at_1"], figures["recall_at_5"]) == (0, 0)
    assert [(row["tag"], row["uses"]) for row in figures["by_tag"]] == [("Maße", 1), ("Masse", 0)]


def test_live_figures_count_the_other_tag_as_wrong(store):
    (recorder := Recorder(store, SITE)).observe([wrong_suggestion()])
    recorder.write()
    chosen, suggested = counters.read_counts(store, SITE, [counters.tag_slot(tag, "de") for tag in ("Maße", "Masse")])
    assert (chosen["chosen"], chosen["selected"], suggested["chosen"], suggested["selected"]) == (1, 0, 0, 1)
    (post,) = read_feed(store, SITE)
    assert (post["tags"][0]["suggested"], post["suggestions"][0]["chosen"]) == (False, False)


def test_each_tag_has_its_own_strongest_words(store):
    posts = {"Maße": "regal", "Masse": "sonn"}
    store.write(entries={ModelId(SITE): [Entry(id=tag, terms=posts[tag], tags=Tags(names=[tag])) for tag in posts]})
    assert [word["word"] for word in RecentWords(store, ModelId(SITE), "de").strongest("maße")] == ["regal"]

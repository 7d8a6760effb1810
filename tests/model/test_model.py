import numpy as np
import pytest

from tagstream import messages_pb2 as messages
from tagstream.messages_pb2 import Entry
from tagstream.model import names
from tagstream.model.model import Model
from tagstream.model.scoring import Scoring
from tagstream.model.shortlist import WIDTH
from tagstream.model.tables.arrays import Texts
from tagstream.model.tables.keys import TermKeys
from tests.model.posts import RandomSite, analyze, candidates, entry, model_of


@pytest.mark.parametrize("seed", range(5))
def test_any_history_scores_exactly_like_a_fresh_build_of_its_ledger(seed):
    site, model, ledger = RandomSite(seed), Model("en"), {}
    for _ in range(40):
        posts = [site.random.randrange(700) for _ in range(site.random.randint(1, 80))]
        batch = [Entry(id=str(post)) if site.random.random() < 0.3 else site.entry(post) for post in posts]
        model.apply(batch)
        for change in batch:
            ledger.pop(change.id, None)
            ledger[change.id] = change
    texts = [site.text() for _ in range(100)]
    found = candidates(model, texts)
    assert model.forgotten > 100
    assert sum(len(post) == WIDTH for post in found) > 50
    assert found == candidates(model_of(ledger.values()), texts)


def test_a_scoring_follows_its_model():
    model = model_of([entry(1, "rye bread", ["bread"])])
    scoring, text = Scoring(model), analyze(["rye whisky"])
    assert np.count_nonzero(scoring(text).tags) == 1
    model.apply([entry(2, "old whisky", ["drinks"])])
    assert np.count_nonzero(scoring(text).tags) == 2
    model.apply([Entry(id="1"), Entry(id="2")])
    assert scoring(text).abstentions == [messages.ABSTENTION_NOTHING_LEARNED]


def test_a_tag_is_shown_as_most_of_its_posts_spell_it():
    model = model_of([entry(1, "rice", ["food"]), entry(2, "rice", ["Food"]), entry(3, "rice", ["Food"])])
    assert [name for name, _ in candidates(model, ["rice"])[0]] == ["Food"]
    model.apply([Entry(id="2"), Entry(id="3")])
    assert [name for name, _ in candidates(model, ["rice"])[0]] == ["food"]


@pytest.mark.parametrize(
    ("text", "abstention"),
    [
        ("", messages.ABSTENTION_NO_WORDS),
        ("🍞🔥 ?!", messages.ABSTENTION_NO_WORDS),
        ("zxqv blorp", messages.ABSTENTION_UNKNOWN_WORDS),
        ("how do I zxqv", messages.ABSTENTION_UNKNOWN_WORDS),
        ("forgotten", messages.ABSTENTION_UNKNOWN_WORDS),
        ("knead zxqv", messages.ABSTENTION_NONE),
        ("baking", messages.ABSTENTION_NONE),  # only a tag's name
    ],
)
def test_abstention(text, abstention):
    model = model_of([entry(1, "How do I knead dough?", ["baking"]), entry(2, "forgotten", ["baking"])])
    model.apply([Entry(id="2")])
    tags, features, abstentions = Scoring(model)(analyze([text]))
    assert abstentions == [abstention]
    assert tags.any() == features.any() == (abstention == messages.ABSTENTION_NONE)


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("Parsing with Beautiful Soup", {"beautifulsoup": 1}),
        ("ASP.NET MVC routes", {"asp.net-mvc": 1}),
        ("nodejs or node.js", {"node.js": 1}),
        ("C++ or C", {"c++": 1, "c": 1}),
        ("one black hole", {"black-holes": 1}),
        ("Hochschuldidaktik", {"Didaktik": 8 / 17}),
        ("Didaktiker", {"Didaktik": 8 / 10}),
        ("a black cat in a hole", {}),
    ],
)
def test_spelled_names(text, spelled):
    model = model_of(
        [entry(1, "x", ["beautifulsoup", "asp.net-mvc", "node.js", "c", "c++", "c#", "black-holes", "Didaktik"])]
    )
    votes = model.names.spelled_in(Texts.of(analyze([text]).words)).votes
    assert dict(sorted(zip(model.tags.names[votes.tags], votes.weights, strict=True))) == pytest.approx(spelled)


def test_name_features():
    model = model_of([entry(1, "cast pan", ["cast-iron"]), entry(2, "cast list", ["film"]), entry(3, "pan", ["film"])])
    keys, idf = TermKeys.of(Texts.of(["cast pot"])), model.centroids.idf(3)
    tags, out = np.zeros((1, WIDTH), np.int32), np.empty((1, len(names.FEATURES), WIDTH), np.float32)
    tags[0, :2] = model.tags.find("cast-iron"), model.tags.find("film")
    model.names.describe(model.words.look_up(keys.words), model.hints.look_up(keys.hints), idf, tags, out, 0)
    cast, iron = idf.by_level[int(4 * np.log2(2 + 1))], idf.by_level[0]
    assert out[0, :, 0] == pytest.approx([2, cast / (cast + iron), cast, 1.5 / (2 + 2), 0], rel=1e-4)
    assert out[0, :, 1].tolist() == [1, 0, 0, 0, 0]


def test_the_longest_texts_and_tags_are_scored():
    text = " ".join(chr(0x4E00 + i) for i in range(2000))
    model = model_of([entry(1, text, [*text.split()[:99], "s" * 256]), entry(2, "", []), entry(3, "s" * 4000, ["?"])])
    assert [len(post) for post in candidates(model, [text, "s" * 4000, "s " * 2000])] == [WIDTH, 1, 0]


def test_a_post_with_the_most_tags_is_not_unknown():
    model = model_of([entry(1, "rye", [f"tag{number}" for number in range(100)])])
    assert len(candidates(model, ["rye"])[0]) == WIDTH


def test_a_batch_that_is_counted_in_parts_gives_the_same_model(monkeypatch):
    site = RandomSite(0)
    entries, texts = [site.entry(post) for post in range(200)], [site.text() for _ in range(20)]
    whole = model_of(entries)
    monkeypatch.setattr("tagstream.model.model._CELLS", 100)
    parts = model_of(entries)
    assert candidates(parts, texts) == candidates(whole, texts)
    assert len(parts.words.counts.places.slots) < len(whole.words.counts.places.slots) / 2

import numpy as np
import pytest

from tagstream import messages_pb2 as messages
from tagstream.messages_pb2 import Entry
from tagstream.model.evidence.base import WIDTH
from tagstream.model.evidence.names import TagNames
from tagstream.model.evidence.terms import Terms
from tagstream.model.features import FEATURES
from tagstream.model.model import Model
from tagstream.model.tables.index import idf_by_level
from tagstream.text.posts import AnalyzedPosts
from tests.model.posts import ANALYZER, RandomSite, analyze, candidates, described, entry, model_of


def test_scores_follow_each_change():
    model = model_of([entry(1, "rye bread", ["bread"])])
    text = analyze(["rye whisky"])
    assert np.count_nonzero(model.score(text).tags) == 1
    model.apply([entry(2, "old whisky", ["drinks"])])
    assert np.count_nonzero(model.score(text).tags) == 2
    model.apply([Entry(id="1"), Entry(id="2")])
    assert model.score(text).abstentions == [messages.ABSTENTION_NOTHING_LEARNED]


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
    tags, _, features, abstentions = model.score(analyze([text]))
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
    (tags,), found = described(model, TagNames, [f"x {text}"])
    shares = dict(zip(model.tags.names[tags], found["spelled.share"][0], strict=True))
    assert {name: share for name, share in shares.items() if share} == pytest.approx(spelled)


def name_features(model, text, tag):
    (tags,), found = described(model, TagNames, [text])
    return {name: values[0, tags.tolist().index(model.tags.find(tag))] for name, values in found.items()}


def test_name_features():
    model = model_of([entry(1, "cast pan", ["cast-iron"]), entry(2, "cast list", ["film"]), entry(3, "pan", ["film"])])
    cast, iron = idf_by_level(3)[[int(4 * np.log2(2 + 1)), 0]]
    expected = [0, 0, 0, 2, cast / (cast + iron), cast, 1.5 / (2 + 2), 0]
    assert list(name_features(model, "cast pot", "cast-iron").values()) == pytest.approx(expected, rel=1e-4)
    assert list(name_features(model, "cast pot", "film").values()) == [0, 0, 0, 1, 0, 0, 0, 0]
    second = name_features(model, "a film on cast iron", "cast-iron")
    assert [second[f"spelled.{name}"] for name in ("share", "position", "length")] == [1, 0.5, len("cast iron")]


def test_the_ends_of_a_german_name_are_matched():
    model = Model("de")
    model.learn([Entry(id="1", terms="lehr", tags={"names": ["Didaktik"]})])
    one_of_two = AnalyzedPosts.of_titles(["lehr"], ["lehr dida-"])
    ends = model.score(one_of_two).features[0, 0, list(FEATURES).index("name.ends")]
    assert ends == pytest.approx(16 * np.log2(1 + 1 / 2 / FEATURES["name.ends"]), abs=2.5)


def test_reasons_are_the_strongest_words_as_typed():
    model = model_of([*(entry(n, f"rye loaf w{n}x", ["bread"]) for n in range(5)), entry(5, "oak cask", ["whisky"])])
    tags = ["bread", "WHISKY", "unknown"]
    assert model.explain(ANALYZER.typed_words("Is Rye good for whisky?"), tags) == [["Rye"], ["whisky"], []]


def test_the_use_of_a_tag_is_found_by_any_spelling():
    model = model_of([entry(1, "rice", ["Food"]), entry(2, "rice", ["Food", "old"])])
    model.apply([entry(2, "rice", ["Food"])])
    assert [model.tag_use(name) for name in (" FOOD", "Old", "new")] == [("Food", 2), ("Old", 0), ("new", 0)]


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
    monkeypatch.setattr("tagstream.model.tables.counts._CELLS_AT_ONCE", 100)
    parts = model_of(entries)
    assert candidates(parts, texts) == candidates(whole, texts)
    small, large = (len(model.sources[Terms].words.table.places.slots) for model in (parts, whole))
    assert small < large / 2

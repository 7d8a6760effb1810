"""The linear model: what it computes, and that its weights are a function of the ledger."""

import numpy as np
import pytest

from tagstream.messages_pb2 import Entry
from tagstream.model.evidence import linear
from tagstream.model.evidence.linear import LinearModel
from tagstream.model.tables import svm
from tagstream.model.tables.arrays import Lists, Texts
from tests.model.plain import post_texts
from tests.model.posts import Content, RandomSite, analyze, entry, model_of


def keys_of(title, body="", category=""):
    keys = svm.post_keys(*(Texts.of([part]) for part in (title, body, category)))
    return [group.tolist() for group in np.split(keys.values, keys.starts[1:-1])]


def scores(model, posts):
    """By tag: each post's scores from the title model and from the whole-post model."""
    tables, texts = model.sources[LinearModel].tables(), post_texts(analyze(posts))
    found, _ = svm.score_posts(tables.svm, svm.post_keys(texts.terms, texts.bodies, texts.categories))
    return {model.tags.keys[tag]: found[:, :, column].tolist() for column, tag in enumerate(tables.tags) if tag}


def test_a_title_gives_its_terms_their_pairs_the_first_and_the_ngrams_of_its_content_words():
    words, letters, *whole = keys_of("_the süß süß- rye")
    assert len(set(words)) == 4 + 2 + 1
    assert len(set(letters)) == 2 * len([" ry", "rye", "ye ", " rye", "rye ", " rye "])
    assert whole == [[], [], []]
    assert len(set(keys_of("ryes")[svm.LETTERS]) & set(letters)) == len([" ry", "rye", " rye"])


def test_the_whole_post_model_has_one_key_for_a_word_in_the_title_or_the_body():
    words, _, title, body, category = keys_of("rye", "oak rye", "rye")
    assert title[:1] == body[1:]
    assert set(words).isdisjoint(title + body + category)
    assert set(category).isdisjoint(title + body)


def test_a_bodys_terms_count_once_and_its_fields_twice():
    oak, *field = keys_of("rye", "oak #type=bug oak #type=bug")[svm.BODY]
    assert field == [field[0]] * 2 != [oak] * 2


def test_learning_is_gradient_descent_on_the_squared_hinge_loss():
    site = RandomSite(0)
    posts = analyze([site.content() for _ in range(60)])
    keys = svm.post_keys(*map(Texts.of, (posts.terms, posts.body_terms, posts.categories)))
    true = [site.random.sample(range(8), 2) for _ in posts.terms]
    model = svm.LinearSvm(keys.values, 60, np.full(8, 0.25, np.float32))
    inputs, weights = model.inputs(keys), model._weights * float(svm.UNIT)
    model.learn(inputs, Lists.of(true), 0.2)

    dense = np.zeros((120, len(weights)))
    np.add.at(dense, (np.repeat(np.arange(120), np.diff(inputs.starts)), inputs.rows), inputs.values)
    for number, row in enumerate(dense):
        signs = np.where(np.isin(np.arange(8), true[number // 2]), 1, -1)
        errors = 1 - signs * (row @ weights)
        weights += 0.2 * np.outer(row, signs * errors * (errors > 0.2))
    expected = (dense @ weights).reshape(60, 2, 8)
    is_bare = ~dense[1::2].any(axis=1)
    expected[is_bare, 1] = expected[is_bare, 0]
    assert 0 < is_bare.sum() < 60
    assert np.allclose(svm.score_posts(model.fitted, keys)[0], expected, atol=0.01)  # each step is rounded to UNIT


def test_a_bare_title_and_a_site_without_bodies_get_the_scores_of_titles():
    site = RandomSite(0, tags=10)
    posts = [(site.content(), site.tags[number % 7 :][:2]) for number in range(300)]
    whole = model_of(entry(number, post, tags) for number, (post, tags) in enumerate(posts))
    titles = model_of(entry(number, post.text, tags) for number, (post, tags) in enumerate(posts))
    texts = [site.text() for _ in range(10)]
    assert scores(whole, texts) == scores(titles, texts) == scores(titles, [Content(text, text) for text in texts])


@pytest.fixture
def small_window(monkeypatch):
    for name, value in {"WINDOW": 256, "STEP": 64, "_AT_ONCE_UP_TO": 50}.items():
        monkeypatch.setattr(linear, name, value)
    monkeypatch.setattr("tagstream.model.tables.posts.KEPT", 384)


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize("seed", range(3))
def test_a_restart_gives_the_same_scores_at_any_point(seed):
    site, model, ledger = RandomSite(seed), model_of([]), []
    posts = [site.content() for _ in range(5)]
    while len(ledger) < 900:
        ledger += (batch := [site.entry(len(ledger) + number) for number in range(site.random.randint(1, 90))])
        model.apply(batch)
        assert scores(model, posts) == scores(model_of(ledger), posts)
        assert not model.is_stale


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize("size", [40, 700])
def test_a_deleted_post_is_forgotten_at_once_by_a_small_site_and_else_at_the_next_refit(size):
    site, secret = RandomSite(0, tags=10), Content("qqq", "zzz")
    ledger = list(map(site.entry, range(size)))
    model = model_of([*ledger[:-20], entry("secret", secret, site.tags[:1]), *ledger[-20:]])
    before, without = scores(model, [secret]), scores(model_of(ledger), [secret])
    model.apply([Entry(id="secret")])
    assert scores(model, [secret]) == (without if size < 50 else before)
    assert model.is_stale == (size > 50)
    model.refresh(refit=True)
    assert scores(model, [secret]) == without != before
    assert not model.is_stale


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize(("size", "waits"), [(180, False), (310, True)])
def test_a_large_model_that_defers_fits_is_stale_until_the_next_refit(size, waits):
    site = RandomSite(0, tags=10)
    ledger, posts = list(map(site.entry, range(size + 20))), [site.content() for _ in range(5)]
    (model := model_of(ledger[:size])).defer_fits(True)
    model.refresh()
    model.apply(ledger[size:])
    expected = scores(model_of(ledger), posts)
    assert (scores(model, posts) != expected, model.is_stale) == (waits, waits)
    model.refresh(refit=True)
    assert (scores(model, posts), model.is_stale) == (expected, False)


@pytest.mark.usefixtures("small_window")
def test_it_follows_a_change_in_how_posts_are_tagged():
    model = model_of(entry(n, f"crash w{n % 9}x", ["bug" if n < 600 else "defect"]) for n in range(900))
    assert scores(model, ["crash"]).keys() == {"defect"}

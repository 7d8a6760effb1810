import numpy as np
import pytest

from tagstream.curation.held_out import held_out_posts
from tagstream.decision.classifier import CandidateFeatures, MetaClassifier
from tagstream.model.evidence.base import WIDTH
from tagstream.model.tables.arrays import NONE
from tests.model.posts import Content, RandomSite, analyze, entry, model_of


def scored(entries, post_id, tag):
    """The tag's confidence on that post."""
    model = model_of(entries)
    [post] = [post for post in held_out_posts(model, MetaClassifier(), entries) if post.entry.id == post_id]
    return post.from_text[model.tags.find(tag)]


def test_a_post_does_not_vouch_for_its_own_tag():
    site = RandomSite(1)
    others, text = [site.entry(n) for n in range(150)], Content(site.text() + " unheard", "words only here")
    planted = [*others, entry("planted", text, [site.tags[20]])]
    model = model_of(others)
    tags, hashes, features, _ = model.score(analyze([text]), [[tag := model.tags.find(site.tags[20])]])
    never_saw_it = MetaClassifier().confidences(CandidateFeatures(features, hashes, tags != NONE))
    assert scored(planted, "planted", site.tags[20]) == pytest.approx(never_saw_it[tags == tag].item(), abs=0.01)


def test_every_tag_of_a_post_is_scored_even_beyond_a_shortlists_width():
    site = RandomSite(2)
    entries = [*(site.entry(n) for n in range(100)), entry("many", site.text(), site.tags[: 2 * WIDTH])]
    posts = list(held_out_posts(model := model_of(entries), MetaClassifier(), entries))
    assert sorted(post.entry.id for post in posts) == sorted(post.id for post in entries)
    assert all(post.tags.keys() <= post.beside_others.keys() for post in posts if post.from_text)
    assert len(next(post for post in posts if post.entry.id == "many").tags) == 2 * WIDTH
    assert np.array_equal(model.tag_counts(), model_of(entries).tag_counts())


def test_a_post_without_a_known_word_is_not_judged():
    entries = [entry(1, "rye", ["bread"]), entry(2, "unheard", ["other"])]
    assert [post.from_text for post in held_out_posts(model_of(entries), MetaClassifier(), entries)] == [{}, {}]

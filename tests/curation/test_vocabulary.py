"""Declared, renamed and merged tags, as the model sees them."""

from tagstream.decision.policy import Policy
from tagstream.messages_pb2 import Tags
from tagstream.tags import distinct_tags
from tagstream_services.sites.model_copy import empty_model
from tests.model.posts import RandomSite, candidates, entry, model_of


def test_a_merge_gives_the_model_of_posts_that_were_retagged():
    site = RandomSite(1)
    entries, texts = [site.entry(n) for n in range(200)], [site.content() for _ in range(20)]
    policy = Policy().alias(site.tags[0], site.tags[1]).alias(site.tags[1], "renamed").alias(site.tags[2], site.tags[3])
    (merged := empty_model("en", policy)).learn(entries)
    for post in entries:
        post.tags.CopyFrom(Tags(names=distinct_tags(map(policy.resolved, post.tags.names)).values()))
    assert candidates(merged, texts) == candidates(model_of(entries), texts)


def test_a_withdrawn_declaration_leaves_no_trace():
    site = RandomSite(2)
    entries, texts = [site.entry(n) for n in range(100)], [site.content() for _ in range(20)]
    model, plain = model_of(entries), candidates(model_of(entries), texts)
    model.declare({"new": site.text(), site.tags[0].upper(): site.text()})
    assert candidates(model, texts) != plain
    model.declare({})
    assert candidates(model, texts) == plain


def test_a_declaration_sets_the_spelling_and_counts_as_no_post():
    model = model_of([entry(n, "phone", ["ios"]) for n in range(3)])
    model.declare({"iOS": "", "Android": ""})
    assert (len(model), model.tag_use("IOS"), model.tag_use("android")) == (3, ("iOS", 3), ("Android", 0))

"""Reading a Discourse forum: its tag forms, lists, scope and polling."""

from datetime import timedelta

import httpx
import pytest

from tagstream.errors import InvalidSetting
from tagstream_services.connectors.platforms.base import Post, Scope, Tag
from tagstream_services.connectors.platforms.client import PlatformRefused
from tagstream_services.connectors.platforms.discourse import Discourse
from tests.connectors.discourse_world import DiscourseWorld

all_tag_forms = pytest.mark.parametrize("world", ["objects", "strings", "mixed"], indirect=True)
both_tag_forms = pytest.mark.parametrize("world", ["objects", "strings"], indirect=True)


def revisions(forum):
    return {summary.id: summary.revision for page in forum.history() for summary in page.posts}


@pytest.mark.parametrize(
    "url", ["forum", "ftp://127.0.0.1", "http://a:b@127.0.0.1", "http://127.0.0.1:x", "http://[", "http://127.0.0.1?a"]
)
def test_an_address_of_the_wrong_shape_is_refused(url):
    with pytest.raises(InvalidSetting, match="front page"):
        Discourse(url, "", Scope())


def test_connect_names_a_wrong_key_a_muted_category_and_missing_tagging(world, connect, caplog):
    with pytest.raises(PlatformRefused, match="key is invalid"):
        connect(token="wrong")
    world.create_category("Off topic", muted=True)
    connect()
    assert "system has muted Off topic" in caplog.text
    world.forum.tagging_enabled = False
    with pytest.raises(InvalidSetting, match="tagging enabled"):
        connect()


def test_a_rate_limit_is_waited_out(world, forum):
    forum.client.sleep = (waits := []).append
    world.rate_limited = 1
    assert len(forum.tags()) == 3
    assert waits == [pytest.approx(7, abs=3)]


@all_tag_forms
@pytest.mark.parametrize("lazy", [False, True])
def test_a_visitor_reads_the_source_the_subcategory_and_the_listed_tags(world, connect, lazy):
    world.forum.lazy_load_categories = lazy
    topic = world.create_post("Slugs & snails", "**Help**", ["pests"], world.create_category("Beds", parent=1))
    forum = connect(token="")
    post = forum.post(topic)
    expected = Post(topic, "Slugs & snails", "**Help**", "Beds", forum.tags(), None, True, author="author")
    assert post._replace(created_at=None) == expected._replace(url=f"{world.url}/t/{topic}")
    assert list(revisions(forum)) == [topic]


@all_tag_forms
def test_a_tag_keeps_its_id_through_a_rename_where_it_has_a_number(world, forum):
    topic = world.create_post("Clay", tags=["soil"])
    [before] = forum.post(topic).tags
    world.rename_tag("soil", "earth")
    assert forum.post(topic).tags == [Tag("earth" if world.forum.older else before.id, "earth")]


@both_tag_forms
@pytest.mark.parametrize("by_group", [False, True])
def test_tags_include_grouped_hidden_and_unused_ones_but_no_synonym(world, forum, by_group):
    world.forum.tags_listed_by_group = by_group
    world.create_tag("spring", group="season")
    world.create_tag("review", hidden=True)
    world.create_tag("local", category=1)
    world.create_tag("earth", synonym_of=world.forum.tag("soil"))
    assert sorted(tag.name for tag in forum.tags()) == ["local", "pests", "review", "seeds", "soil", "spring"]


def test_history_is_oldest_first_whatever_is_pinned_or_answered(world, forum):
    world.forum.per_page = 2
    topics = [world.create_post(f"Topic {number}") for number in range(6)]
    world.topic(topics[3]).pinned = True
    world.add_comment(topics[0], "A reply")
    for topic in topics[1:5]:  # as after an import from other software
        world.topic(topic).created_at = world.topic(topics[1]).created_at
    assert [summary.id for page in forum.history() for summary in page.posts] == topics


@pytest.mark.parametrize("deleted", [0, 1, 4, 6])
def test_history_skips_nothing_when_earlier_topics_are_deleted(world, connect, deleted):
    world.forum.per_page = 2
    topics = [world.create_post(f"Topic {number}") for number in range(9)]
    pages = connect().history()
    cursor = [next(pages) for _ in range(3)][-1].cursor
    for topic in topics[:deleted]:
        world.delete_post(topic)
    rest = list(connect().history(cursor))
    assert [summary.id for page in rest for summary in page.posts] == topics[6:]
    newest = world.create_post("Newest")
    assert [summary.id for page in connect().history(rest[-1].cursor) for summary in page.posts] == [newest]


@pytest.mark.parametrize("lazy", [False, True])
def test_restricted_and_unlisted_topics_and_messages_need_the_private_scope(world, connect, lazy):
    world.forum.lazy_load_categories = lazy
    restricted = world.create_post("Staff", category=world.create_category("Staff", restricted=True))
    unlisted, message = world.create_post("Unlisted"), world.create_post("Message", category=None)
    world.topic(unlisted).visible = False
    world.edit_category(1, about=int(about := world.create_post("About the General category")))
    public, private = connect(), connect(private=True)
    assert revisions(public) == {}
    assert [public.post(topic) for topic in (restricted, unlisted, message, about)] == [None] * 4
    assert list(revisions(private)) == [restricted, unlisted]
    assert [private.post(topic).category for topic in (restricted, unlisted, message)] == ["Staff", "General", ""]
    assert private.post(about) is None


@pytest.mark.parametrize(("user", "detailed_404"), [("system", False), ("tagger", False), ("tagger", True)])
def test_a_topic_that_is_deleted_moved_or_hidden_is_gone(world, connect, user, detailed_404):
    world.forum.detailed_404 = detailed_404
    forum = connect(user)
    deleted, moved, converted, flagged, withdrawn = topics = [world.create_post("Topic") for _ in range(5)]
    assert all(map(forum.post, topics))
    world.delete_post(deleted)
    world.topic(moved).category = world.create_category("Staff", restricted=True)
    world.topic(converted).category = None
    world.topic(flagged).posts[0].hidden = world.topic(withdrawn).posts[0].user_deleted = True
    assert [forum.post(topic) for topic in [*topics, "999"]] == [None] * 6


def test_a_topic_in_a_muted_category_is_not_listed_but_is_polled_or_read(world, forum):
    since, topic = world.forum.now(), world.create_post("Topic", category=world.create_category("Muted", muted=True))
    assert revisions(forum) == {}
    world.edit_post(topic, body="After")
    assert list(forum.changed_since(since)) == [forum.post(topic)]


def test_a_category_that_becomes_restricted_is_noticed_without_a_list(world, forum):
    assert forum.post(topic := world.create_post("Topic"))
    world.edit_category(1, restricted=True)
    world.forum.clock_ahead = timedelta(seconds=15)
    assert forum.post(topic) is None


def test_a_revoked_key_does_not_make_topics_look_deleted(world, forum):
    topic, world.token = world.create_post("Topic"), "another"
    with pytest.raises(PlatformRefused):
        forum.post(topic)


@both_tag_forms
def test_the_revision_follows_what_is_learned_and_not_replies(world, connect):
    forum, topic = connect(private=True), world.create_post("Topic", tags=["soil", "seeds"])
    seen = [revisions(forum)[topic]]
    world.add_comment(topic, "A reply")
    world.topic(topic).tags.reverse()  # Discourse sorts them by popularity
    assert revisions(forum)[topic] == seen[0]
    for change in (
        lambda: world.edit_post(topic, title="Another title"),
        lambda: world.set_tags(topic, ["pests"]),
        lambda: world.rename_tag("pests", "slugs"),
        lambda: world.edit_category(1, name="Garden"),
        lambda: world.edit_category(1, restricted=True),
        lambda: world.close_post(topic),
    ):
        change()
        seen.append(revisions(forum)[topic])
    assert len(set(seen)) == 7


@both_tag_forms
def test_polling_sees_an_edit_of_the_body_only_among_the_newest_posts(world, forum):
    old = world.create_post("Old", "Before")
    for _ in range(50):
        world.add_comment(old, "A reply")
    recent, before, since = world.create_post("Recent", "Before"), revisions(forum), world.forum.now()
    world.edit_post(old, body="After")
    world.edit_post(recent, body="After")
    assert [(post.id, post.body) for post in forum.changed_since(since) if isinstance(post, Post)] == [
        (recent, "After")
    ]
    assert [topic for topic, now in revisions(forum).items() if now != before[topic]] == [recent] * world.forum.older


def test_polling_reads_past_pinned_topics_and_stops_at_older_ones(world, forum):
    world.forum.per_page = 2
    old = [world.create_post("Old") for _ in range(6)]
    world.topic(old[0]).pinned = world.topic(old[1]).pinned = True
    since, new = world.forum.now(), [world.create_post("New") for _ in range(3)]
    assert {summary.id for summary in forum.changed_since(since)} == {old[0], old[1], old[5], *new}


def test_a_quiet_poll_takes_three_requests(world, forum):
    world.create_post("Topic")
    world.requests.clear()
    list(forum.changed_since(world.forum.now()))
    assert len(world.requests) == 3


@pytest.mark.parametrize("path", ["/topics.json", "/latest.json?since=1"])
def test_the_stand_in_fails_on_what_discourse_lacks(path):
    with pytest.raises(AssertionError, match="Discourse has no"), DiscourseWorld() as world:
        httpx.get(world.url + path, trust_env=False)

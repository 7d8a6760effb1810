"""Applying tags and commenting, on every platform."""

import time

import pytest

from tagstream.events import now_ms
from tagstream.messages_pb2 import WRITE_STATE_DONE, WRITE_STATE_FAILED
from tagstream_services.connectors.platforms.base import Scope, TagChange
from tagstream_services.sites.policy import change_policy, site_policy
from tests.connectors.connected import SITE, fill, new_post, text_about
from tests.connectors.faults import crash_after, lose_the_answer, lose_the_request, once, refuse


def test_our_tag_is_learned_only_once_a_person_has_edited_the_tags_and_kept_it(platform, site):
    fingerprint, (kept, removed, untouched) = site.fingerprint, [new_post(platform) for _ in range(3)]
    site.catch_up()
    assert [platform.tags_of(post) for post in (kept, removed, untouched)] == [{"login"}] * 3
    platform.edit_post(untouched, title="The password is still not accepted")
    platform.add_comment(untouched, "This happens to others as well.")
    assert site.catch_up().fingerprint == fingerprint
    assert site.counts == (0, 0, 3)

    platform.set_tags(kept, ["login", "urgent"])
    platform.set_tags(removed, [])
    site.catch_up()
    platform.edit_post(removed, title="The password and the session cookie expired at logout")
    site.catch_up()
    assert [site.learned(post) for post in (kept, removed, untouched)] == [{"login", "urgent"}, None, None]
    assert (platform.tags_of(removed), site.entry(removed).rejected_tags.names) == (set(), ["login"])
    assert site.counts == (1, 1, 1)
    assert [(write.post, write.state) for write in site.writes] == [
        (post, WRITE_STATE_DONE) for post in (kept, removed, untouched)
    ]


def test_renaming_or_deleting_a_tag_confirms_and_rejects_nothing(platform, site):
    renamed, deleted = new_post(platform), new_post(platform, "network")
    site.catch_up()
    platform.rename_tag("login", "sign-in")
    platform.delete_tag("network")
    site.catch_up()
    assert (site.learned(renamed), site.entry(renamed).machine_tags.names) == (None, ["sign-in"])
    assert site.counts == (0, 0, 1)
    platform.set_tags(deleted, ["urgent"])
    assert site.catch_up().learned(deleted) == {"urgent"}


@pytest.mark.parametrize("platform", ["gitea", "github"], indirect=True)  # Discourse keeps no revision of it
def test_an_edit_that_a_person_takes_back_confirms_too(platform, site):
    post = new_post(platform)
    site.catch_up()
    platform.set_tags(post, ["login", "urgent"])
    platform.set_tags(post, ["login"])
    assert site.catch_up().learned(post) == {"login"}


def test_a_bots_edit_confirms_nothing(gitea, connect, monkeypatch):
    fill(gitea)
    site, post = connect(gitea, "apply"), new_post(gitea)
    site.catch_up()
    gitea.set_tags(post, ["login", "urgent"])
    monkeypatch.setattr(site.platform, "tag_changes", lambda _: [TagChange("urgent", True, "bot")])
    assert site.catch_up().learned(post) == {"urgent"}


def test_a_tag_that_a_person_sets_during_our_write_stays_and_confirms_nothing(platform, site, monkeypatch):
    post = new_post(platform)
    once(monkeypatch, site.platform, "add_tags", lambda call: (platform.set_tags(post, ["urgent"]), call())[1])
    site.catch_up().catch_up()
    assert (platform.tags_of(post), site.learned(post)) == ({"login", "urgent"}, {"urgent"})


def test_a_tag_that_was_removed_before_we_saw_the_post_is_not_applied(platform, site):
    post = new_post(platform, tags=["login"])
    platform.set_tags(post, [])
    site.catch_up()
    assert not platform.tags_of(post)


def test_which_posts_are_written_to(gitea, connect):
    fill(gitea)
    gitea.create_tag("needs-triage")
    site = connect(gitea, "apply")
    change_policy(site.store, SITE, lambda policy: policy.block("needs-triage"))
    from_template, closed, tagged = (new_post(gitea, tags=tags) for tags in (["needs-triage"], [], ["urgent"]))
    gitea.close_post(closed)
    unknown = gitea.create_post("Zebras juggle marmalade")
    site.catch_up()
    assert [write.post for write in site.writes] == [from_template]
    assert gitea.tags_of(from_template) == {"needs-triage", "login"}
    assert not gitea.tags_of(closed) | gitea.tags_of(unknown)

    also = new_post(gitea, "printing", ["urgent"])
    connect(gitea, "apply", also_tagged=True).catch_up()
    assert (gitea.tags_of(also), gitea.tags_of(tagged)) == ({"urgent", "printing"}, {"urgent"})

    for settings in ({"mode": "watch"}, {"mode": "apply", "precision": 0.999}):
        post = new_post(gitea, "network")
        connect(gitea, **settings).catch_up()
        assert (gitea.tags_of(post), gitea.comments_of(post)) == (set(), [])


@pytest.mark.parametrize("fault", [lose_the_answer, lose_the_request, crash_after])
def test_a_write_without_an_answer_is_made_once(platform, connect, monkeypatch, fault):
    fill(platform)
    for mode, method in (("comment", "add_comment"), ("apply", "add_tags")):
        site, post = connect(platform, mode), new_post(platform)
        once(monkeypatch, site.platform, method, fault)
        if fault is crash_after:
            with pytest.raises(KeyboardInterrupt):
                site.catch_up()
            site = connect(platform, mode)
        site.catch_up().catch_up()
        states = [write.state for write in site.writes if write.post == post]
        assert states == [WRITE_STATE_FAILED] * (fault is lose_the_request) + [WRITE_STATE_DONE]
        assert len(platform.comments_of(post)) == (mode == "comment")
        assert (platform.tags_of(post), site.learned(post)) == ({"login"} if mode == "apply" else set(), None)


@pytest.mark.parametrize(
    ("was_made", "persons_tags", "learned"),
    [(True, [], None), (True, ["login", "urgent"], {"login", "urgent"}), (False, ["login"], {"login"})],
)
def test_what_a_person_does_while_we_are_down_after_a_write_counts(
    platform, site, connect, monkeypatch, was_made, persons_tags, learned
):
    post = new_post(platform)
    once(monkeypatch, site.platform, "add_tags", lambda call: crash_after(call if was_made else list))
    with pytest.raises(KeyboardInterrupt):
        site.catch_up()
    platform.set_tags(post, persons_tags)
    assert connect(platform, "apply").catch_up().learned(post) == learned
    assert platform.tags_of(post) == set(persons_tags)


def test_a_refused_write_is_logged_and_not_repeated(gitea, connect, monkeypatch):
    fill(gitea)
    site, post = connect(gitea, "apply"), new_post(gitea)
    once(monkeypatch, site.platform, "add_tags", refuse)
    site.catch_up().catch_up()
    assert [(write.state, write.error) for write in site.writes] == [(WRITE_STATE_FAILED, "it answered 403")]
    gitea.set_tags(post, ["login"])
    assert site.catch_up().learned(post) == {"login"}


def test_tags_that_were_added_before_a_refusal_stay_ours(platform, site, monkeypatch):
    post = new_post(platform)
    once(monkeypatch, site.platform, "add_tags", lambda call: refuse(call()))
    site.catch_up().catch_up()
    assert (platform.tags_of(post), site.learned(post), site.counts) == ({"login"}, None, (0, 0, 1))
    assert [write.state for write in site.writes] == [WRITE_STATE_DONE]


def test_the_same_tag_that_a_person_sets_just_before_us_is_theirs(platform, site, monkeypatch):
    post = new_post(platform)
    once(monkeypatch, site.platform, "add_tags", lambda call: (platform.set_tags(post, ["login"]), call())[1])
    assert site.catch_up().catch_up().learned(post) == {"login"}
    assert (site.undo(), platform.tags_of(post)) == ({}, {"login"})


def test_a_write_settles_from_when_its_request_has_ended(gitea, connect, monkeypatch):
    fill(gitea)
    site, post, late = connect(gitea, "comment"), new_post(gitea), []
    monkeypatch.setattr("tagstream_services.connectors.writer.SETTLE_SECONDS", 60)
    clock = [now_ms()]
    monkeypatch.setattr("tagstream_services.connectors.writer.now_ms", lambda: clock[0])

    def time_out(call):
        clock[0] += 120_000
        lose_the_request(late.append(call))

    once(monkeypatch, site.platform, "add_comment", time_out)
    site.catch_up().catch_up()
    assert not gitea.comments_of(post)
    late[0]()
    clock[0] += 60_000
    assert [write.state for write in site.catch_up().writes] == [WRITE_STATE_DONE]
    assert len(gitea.comments_of(post)) == 1


@pytest.mark.parametrize("platform", ["discourse", "discourse with strings"], indirect=True)
def test_what_confirms_our_tag_on_a_forum_where_we_are_the_system_account(platform, connect):
    fill(platform)
    site = connect(platform, "apply", user=None)
    by_system, person_then_bot = new_post(platform), new_post(platform)
    site.catch_up()
    platform.set_tags(by_system, ["login", "urgent"], "system")
    platform.set_tags(person_then_bot, ["login", "urgent"])
    platform.set_tags(person_then_bot, ["login", "urgent", "network"], "discobot")
    site.catch_up()
    assert (site.learned(by_system), site.learned(person_then_bot)) == ({"urgent"}, {"login", "urgent", "network"})


@pytest.mark.parametrize("platform", ["discourse with strings"], indirect=True)
def test_renaming_another_tag_confirms_nothing_where_names_are_ids(platform, site):
    change_policy(site.store, SITE, lambda policy: policy.block("urgent"))
    post = new_post(platform, tags=["urgent"])
    site.catch_up()
    platform.rename_tag("urgent", "pressing")
    site.catch_up()
    assert (site.learned(post), site.entry(post).machine_tags.names) == ({"pressing"}, ["login"])


@pytest.mark.parametrize("platform", ["discourse"], indirect=True)
def test_a_post_from_before_the_import_is_not_new_once_it_comes_into_scope(platform, connect):
    fill(platform)
    staff = platform.create_category("Staff", restricted=True)
    earlier = platform.create_post(*text_about("login"), category=staff)
    time.sleep(1)  # the platform's clock is read in whole seconds
    connect(platform, "apply", user=None)
    later = platform.create_post(*text_about("login"), category=staff)
    connect(platform, "apply", user=None, scope=Scope(private=True)).catch_up()
    assert (platform.tags_of(earlier), platform.tags_of(later)) == (set(), {"login"})


def test_a_second_follower_measures_precision_on_what_the_first_has_read(gitea, connect):
    fill(gitea, 3)
    first, second = connect(gitea), connect(gitea)
    for _ in range(5):
        new_post(gitea, tags=["login"])
    posts = [one.catch_up().sync.monitor.threshold(0.9, site_policy(one.store, SITE)).posts for one in (first, second)]
    assert posts[0] == posts[1] >= 5


def test_the_sites_rules_bind_what_is_applied(gitea, connect):
    fill(gitea)
    site = connect(gitea, "apply", also_tagged=True)
    change_policy(site.store, SITE, lambda policy: policy.group("area", ["login", "urgent"]))
    ruled_out, allowed = new_post(gitea, "login", ["urgent"]), new_post(gitea, "printing", ["urgent"])
    site.catch_up()
    assert (gitea.tags_of(ruled_out), gitea.tags_of(allowed)) == ({"urgent"}, {"urgent", "printing"})

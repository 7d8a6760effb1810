"""A curator's accepted findings reach the platform."""

import pytest

from tagstream.errors import Unavailable
from tagstream_services.connectors.backfill import back_fill_obstacle, request_back_fill
from tagstream_services.connectors.follower import Follower
from tagstream_services.operations.reviews import VerdictRefused, reviewed_findings, set_verdict
from tagstream_services.sites.connection import Connection, set_connection
from tagstream_services.sites.policy import change_policy
from tests.connectors.connected import SITE, fill, new_post
from tests.connectors.faults import crash_after, lose_the_answer, lose_the_request, once, refuse
from tests.connectors.processes import Following
from tests.kafka.pipeline import eventually
from tests.replay.commands import run


@pytest.fixture
def curated(connect, monkeypatch):
    """Starts a connector that may back-fill."""
    monkeypatch.setattr("tagstream_services.connectors.backfill.SETTLE_SECONDS", 0)

    def start(world, mode="watch"):
        site = connect(world, mode, start=False)
        set_connection(site.store, SITE, Connection(world.platform, world.url, "source"))
        site.follower = Follower(site.sync, 0.05, back_fill=True)
        site.follower.start()
        return site

    return start


def apply(site, *changes):
    """Each is a post and its tag, with + or - in front."""
    for post, tag in changes:
        set_verdict(site.store, SITE, post, tag[1:], "missing" if tag[0] == "+" else "doubtful", "accepted")
    request_back_fill(site.store, SITE)


def outcomes(site):
    return {(row.id, row.tag): row.error or row.state for row in reviewed_findings(site.store, SITE)}


def test_accepted_tags_are_added_and_removed_and_learned_as_a_persons(platform, curated):
    login, printing, *_ = fill(platform, 4)  # Discourse lists only the tags that a post has
    site = curated(platform)
    set_verdict(site.store, SITE, printing, "printing", "doubtful", "dismissed")
    apply(site, (login, "-login"), (login, "+network"), (printing, "+urgent"))
    set_verdict(site.store, SITE, printing, "urgent", "missing", None)
    site.catch_up()
    assert (platform.tags_of(login), platform.tags_of(printing)) == ({"network"}, {"printing"})
    assert site.learned(login) == {"network"}
    assert (site.entry(login).machine_tags.names, site.entry(login).rejected_tags.names) == ([], ["login"])
    assert outcomes(site) == {
        (login, "login"): "applied",
        (login, "network"): "applied",
        (printing, "printing"): "dismissed",
    }
    with pytest.raises(VerdictRefused, match="undo it on the platform"):
        set_verdict(site.store, SITE, login, "network", "missing", None)


# Discourse keeps no trace of a change that its editor takes back within minutes.
@pytest.mark.parametrize("platform", ["gitea", "github"], indirect=True)
def test_a_persons_later_change_stays(platform, curated):
    first, second, third = fill(platform, 3)
    site = curated(platform)
    apply(site, (first, "+urgent"), (second, "-printing"), (third, "+urgent"))
    for post, tags in [(first, ["login", "urgent"]), (first, ["login"]), (second, []), (second, ["printing"])]:
        platform.set_tags(post, tags)
    platform.set_tags(third, ["login"])
    site.catch_up()
    assert [platform.tags_of(post) for post in (first, second, third)] == [{"login"}, {"printing"}, {"login", "urgent"}]
    assert outcomes(site) == {
        (first, "urgent"): "the post has had the tag, and it was removed",
        (second, "printing"): "the tag was removed before, and has been put back",
        (third, "urgent"): "applied",
    }


@pytest.mark.parametrize("fault", [lose_the_request, lose_the_answer, crash_after])
@pytest.mark.parametrize(
    ("method", "change", "wanted"), [("add_tags", "+urgent", {"login", "urgent"}), ("remove_tags", "-login", set())]
)
def test_a_change_takes_effect_once(gitea, curated, monkeypatch, fault, method, change, wanted):
    (post,) = fill(gitea, 1)
    site = curated(gitea)
    apply(site, (post, change))
    once(monkeypatch, site.platform, method, fault)
    with pytest.raises((Unavailable, KeyboardInterrupt)):
        site.catch_up()
    if fault is crash_after:
        gitea.set_tags(post, wanted := {"login"})  # a person takes it back before the next start
        site = curated(gitea)
    assert (gitea.tags_of(post) == wanted) == (fault is not lose_the_request)
    site.catch_up()
    assert gitea.tags_of(post) == (site.learned(post) or set()) == wanted
    assert (outcomes(site)[post, change[1:]] == "applied") == (fault is not crash_after)


def test_a_refusal_is_shown_and_can_be_tried_again(gitea, curated, monkeypatch):
    (post,) = fill(gitea, 1)
    site = curated(gitea)
    apply(site, (post, "+urgent"), (post, "+unheard-of"))
    once(monkeypatch, site.platform, "add_tags", refuse)
    assert outcomes(site.catch_up())[post, "urgent"] == "it answered 403"
    apply(site)
    assert outcomes(site.catch_up()) == {
        (post, "urgent"): "applied",
        (post, "unheard-of"): "the platform has no such tag",
    }


def test_the_sites_rules_bind_a_posts_changes_together(gitea, curated):
    login, printing, network = fill(gitea, 3)
    site = curated(gitea)
    change_policy(site.store, SITE, lambda policy: policy.group("area", ["login", "printing", "network"], 1, 1))
    change_policy(site.store, SITE, lambda policy: policy.restrict("urgent", ["incidents"]))
    apply(
        site,
        (login, "+network"),
        (login, "+urgent"),
        (printing, "-printing"),
        (network, "+login"),
        (network, "-network"),
    )
    site.catch_up()
    assert [gitea.tags_of(post) for post in (login, printing, network)] == [{"login"}, {"printing"}, {"login"}]
    assert "Choose exactly 1 of" in outcomes(site)[printing, "printing"]
    assert outcomes(site)[login, "network"] == "the site's rules do not allow the tag on this post"


def test_verdicts_follow_a_rename_on_either_side(gitea, curated):
    login, printing = fill(gitea, 2)
    site = curated(gitea)
    change_policy(site.store, SITE, lambda policy: policy.alias("urgent", "blocker"))
    set_verdict(site.store, SITE, printing, "printing", "doubtful", "dismissed")
    apply(site, (login, "+blocker"), (printing, "+network"))
    gitea.rename_tag("printing", "printers")
    gitea.rename_tag("network", "net")
    site = curated(gitea).catch_up()
    assert (gitea.tags_of(login), gitea.tags_of(printing)) == ({"login", "urgent"}, {"printers", "net"})
    assert outcomes(site)[printing, "printers"] == "dismissed"


def test_an_import_queues_nothing(gitea, curated, tmp_path):
    (post,) = fill(gitea, 1)
    apply(site := curated(gitea), (post, "+urgent"))
    run("export", file := tmp_path / "site.jsonl.gz", "--state", tmp_path / "state")
    run("import", file, "--site", "copy", "--state", tmp_path / "state")
    assert [row.state for row in reviewed_findings(site.store, "copy")] == ["accepted"]


def test_a_posts_other_machine_tags_stay_unconfirmed(gitea, curated):
    fill(gitea)
    site = curated(gitea, "apply")
    post = new_post(gitea)
    apply(site.catch_up(), (post, "+urgent"))
    assert (site.catch_up().learned(post), site.entry(post).machine_tags.names) == ({"urgent"}, ["login"])


def test_changes_wait_for_a_running_connector_that_may_write(gitea, connect, tmp_path):
    first, second = fill(gitea, 2)
    watching, place = connect(gitea), ["--state", tmp_path / "state"]
    assert "no connector" in back_fill_obstacle(watching.store, SITE)
    run("connect", "gitea", gitea.url, "--once", *place)
    run("review", "accept", first, "urgent", "missing", *place)
    assert "may not change tags: run `tagstream connect` with --back-fill" in run("review", "apply", *place).stderr
    assert outcomes(watching.catch_up()) == {(first, "urgent"): "queued"}

    with Following(tmp_path / "connector", gitea.token, "gitea", gitea.url, "--back-fill", *place):
        eventually(lambda: "urgent" in gitea.tags_of(first))
        run("review", "accept", second, "printing", "doubtful", *place)
        assert "Warning" not in run("review", "apply", *place).stderr
        eventually(lambda: set(outcomes(watching).values()) == {"applied"})
    assert not gitea.tags_of(second)

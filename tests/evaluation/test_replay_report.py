"""The figures of the real pipeline, through the command line."""

import json
import random
from contextlib import closing

import pytest
from click.testing import CliRunner

from tagstream.errors import InvalidSetting
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.cli import tagstream
from tagstream_services.sites.policy import change_policy


@pytest.fixture
def replay(tmp_path):
    def run(posts, *flags, as_json=True):
        (tmp_path / "posts.jsonl").write_text("".join(json.dumps(post) + "\n" for post in posts))
        command = ["replay", tmp_path / "posts.jsonl", "--state", tmp_path / "state", *["--json"] * as_json, *flags]
        ended = CliRunner().invoke(tagstream, list(map(str, command)), catch_exceptions=False)
        return json.loads(ended.stdout) if as_json else ended.output

    return run


def posts_on_topics(count):
    """Each has words of its topic, and words of its own by which a model that had learned it would know it."""
    chance = random.Random(0)

    def words(count):
        return ["".join(chance.choices("bcdfghklmnprstvz", k=7)) for _ in range(count)]

    topics = {f"topic{rank}": words(6) for rank in range(1, 21)}
    tags = chance.choices(list(topics), [1 / rank for rank in range(1, 21)], k=count)
    return [
        {"id": number, "text": " ".join(chance.sample(topics[tag], 2) + words(3)), "tags": [tag]}
        for number, tag in enumerate(tags)
    ]


def test_shuffled_tags_fall_to_the_baseline(replay):
    posts = posts_on_topics(1500)
    assert replay(posts, "--site", "true")["precision_at_1"] > 0.85

    tags = random.Random(1).sample([post["tags"] for post in posts], len(posts))
    shuffled = [post | {"tags": other} for post, other in zip(posts, tags, strict=True)]
    figures = replay(shuffled, "--site", "shuffled")
    assert figures["tested"] == len(posts)
    for measure in ("precision_at_1", "recall_at_5"):
        assert figures[measure] < figures["baseline"][measure] + 0.03


def test_the_page_and_the_json_hold_the_same_figures(replay, tmp_path):
    figures = replay(posts_on_topics(120), "--report", tmp_path / "report.html")
    assert (figures["events"], figures["posts"], figures["rejected"]) == (120, 120, 0)
    assert figures["tags"] == len(figures["by_tag"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"was right for {figures['precision_at_1']:.0%} of them" in page
    assert f"Macro F1</th><td>{figures['macro_f1']:.3f}<" in page


def test_a_second_replay_has_no_tests_keeps_the_report_and_says_why(replay, tmp_path):
    posts, report = posts_on_topics(40), tmp_path / "report.html"
    assert replay(posts, "--report", report)["tested"] == 40
    good = report.read_bytes()
    said = replay(
        [*posts, {"id": "u", "text": "untagged"}, {"id": 0, "deleted": True}], "--report", report, as_json=False
    )
    assert report.read_bytes() == good
    assert "report.html is left as it was. The replay had 42 events, but no post that both had tags and was new" in said
    assert "give a new --site or --state" in said
    assert "Not tested: 40 posts already learned, 1 post without tags, 1 deletion." in said


def test_a_suggestion_of_a_tags_new_name_is_right_for_a_post_with_the_old_one(replay, tmp_path):
    posts = posts_on_topics(120)
    with closing(SqliteStore(tmp_path / "state")) as store:
        change_policy(store, "renamed", lambda policy: policy.alias("topic1", "between").alias("between", "newest"))
    plain, renamed = (replay(posts, "--site", site)["by_tag"][0] for site in ("plain", "renamed"))
    assert (plain["tag"], renamed["tag"], renamed["uses"]) == ("topic1", "newest", plain["uses"])
    assert renamed["recall_at_5"] == pytest.approx(plain["recall_at_5"], abs=0.1)


@pytest.mark.parametrize(
    ("path", "cause"), [("absent/report.html", "No such file"), ("posts.jsonl", "the file to be replayed")]
)
def test_a_bad_report_path_is_refused_before_the_replay(replay, tmp_path, path, cause):
    with pytest.raises(InvalidSetting, match=f"cannot write the report to .*{cause}"):
        replay(posts_on_topics(1), "--report", tmp_path / path)
    assert not (tmp_path / "state").exists()

import pytest

from benchmarks.datasets import first_choice_macro_f1, plain_text
from benchmarks.svm import tuned_svm
from tests.replay.commands import posts


def test_peers_read_the_words_of_a_whole_post_and_no_markup():
    post = {"text": "Title", "category": "Bug", "body": "<h2>Steps</h2><p>Open <b>it</b></p><pre>run()</pre>"}
    assert sorted(plain_text(post, 2).split()) == ["Bug", "Open", "Steps", "Title", "Title", "it", "run()"]


def test_macro_f1_counts_first_choices_and_no_suggestion_as_a_miss():
    truths = [{"tags": [tag]} for tag in ("bug", "bug", "Feature", "feature")]
    offered = [["bug", "feature"], ["feature", "bug"], ["feature"], []]
    assert first_choice_macro_f1(offered, truths) == pytest.approx((2 / 3 + 1 / 2) / 2)


@pytest.mark.parametrize("language", ["en", "fi"])
def test_the_svm_ranks_the_tags(language):
    offered = tuned_svm(posts(30), language)(["a dull blade", {"text": "Help", "body": "<p>grind espresso</p>"}])
    assert [tags[0] for tags in offered] == ["knives", "coffee"]

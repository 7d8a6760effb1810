"""The rule that bounds a post's terms times its tags."""

import pytest

from tagstream.events import MAX_TAGS
from tagstream.learning_cost import MAX_COUNTS
from tagstream.ledger import entry_for
from tagstream.messages_pb2 import Event, Tags

WORDS = [f"word{number}" for number in range(1000)]


def learned(terms, tags):
    return entry_for(Event(id="1", tags=Tags(names=tags)), " ".join(terms)).terms.split()


@pytest.mark.parametrize("tags", [0, 1, 10])
def test_a_long_post_with_the_usual_number_of_tags_is_learned_whole(tags):
    assert learned(WORDS * 2, WORDS[:tags]) == WORDS * 2


@pytest.mark.parametrize("tags", [11, 37, MAX_TAGS])
def test_past_the_bound_the_first_content_words_are_learned(tags):
    assert learned(["_the", "-ung", *WORDS], WORDS[:tags]) == WORDS[: MAX_COUNTS // tags]


def test_spellings_of_one_tag_count_once():
    assert learned(WORDS, ["bread" + " " * spaces for spaces in range(MAX_TAGS)]) == WORDS

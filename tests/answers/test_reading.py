import pytest

from tagstream.answers.ask import analyse
from tagstream.answers.sentences import LONGEST_SENTENCE, relevant_sentences


@pytest.mark.parametrize(
    ("text", "wanted", "focus"),
    [
        ("By whom was the club founded?", "person", None),
        ("Which painter cut off his ear?", "person", "painter"),
        ("In what year did the war end?", "date", "year"),
        ("What's the capital of Peru?", "place", "capital"),
        ("Name a river in Spain.", "place", "river"),
        ("How many legs does a spider have?", "count", "leg"),
        ("How long did the trial last?", "duration", None),
        ("How long is the Nile?", "measure", None),
        ("What kind of animal is an okapi?", "kind", "animal"),
        ("What is the name of the company that makes Lego?", "organisation", "company"),
        ("What does NASA stand for?", "expansion", None),
    ],
)
def test_question_types(parser, text, wanted, focus):
    ask = analyse(parser.parse([text])[0])
    assert (ask.wanted, ask.focus and ask.focus.lemma) == (wanted, focus)


def test_candidates_leave_out_pronouns_and_the_question_s_own_words(reading):
    phrases = reading("Who beat Tennessee?", "They say that the Rams beat Tennessee on Sunday.").phrases
    assert [phrase.text for phrase in phrases] == ["Rams", "Sunday"]


def test_features_see_through_the_passive_and_synonyms(reading):
    read = reading("Who founded the club?", "The club was established by Anna Berg for Tom Hill.")
    column = read.features[:, read.feature_names.index("same function and predicate")]
    assert dict(zip((phrase.text for phrase in read.phrases), column, strict=True)) == {"Anna Berg": 1, "Tom Hill": 0}


def test_distances_count_dependencies(parser):
    (parse,) = parser.parse(["The dog chased a cat"])
    assert parse.distances(parse.words[0]) == [0, 1, 2, 4, 3]


def test_sentences_end_at_stops_paragraphs_and_list_items_only():
    reply = "Ask Dr. Lee or J. Smith. It is 2.5 m\nlong!  Or not\n\nsee below\n- one\n- two"
    excerpts = sorted(relevant_sentences("Why?", [reply]))
    expected = ["Ask Dr. Lee or J. Smith.", "It is 2.5 m\nlong!", "Or not", "see below", "- one", "- two"]
    assert [excerpt.text for excerpt in excerpts] == expected
    assert [excerpt.start for excerpt in excerpts] == [reply.index(text) for text in expected]


def test_an_endless_sentence_is_cut_between_words():
    words = [f"word{number}" for number in range(400)]
    excerpts = sorted(relevant_sentences("Why?", [" ".join(words)]))
    assert max(len(excerpt.text) for excerpt in excerpts) <= LONGEST_SENTENCE
    assert [word for excerpt in excerpts for word in excerpt.text.split()] == words

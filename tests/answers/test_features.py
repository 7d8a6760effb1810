import pytest

from tagstream.answers.question_analysis import analyse_question
from tagstream.answers.sentences import MAX_SENTENCE_LENGTH, relevant_sentences


@pytest.mark.parametrize(
    ("text", "question_type", "focus"),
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
def test_question_types(parser, text, question_type, focus):
    analysis = analyse_question(parser.parse([text])[0])
    assert (analysis.type, analysis.focus and analysis.focus.lemma) == (question_type, focus)


def test_candidates_leave_out_pronouns_and_the_question_s_own_words(features_of):
    phrases = features_of("Who beat Tennessee?", "They say that the Rams beat Tennessee on Sunday.").phrases
    assert [phrase.text for phrase in phrases] == ["Rams", "Sunday"]


def test_features_see_through_the_passive_and_synonyms(features_of):
    found = features_of("Who founded the club?", "The club was established by Anna Berg for Tom Hill.")
    column = found.features[:, found.feature_names.index("same function and predicate")]
    assert dict(zip((phrase.text for phrase in found.phrases), column, strict=True)) == {"Anna Berg": 1, "Tom Hill": 0}


def test_distances_count_dependencies(parser):
    (parse,) = parser.parse(["The dog chased a cat"])
    assert parse.distances(parse.words[0]) == [0, 1, 2, 4, 3]


def test_sentences_end_at_stops_paragraphs_and_list_items_only():
    reply = "QuestionAnalysis Dr. Lee or J. Smith. It is 2.5 m\nlong!  Or not\n\nsee below\n- one\n- two"
    sentences = sorted(relevant_sentences("Why?", [reply]))
    expected = ["QuestionAnalysis Dr. Lee or J. Smith.", "It is 2.5 m\nlong!", "Or not", "see below", "- one", "- two"]
    assert [sentence.text for sentence in sentences] == expected
    assert [sentence.start for sentence in sentences] == [reply.index(text) for text in expected]


def test_an_endless_sentence_is_cut_between_words():
    words = [f"word{number}" for number in range(400)]
    sentences = sorted(relevant_sentences("Why?", [" ".join(words)]))
    assert max(len(sentence.text) for sentence in sentences) <= MAX_SENTENCE_LENGTH
    assert [word for sentence in sentences for word in sentence.text.split()] == words

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st

from tagstream.answers.questions import answer_to_json
from tagstream.errors import InvalidPost, InvalidSetting
from tagstream.messages_pb2 import Question
from tagstream_services.answerer import Answerer


@pytest.fixture(scope="module")
def answerer():
    return Answerer()


@pytest.fixture(scope="module")
def ask(answerer, question):
    return lambda *texts: answer_to_json(answerer([question(*texts)])[0])


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ("When was Mozart born?", "Mozart was born in Salzburg in 1756 and died in 1791.", "1756"),
        ("Where was Mozart born?", "Mozart was born in Salzburg in 1756 and died in 1791.", "Salzburg"),
        ("When was Mozart born?", "1756", "1756"),
        ("How many moons does Mars have?", "Mars has two moons, found in 1877.", "two"),
        ("How long should I boil an egg?", "I boil mine for 7 minutes, then put 2 eggs on ice.", "7 minutes"),
        ("How much does the board cost?", "In 2024 the board cost $80 (plus shipping).", "$80"),
        ("At what temperature should I bake rye?", "I bake rye at 230°C for 40 minutes.", "230°C"),
        ("What sport does Ana play?", "Ana left her job to play tennis.", "tennis"),
        ("Who wrote Dracula?", "Fun one 🧛!\r\n\r\n  It was **Bram Stoker** who wrote Dracula.", "Bram Stoker"),
        ("Who wrote Dracula?", "Bram\nStoker wrote Dracula.", "Bram\nStoker"),
        ("Who wrote Dracula ?", "`` Dracula '' -LRB- 1897 -RRB- was written by Bram Stoker .", "Bram Stoker"),
        ("Who painted Guernica?", "By [Pablo Picasso](https://example.org/Picasso), in 1937.", "Pablo Picasso"),
        ("Where is the Eiffel Tower?", '<p>The Eiffel Tower is in <a href="/x">Paris</a>.</p>', "Paris"),
    ],
)
def test_finds_the_answer_and_its_place(ask, text, reply, expected):
    answer = ask(text, "No idea, sorry.", reply)
    assert (answer["answer"], answer["passage"]) == (expected, 1)
    assert reply[answer["start"] : answer["end"]] == expected


@pytest.mark.parametrize("replies", [[], ["", " \n"], ["Thanks, I was wondering too.", "Try the library."]])
def test_gives_no_answer_when_nothing_is_plausible(ask, replies):
    nothing = {"id": "1", "answer": None, "passage": None, "start": None, "end": None, "confidence": 0}
    assert ask("When was Mozart born?", *replies) == nothing


@pytest.mark.parametrize(("most", "few"), [("1756", "1757"), ("1757", "1756")])
def test_replies_that_agree_win_and_raise_confidence(ask, most, few):
    replies = [f"Mozart was born in {year}." for year in (few, most, most, most)]
    agreed, split = ask("When was Mozart born?", *replies), ask("When was Mozart born?", *replies[:2])
    assert agreed["answer"] == most
    assert 1 > agreed["confidence"] > split["confidence"] > 0


def test_neither_order_nor_labels_sway_a_tie(ask):
    first, second = ({"text": f"Mozart was born in {year}."} for year in (1756, 1757))
    answers = {
        ask("When was Mozart born?", *replies)["answer"]
        for replies in ([first, second], [second, first], [second | {"answers": ["1757"]}, first])
    }
    assert len(answers) == 1


def test_finds_the_one_relevant_sentence_of_a_long_thread(ask):
    filler = " ".join(f"My uncle moved house in {year}." for year in range(1900, 2000))
    assert ask("When was Mozart born?", filler, f"{filler} Mozart was born in 1756. {filler}")["answer"] == "1756"


PIECES = [
    "Mozart",
    "born",
    "who",
    "1756",
    "İß",
    "e\u0301",
    "🎻",
    "\0",
    "\r\n",
    "\xa0",
    " ",
    ". ",
    "-LRB-",
    "<b>",
    "$",
    "°",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(texts, texts, texts)
def test_offsets_hold_whatever_surrounds_the_answer(ask, before, after, other):
    replies = [other, f"{before}\n\nMozart was born in 1756.\n\n{after}"]
    answer = ask("When was Mozart born?", *replies)
    assert replies[answer["passage"]][answer["start"] : answer["end"]] == answer["answer"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(texts.filter(str.strip), texts)
def test_any_text_gets_a_result(ask, text, reply):
    assert 0 <= ask(text, reply)["confidence"] <= 1


def test_answers_keep_the_batch_order_site_and_id(answerer):
    batch = [Question(site=site, id=id, question="Why?") for site, id in [("b", "2"), ("", "1")]]
    assert [(answer.site, answer.id) for answer in answerer(batch)] == [("b", "2"), ("", "1")]


def test_refuses_a_message_past_a_limit(answerer):
    with pytest.raises(InvalidPost, match="question has 1001 characters; the limit is 1000"):
        answerer([Question(id="1", question="x" * 1001)])


def test_a_missing_model_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(spacy.util, "is_package", lambda name: False)
    with pytest.raises(InvalidSetting, match="make models"):
        Answerer()

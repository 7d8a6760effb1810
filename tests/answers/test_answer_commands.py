import json

import pytest
from click.testing import CliRunner

from tagstream.errors import InvalidInput
from tagstream_services.cli import tagstream


def run(*words, rows):
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    return CliRunner().invoke(tagstream, list(map(str, words)), input=lines)


def founded(year, place):
    passage = {"text": f"It was founded in {year} in {place}.", "answers": [place]}
    return {"id": year, "question": "When was the club founded?", "passages": [passage]}


def test_answer_writes_a_line_for_each_row_and_fails_if_one_was_bad():
    result = run("answer", "--input", "-", rows=[{"id": 1}, founded(1900, "Rome")])
    bad, good = map(json.loads, result.stdout.splitlines())
    assert (bad["answer"], bad["error"]) == (None, "line 1: question is missing")
    assert 0 < good.pop("confidence") < 1
    assert good == {"id": "1900", "answer": "1900", "passage": 0, "start": 18, "end": 22}
    assert "1 of the rows could not be read" in str(result.exception)


def test_answer_uses_what_train_answers_learned(tmp_path):
    model = tmp_path / "model.json"
    trained = run("train-answers", "-", "--output", model, rows=[founded(1900 + n, "Rome") for n in range(24)])
    assert "24 questions, 24 of them with an answer" in trained.stderr
    answered = run("answer", "--input", "-", "--answer-model", model, rows=[founded(1950, "Boston")])
    assert json.loads(answered.stdout)["answer"] == "Boston"


@pytest.mark.parametrize(
    ("output", "message"),
    [("model.json", "line 1: id is missing"), ("no/model.json", "no folder"), ("questions", "would replace")],
)
def test_training_stops_early_and_writes_nothing(tmp_path, output, message):
    file = tmp_path / "questions"
    file.write_text("{}\n")
    error = run("train-answers", file, "--output", tmp_path / output, rows=[]).exception
    assert isinstance(error, InvalidInput)
    assert message in str(error)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}\n"]

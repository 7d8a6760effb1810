import gzip
import json

import pytest

from tagstream.answers.questions import question_from_json, question_rows, read_questions
from tagstream.errors import InvalidPost

ROW = {"id": "1", "question": "Où?", "passages": [{"text": "À Paris.", "answers": ["Paris"]}]}
LINE = json.dumps(ROW, ensure_ascii=False)


@pytest.mark.parametrize(
    ("change", "field", "message"),
    [
        ({"id": None}, "id", "id is missing"),
        ({"id": ""}, "id", "id is missing"),
        ({"id": True}, "id", "id must be a string or a whole number"),
        ({"question": " "}, "question", "question is missing"),
        ({"question": "\ud800"}, "question", "surrogate"),
        ({"passages": None}, "passages", "passages is missing"),
        ({"passages": "Paris"}, "passages", "passages must be a list"),
        ({"passages": ["ok", {"body": "x"}]}, "passages[1]", r"passages\[1\] must be a string, or"),
        ({"passages": [{"text": "x", "answers": "x"}]}, "passages[0].answers", r"\[0\].answers must be a list of"),
        ({"passages": ["x"] * 1001}, "passages", "1001 items; the limit is 1000"),
        ({"passages": ["x" * 100_001] * 2}, "passages", "200002 characters; the limit is 200000"),
    ],
)
def test_a_bad_question_names_its_fault_and_field(change, field, message):
    with pytest.raises(InvalidPost, match=message) as raised:
        question_from_json(ROW | change, "site")
    assert raised.value.field == field


def test_a_bad_site_name_is_a_fault_of_the_question():
    with pytest.raises(InvalidPost, match="must be 1 to 64 letters") as raised:
        question_from_json(ROW, "no spaces")
    assert raised.value.field == "site"


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (f"\ufeff{LINE}\r\n\r\n".encode(), None),
        (gzip.compress(LINE.encode()), None),
        (LINE.encode("utf-16"), "utf-16"),
    ],
    ids=["windows", "gzip", "utf-16"],
)
def test_reads_files_as_people_save_them(tmp_path, content, encoding):
    (tmp_path / "questions").write_bytes(content)
    assert list(read_questions(str(tmp_path / "questions"), encoding)) == [question_from_json(ROW, "default")]


def test_a_bad_line_costs_only_itself(tmp_path):
    (tmp_path / "questions").write_text(f"{{oops\n\n[]\n{LINE}\n", encoding="utf-8")
    first, second, good = question_rows(str(tmp_path / "questions"))
    assert (first.line, second.line, second.reason, good.id) == (1, 3, "a question must be a JSON object", "1")

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from tagstream.answers.questions import read_questions
from tagstream.errors import InvalidPost
from tagstream.events import event_from_json
from tagstream.readers import BadRow, PostFile, ReadOptions
from tagstream_services.api import Site
from tests.gateway.served import refusal

TAGS = ["2024", "3.10", "3.1", "1e3", "2.0", "-5", "18446744073709551617"]
LIST = f"[{', '.join(TAGS)}]"
IDS = {
    **{text: text for text in ("1500000000000000001", "18446744073709551617", "-9223372036854775809", "9" * 200)},
    "1700000000.000100": "1700000000.000100",
    "9007199254740993.0": "9007199254740993",
    "7.0": "7",
    "1e3": "1000",
}


def read(content):
    Path("posts").write_text(content)
    with PostFile("posts", "s", ReadOptions()) as file:
        return [row.reason if isinstance(row, BadRow) else (row.id, row.tags.names[:]) for row in file]


@pytest.mark.parametrize("names", [("id", "text", "tags"), ("Post ID", "title", "labels")])
def test_json_lines(names):
    row = '{{"{}": %s, "{}": "a", "{}": %s}}\n'.format(*names)
    assert read("".join(row % (given, LIST) for given in IDS)) == [(post, TAGS) for post in IDS.values()]
    assert read(row % (1, 2024) + row % (2, "3.10")) == [("1", ["2024"]), ("2", ["3.10"])]


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        (LIST, TAGS),
        ("|".join(TAGS), TAGS),
        ("[2024]", ["2024"]),
        ('["tax, 1", 3.10]', ["tax, 1", "3.10"]),
        ("[3.10, 'it\\'s 2', 7]", ["3.10", "it's 2", "7"]),
        ("[2023 2024]", ["2023", "2024"]),
        ("[WIP]", ["[WIP]"]),
        ("[1]|[2]", ["[1]", "[2]"]),
    ],
)
def test_cells(cell, tags):
    assert read(f"id\ttext\ttags\n{'9' * 40}\ta\t{cell}\n") == [("9" * 40, tags)]


@pytest.mark.parametrize("tags", ["[true]", "[1, null]", '["a", 3.10, false]'])
def test_other_values_are_refused(tags, served):
    post = f'{{"id": 1, "text": "a", "tags": {tags}}}'
    for content in (post, f"id\ttext\ttags\n1\ta\t{tags}\n"):
        assert "list of strings or numbers" in read(content)[0]
    assert refusal(served.site()("PUT", "/posts/1", content=post)) == (422, "tags")


def test_a_number_beside_the_deepest_nesting_is_refused_or_read():
    [row] = read(f'{{"id": 1, "text": "a", "tags": [3.10], "more": {"[" * 1020}{"]" * 1020}}}')
    assert row == ("1", ["3.10"]) or "give it as a string" in row


def test_a_question_in_a_file():
    Path("q").write_text('{"id": 18446744073709551617, "question": "Who?", "passages": []}')
    assert [question.id for question in read_questions("q")] == ["18446744073709551617"]


def test_http(served):
    site = served.site()
    bulk = "\n".join(f'{{"id": {given}, "text": "tax", "tags": {LIST}}}' for given in IDS)
    assert site("POST", "/posts", content=bulk).json() == {"accepted": len(IDS), "refused": []}
    for given, post in IDS.items():
        assert site("PUT", f"/posts/{post}", content=f'{{"id": {given}, "text": "tax", "tags": {LIST}}}').is_success
    assert (site("GET", "").json()["posts"], set(site.suggested("tax", limit=9))) == (len(IDS), set(TAGS))

    site("PUT", "/moderation/aliases/2.0", content='{"target": 2.50}')
    site("PUT", "/moderation/aliases/-5", content='{"target": 5}')
    answer = site("POST", "/suggest", content='{"text": "tax", "tags": [3.10, 2024, 1e3, 18446744073709551617]}')
    assert {row["tag"] for row in json.loads(answer.text)["suggestions"]} == {"3.1", "2.50", "5"}


def test_python():
    with Site(state="s") as site:
        tags = [2024, np.int64(7), Decimal("3.10"), 2**64 + 1]
        site.learn({"id": post, "text": "tax", "tags": tags} for post in (2**64 + 1, 2**64 + 2, np.int64(3)))
        assert site.status()["posts"] == 3
        assert set(site.suggest("tax", tags=[2024]).tags) == {"7", "3.10", "18446744073709551617"}
        assert tags[0] == 2024


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"tags": [3.10]}, "give it as a string"),
        ({"tags": [np.True_]}, "strings or numbers"),
        ({"tags": [Decimal("nan")]}, "strings or numbers"),
        ({"tags": [10**5000]}, "limit is 256"),
        ({"id": 10**5000}, "limit is 256"),
        ({"id": 2.0**64}, "rounded"),
        ({"id": True}, "string or a number"),
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value)),
)
def test_python_values_that_name_nothing_exactly(fields, reason):
    with pytest.raises(InvalidPost, match=reason):
        event_from_json({"id": 1, "text": "a"} | fields, "s")

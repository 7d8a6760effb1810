from datetime import UTC, datetime
from itertools import combinations

import pytest

from tagstream.errors import InvalidInput
from tagstream.readers.post_file import SAMPLE_ROWS


@pytest.fixture
def tags(posts):
    def tags(*cells, **options):
        return [post[2] for post in posts("id\ttext\ttags\n" + "".join(f"1\ta\t{c}\n" for c in cells), **options)]

    return tags


@pytest.fixture
def dates(read):
    def dates(*cells, **options):
        events = read("id\ttext\ttags\tdate\n" + "".join(f"1\ta\tb\t{cell}\n" for cell in cells), **options)
        return [f"{datetime.fromtimestamp(event.created_at_ms / 1000, UTC):%Y-%m-%d %H:%M}" for event in events]

    return dates


@pytest.mark.parametrize(
    "cell",
    [
        *("c#|ms word", "|c#|ms word|", "c#, ms word", "c#;ms word;", "<c#><ms word>", "<c#> <ms word>"),
        *('["c#", "ms word"]', "['c#', 'ms word']", "['c#' 'ms word']", '{c#,"ms word"}'),
    ],
)
def test_tags_in_a_cell(tags, cell):
    assert tags(cell, "", "[]") == [["c#", "ms word"], [], []]


def test_one_separator_holds_for_the_file(tags):
    assert tags("Paris, Texas", "film|drama") == [["Paris, Texas"], ["film", "drama"]]
    assert tags("Smith, J.; Physik") == [["Smith, J.", "Physik"]]
    assert tags(*["a"] * SAMPLE_ROWS, "a|b", "c,d")[-2:] == [["a", "b"], ["c,d"]]


def test_a_doubtful_separator_needs_its_flag(tags):
    with pytest.raises(InvalidInput, match="';' or ',' could separate its tags: choose with --tag-separator"):
        tags("a,b", "c,d", "e;f")
    assert tags("a,b", "e;f", tag_separator=",") == [["a", "b"], ["e;f"]]


def test_spaces_separate_only_when_asked(tags):
    cells = [" ".join(pair) for pair in combinations("abcde", 2)]
    with pytest.raises(InvalidInput, match="--tag-separator ' '"):
        tags(*cells)
    assert tags(*cells, tag_separator=" ")[0] == ["a", "b"]
    assert tags("street food", "food", "street") == [["street food"], ["food"], ["street"]]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31T21:30:00Z", "2024-01-31 21:30", "2024-02-01T03:00:00+05:30", "2024-01-31 21:30:00 UTC"),
        *("31/01/2024 21:30", "1/31/24 9:30 PM", "31.1.2024, 21:30", "2024/01/31 21:30", "31-Jan-2024 21:30"),
        *("January 31, 2024 at 4:30pm EST", "Wed, 31 Jan 2024 22:30:00 +0100", "2024-01-31 22:30:00 +0100"),
        "Wed Jan 31 2024 22:30:00 GMT+0100 (Central European Standard Time)",
        *("1706736600", "1706736600000", "1706736600.25", "45322.895833", "45322,895833", "20240131213000"),
    ],
)
def test_date_spellings(dates, cell):
    assert dates(cell) == ["2024-01-31 21:30"]


def test_unix_time_in_json_is_not_read_as_a_compact_date(read):
    events = read('{"id": 1, "text": "a", "created_at": "1701010112345"}\n{"id": 1, "text": "a", "created_at": 1e9}')
    assert [event.created_at_ms for event in events] == [1701010112345, 10**12]


def test_another_row_settles_day_and_month(dates):
    assert dates("01/02/2024", "13/02/2024")[0] == dates("01.02.2024")[0] == "2024-02-01 00:00"
    assert dates("01/02/2024", "02/13/2024")[0] == "2024-01-02 00:00"


def test_a_doubtful_date_needs_its_flag(dates):
    with pytest.raises(InvalidInput, match=r"line 3: 01/02/03 .* --date-order"):
        dates("01/01/03", "01/02/03")
    by_order = [dates("01/02/03", date_order=order)[0][:10] for order in ("dmy", "mdy", "ymd")]
    assert by_order == ["2003-02-01", "2003-01-02", "2001-02-03"]


@pytest.mark.parametrize("cell", ["soon", "12", "March 3", "21:30", "2024-02-30", "02/13/2024", "3 May 2024 9:00 IST"])
def test_what_is_no_date_is_a_bad_row(posts, cell):
    assert posts(f"id,text,tags,date\n1,a,b,{cell}\n", date_order="dmy") == [2]

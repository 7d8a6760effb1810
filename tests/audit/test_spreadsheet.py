import csv
import io

import pytest

from tagstream_services.operations.spreadsheet import as_text, csv_lines

FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1+1", "#N/A", "'quoted"]
NUMBERS = ["007", "123456789012", "1e5", "1.10", "1,000", "50%", "$5", "(5)", "\u0661\u0662", "TRUE", "false"]
DATES = ["2024-01-05", "3/4", "10:30", "1-2", "MARCH1", "Sept 2", "Jan 5, 2024 10:00 PM", "März 2020", "2024年1月"]


@pytest.mark.parametrize("cell", [*FORMULAS, *NUMBERS, *DATES])
def test_what_a_spreadsheet_would_convert_gets_an_apostrophe(cell):
    assert as_text(cell).startswith("'")
    assert as_text(cell).replace("'", "") == cell.replace("'", "")


@pytest.mark.parametrize(
    "cell", ["", "0", "12345678901", "c++", "ros2", "Größe", "日本語", "May I use 2 eggs?", "https://a"]
)
def test_other_cells_are_left_alone(cell):
    assert as_text(cell) == cell


def test_no_formula_starts_after_a_semicolon():
    assert as_text('a;=1+1; "@b; c') == "a;'=1+1;' \"@b; c"


def test_a_reader_gets_the_cells_back():
    content = b"".join(csv_lines(["title", "share"], [['a "b",\nç', 0.25], [None, 1]]))
    assert content.startswith(b"\xef\xbb\xbf")
    rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    assert list(rows) == [["title", "share"], ['a "b",\nç', "0.25"], ["", "1"]]

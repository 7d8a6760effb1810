"""A post's body and category in each format."""

import csv
import io
import json
from xml.sax.saxutils import escape

import pytest

from tagstream.errors import InvalidInput
from tagstream.events import KEPT_BODY_LENGTH, MAX_BODY_BYTES
from tagstream.readers import BadRow
from tagstream.readers.post_file import SAMPLE_ROWS

BODY = '<p>It is "flat",\n\nand dense</p>'


def table(rows, delimiter=","):
    writer = csv.DictWriter(out := io.StringIO(), rows[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def json_lines(rows):
    return "".join(json.dumps(row).replace("<", "\\u003c") + "\n" for row in rows)


def xml(rows, line_break="&#xA;"):
    entities = {'"': "&quot;", "\n": line_break}
    elements = (" ".join(f'{name}="{escape(value, entities)}"' for name, value in row.items()) for row in rows)
    return "<posts>\n" + "".join(f"<row {element} />\n" for element in elements) + "</posts>"


FORMATS = pytest.mark.parametrize("write", [table, lambda rows: table(rows, "\t"), json_lines, xml])


@pytest.fixture
def contents(read):
    return lambda *given, **options: [
        (event.text, event.body, event.category, list(event.tags.names)) for event in read(*given, **options)
    ]


@FORMATS
@pytest.mark.parametrize(("body", "category"), [("body", "category"), ("Description", "Issue_Type")])
def test_usual_names(contents, write, body, category):
    rows = [{"Id": "1", "Title": title, body: BODY, category: "Bread", "Tags": "rye"} for title in ("Loaf", "")]
    assert contents(write(rows)) == [("Loaf", BODY, "Bread", ["rye"]), ("", BODY, "Bread", ["rye"])]


@FORMATS
def test_flags_name_columns_and_leave_them_out(contents, write):
    content = write([{"title": "Loaf", "text": "Flat", "body": "x", "Ort": "Bread", "category": "y", "tags": "rye"}])
    assert contents(content, body_column="text", category_column="ort") == [("Loaf", "Flat", "Bread", ["rye"])]
    assert contents(content, ignore_column=("Text", "body", "category")) == [("Loaf", "", "", ["rye"])]
    with pytest.raises(InvalidInput, match="--body-column 'Inhalt' is not there"):
        contents(content, body_column="Inhalt")


@FORMATS
def test_a_category_that_gives_the_tags_is_not_also_the_category(contents, write):
    assert contents(write([{"id": "1", "text": "Loaf", "category": "rye"}])) == [("Loaf", "", "", ["rye"])]
    both = write([{"id": "1", "text": "Loaf", "category": "rye", "tags": "x"}])
    assert contents(both, tags_column="category") == [("Loaf", "", "", ["rye"])]


@FORMATS
def test_a_post_to_suggest_for_keeps_its_category_though_it_has_no_tags(contents, write):
    content = write([{"id": "1", "text": "Loaf", "category": "Bread"}])
    assert contents(content, learning=False) == [("Loaf", "", "Bread", [])]


@FORMATS
@pytest.mark.parametrize("column", ["body", "description"])
def test_a_body_that_is_named_as_the_text_is_only_that(read, write, column):
    [event] = read(write([{"body": "Rice", "description": "Rice", "tags": "rice"}]), text_column=column)
    assert (event.id, event.text, event.body) == ("9c462a826b0808c452039800-1", "Rice", "")


@FORMATS
def test_a_body_changes_the_id_only_of_a_row_without_a_text(read, write):
    [titled] = read(write([{"title": "Rice", "body": BODY, "category": "Grains", "tags": "rice"}]))
    rice, soup = read(write([{"body": body, "tags": "rice"} for body in ("Rice", "Soup")]))
    assert titled.id == rice.id == "9c462a826b0808c452039800-1"
    assert soup.id.endswith("-1")


@FORMATS
def test_the_largest_body_is_read_however_it_is_escaped(read, write):
    largest = '"<' * (MAX_BODY_BYTES // 2)
    rows = [{"id": "1", "title": "a", "body": body, "tags": "x"} for body in (largest, largest + ".", "Last")]
    first, bad, last = read(write(rows))
    assert (first.body, last.body) == (largest[:KEPT_BODY_LENGTH], "Last")
    assert "body has more than 1048576 bytes" in bad.reason


def test_an_xml_row_may_have_very_many_lines(contents):
    rows = [{"Id": "1", "Body": body, "Tags": "x"} for body in ("a\n" * 400_000, "Last")]
    assert [body[:4] for _, body, _, _ in contents(xml(rows, line_break="\n"))] == ["a a ", "Last"]


def test_a_data_explorer_export_gives_the_bodies_of_its_questions(contents):
    rows = [{"Title": "Loaf", "Body": BODY, "Tags": "<rye>"}, {"Title": "", "Body": "An answer", "Tags": ""}]
    assert contents(table(rows)) == [("Loaf", BODY, "", ["rye"])]


def test_json_fields_of_another_kind_are_left_unread(contents):
    row = {"id": 1, "text": "Loaf", "tags": ["rye"], "body": {"type": "doc"}, "category": ["a", "b"]}
    assert contents(json_lines([row])) == [("Loaf", "", "", ["rye"])]
    assert contents(json_lines([row | {"category": {"name": "Bread"}}])) == [("Loaf", "", "Bread", ["rye"])]


def test_one_wrong_body_is_a_bad_row(read):
    rows = [{"id": 1, "text": "Loaf", "tags": [], "body": body} for body in ("Flat", True, "Dense")]
    assert [item.reason for item in read(json_lines(rows)) if isinstance(item, BadRow)] == ["body must be a string"]


def test_a_body_may_first_appear_late(contents):
    rows = [{"id": 1, "title": "a", "tags": []}] * SAMPLE_ROWS + [{"id": 2, "body": "b", "category": "c", "tags": []}]
    assert contents(json_lines(rows))[-1] == ("", "b", "c", [])


def test_such_names_above_the_header_or_twice_in_it_stop_nothing(contents):
    assert contents("Category,Description,Forum\ntitle,tags\nLoaf,rye\n") == [("Loaf", "", "", ["rye"])]
    assert contents("title,content,content,tags\nLoaf,a,b,rye\n") == [("Loaf", "b", "", ["rye"])]

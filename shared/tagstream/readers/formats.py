"""Detects a file's format, and reads the rows of JSON Lines and of Stack Exchange's XML. CSV is in `table.py`."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import cast
from xml.sax import ContentHandler, SAXParseException
from xml.sax.expatreader import ExpatParser
from xml.sax.saxutils import quoteattr
from xml.sax.xmlreader import AttributesImpl

import orjson
from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from tagstream.errors import InvalidInput
from tagstream.readers.rows import BadRow, Row, overlong_row
from tagstream.readers.text_file import MAX_ROW_LENGTH, whole_lines

QUESTION_POST_TYPE = "1"  # Stack Exchange's PostTypeId of questions; answers and tag wikis have others
NOT_A_QUESTION = "with a PostTypeId that is not a question's"

_MAX_XML_DEPTH = 16
_SHORT_ROW_LENGTH = 4096
_DETECTION_LINES = 5
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]')  # inside a CSV cell the quote would be doubled
_JSON_DOCUMENT = re.compile(r"\s*(\[\s*\{|[\[{]\s*$)")


def detect_format(lines: Iterator[str]) -> tuple[str | None, Iterator[str]]:
    """Returns the format, or None for a blank file, and all the lines again.

    It goes by the first lines and not by the file's name, so that pipes and misnamed files need no option.
    """
    blank = 0
    for first in lines:
        if first.strip():
            break
        blank += 1
    else:
        return None, lines
    top = [first] if _JSON_OBJECT.match(first) else [first, *islice(lines, _DETECTION_LINES - 1)]  # a pipe may be slow
    return _format_of(top), chain(repeat("\n", blank), top, lines)


def _format_of(top: list[str]) -> str:
    if "\0" in top[0][:2]:
        raise InvalidInput("it is not UTF-8 text: name its encoding with --encoding, such as utf-16-le")
    if _JSON_DOCUMENT.match(top[0]):
        raise InvalidInput("it is one JSON document, not a post on each line: `jq -c '.[]'` converts an array")
    if top[0].lstrip().startswith("<"):
        return "xml"
    return "jsonl" if top[0].lstrip().startswith("{") or any(map(_JSON_OBJECT.match, top)) else "csv"


def json_rows(lines: Iterator[str]) -> Iterator[Row | BadRow]:
    for number, line in enumerate(whole_lines(lines), 1):
        if len(line) > MAX_ROW_LENGTH:
            yield overlong_row(number, line)
            continue
        try:
            values = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            if line.strip():
                yield BadRow(number, f"not JSON: {error.msg} at character {error.pos + 1}", line)
            continue
        yield (number, values, line) if type(values) is dict else BadRow(number, "a post must be a JSON object", line)


def stack_exchange_rows(pieces: Iterator[str], skipped: Counter[str]) -> Iterator[Row]:
    """Yields the questions of a dump's Posts.xml. Any fault raises `InvalidInput`, since XML cannot be resumed."""
    parser = cast(ExpatParser, create_parser(forbid_dtd=True))
    parser.setContentHandler(handler := _QuestionHandler(parser, skipped))
    try:
        for piece in _growing(pieces, handler):
            if handler.unparsed > 2 * MAX_ROW_LENGTH:
                raise InvalidInput(f"the row at line {parser.getLineNumber()} has over {MAX_ROW_LENGTH} characters")
            handler.unparsed += len(piece)
            parser.feed(piece)
            yield from handler.rows
            handler.rows.clear()
        parser.close()
        yield from handler.rows
    except SAXParseException as error:
        raise InvalidInput(
            f"the XML is broken or cut short at line {error.getLineNumber()}: {error.getMessage()}"
        ) from None
    except DefusedXmlException:
        raise InvalidInput(
            "XML with a DOCTYPE is refused, because its entities could expand or name other files"
        ) from None


def _growing(pieces: Iterator[str], handler: "_QuestionHandler") -> Iterator[str]:
    """Joins the lines of a long row into ever larger pieces, since expat parses an unfinished row again with each."""
    for piece in pieces:
        parts, length = [piece], len(piece)
        while handler.unparsed > max(length, _SHORT_ROW_LENGTH) and (part := next(pieces, "")):
            parts.append(part)
            length += len(part)
        yield "".join(parts)


class _QuestionHandler(ContentHandler):
    """Collects the questions' rows as the parser meets them. It builds no tree, so its memory is constant."""

    def __init__(self, parser: ExpatParser, skipped: Counter[str]) -> None:
        super().__init__()
        self._parser, self._skipped = parser, skipped
        self._depth = 0
        self.rows: list[Row] = []
        self.unparsed = 0  # characters fed since the last element, which the parser may still be holding

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        line = self._parser.getLineNumber() or 1
        if self._depth == 0 and name.lower() != "posts":
            raise InvalidInput(f"the only XML that is read is Stack Exchange's Posts.xml, not <{name[:40]}>")
        if self._depth == 1 and name != "row":
            raise InvalidInput(f"line {line} has <{name[:40]}> where Stack Exchange's Posts.xml has <row>")
        if self._depth == _MAX_XML_DEPTH:
            raise InvalidInput(f"line {line} nests elements more than {_MAX_XML_DEPTH} deep")
        if self._depth == 1 and attrs.get("PostTypeId", QUESTION_POST_TYPE) == QUESTION_POST_TYPE:
            attributes = " ".join(f"{key}={quoteattr(value)}" for key, value in attrs.items())
            self.rows.append((line, dict(attrs.items()), f"<row {attributes} />"))
        elif self._depth == 1:
            self._skipped[NOT_A_QUESTION] += 1
        self._depth += 1
        self.unparsed = 0

    def endElement(self, name: str) -> None:
        self._depth -= 1

"""The questions of a Stack Exchange dump's Posts.xml."""

from collections.abc import Iterator
from typing import cast
from xml.sax import ContentHandler, SAXParseException
from xml.sax.expatreader import ExpatParser
from xml.sax.saxutils import quoteattr
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from tagstream.errors import InvalidInput
from tagstream.readers.rows import Row
from tagstream.readers.source import MAX_ROW_LENGTH

QUESTION = "1"  # the PostTypeId of questions; answers and tag wikis have others
_MAX_DEPTH = 16


class _Questions(ContentHandler):
    """Collects rows as the parser meets them. No tree is built, so memory does not grow with the file."""

    def __init__(self, parser: ExpatParser) -> None:
        super().__init__()
        self._parser = parser
        self._depth = 0
        self.rows: list[Row] = []
        self.unparsed = 0  # characters fed since the last element, which the parser may still be holding

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        line = self._parser.getLineNumber() or 1
        if self._depth == 0 and name.lower() != "posts":
            raise InvalidInput(f"the only XML that is read is Stack Exchange's Posts.xml, not <{name[:40]}>")
        if self._depth == 1 and name != "row":
            raise InvalidInput(f"line {line} has <{name[:40]}> where Stack Exchange's Posts.xml has <row>")
        if self._depth == _MAX_DEPTH:
            raise InvalidInput(f"line {line} nests elements more than {_MAX_DEPTH} deep")
        if self._depth == 1 and attrs.get("PostTypeId", QUESTION) == QUESTION:
            attributes = " ".join(f"{key}={quoteattr(value)}" for key, value in attrs.items())
            self.rows.append((line, dict(attrs.items()), f"<row {attributes} />"))
        self._depth += 1
        self.unparsed = 0

    def endElement(self, name: str) -> None:
        self._depth -= 1


def question_rows(pieces: Iterator[str]) -> Iterator[Row]:
    """XML cannot be resumed after a fault, so one raises `InvalidInput`."""
    parser = cast(ExpatParser, create_parser(forbid_dtd=True))
    parser.setContentHandler(questions := _Questions(parser))
    try:
        for piece in pieces:
            if questions.unparsed > 2 * MAX_ROW_LENGTH:
                raise InvalidInput(f"the row at line {parser.getLineNumber()} has over {MAX_ROW_LENGTH} characters")
            questions.unparsed += len(piece)
            parser.feed(piece)
            yield from questions.rows
            questions.rows.clear()
        parser.close()
        yield from questions.rows
    except SAXParseException as error:
        raise InvalidInput(
            f"the XML is broken or cut short at line {error.getLineNumber()}: {error.getMessage()}"
        ) from None
    except DefusedXmlException:
        raise InvalidInput(
            "XML with a DOCTYPE is refused, because its entities could expand or name other files"
        ) from None

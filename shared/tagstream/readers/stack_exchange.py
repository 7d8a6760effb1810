"""Reads the questions of a Stack Exchange dump's Posts.xml."""

from collections import Counter
from xml.sax.saxutils import quoteattr
from xml.sax.xmlreader import AttributesImpl

from tagstream.errors import InvalidInput
from tagstream.readers.rows import Row
from tagstream.readers.xml_parser import RowParser

QUESTION_POST_TYPE = "1"  # Stack Exchange's PostTypeId of questions; answers and tag wikis have others
NOT_A_QUESTION = "with a PostTypeId that is not a question's"

_MAX_DEPTH = 16


class QuestionParser(RowParser[Row]):
    """Yields a row for each question, and counts the other posts in `skipped`."""

    def __init__(self, skipped: Counter[str]) -> None:
        super().__init__()
        self._skipped = skipped
        self._depth = 0

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        line = self.line
        if self._depth == 0 and name.lower() != "posts":
            raise InvalidInput(
                f"the only XML that is read is Stack Exchange's Posts.xml and WordPress's export, not <{name[:40]}>"
            )
        if self._depth == 1 and name != "row":
            raise InvalidInput(f"line {line} has <{name[:40]}> where Stack Exchange's Posts.xml has <row>")
        if self._depth == _MAX_DEPTH:
            raise InvalidInput(f"line {line} nests elements more than {_MAX_DEPTH} deep")
        if self._depth == 1 and attrs.get("PostTypeId", QUESTION_POST_TYPE) == QUESTION_POST_TYPE:
            attributes = " ".join(f"{key}={quoteattr(value)}" for key, value in attrs.items())
            values = dict(attrs.items())
            values.setdefault("OwnerUserId", values.get("OwnerDisplayName", ""))  # a removed account has only a name
            self.rows.append((line, values, f"<row {attributes} />"))
        elif self._depth == 1:
            self._skipped[NOT_A_QUESTION] += 1
        self._depth += 1
        self.unparsed = 0

    def endElement(self, name: str) -> None:
        self._depth -= 1

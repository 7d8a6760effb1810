"""What the reader of each format yields."""

from typing import Any

from tagstream.readers.rejects import BadRow
from tagstream.readers.source import MAX_ROW_LENGTH

# The line where the row starts, its values by column name, and its text. A bare tuple, because each post makes one.
Row = tuple[int, dict[str, Any], str]


def overlong(line: int, content: str) -> BadRow:
    return BadRow(line, f"the row has more than {MAX_ROW_LENGTH} characters; only its start is kept", content[:1000])

"""When two spellings are one category."""

from tagstream.invisible import without_invisible
from tagstream.text.languages import fold_spelling


def category_key(category: str) -> str:
    """Two spellings are one category if they would be one tag."""
    return category and fold_spelling(without_invisible(category))

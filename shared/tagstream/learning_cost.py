"""What learning a post costs, which is its terms times its tags, and the rule that bounds it."""

MAX_COUNTS = 5000


def learned_terms(terms: str, tags: int) -> str:
    """The first of a post's terms, as many as fit in `MAX_COUNTS` with this number of tags."""
    if len(terms) * tags <= MAX_COUNTS:
        return terms
    return " ".join(terms.split()[: MAX_COUNTS // tags])

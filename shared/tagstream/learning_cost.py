"""What a post costs, in counts: learning adds one for each of its terms with each of its tags. One rule bounds that."""

from tagstream.messages_pb2 import Event
from tagstream.text.terms import is_minor_term

MAX_COUNTS = 10_000  # as many as the most tags that a post may have make with each other
MAX_BATCH_COST = 500_000  # a full batch of long titles, or about a dozen posts of the greatest length and tags
_BYTES_PER_TERM = 4
_MOST_BYTES = 10_000  # of a post that become terms
_COUNTS_PER_BYTE = 4  # what analysing, scoring and storing a post cost, whatever its tags


def learned_terms(terms: str, tags: int) -> str:
    """A post's terms, cut if its distinct terms times its tags would exceed MAX_COUNTS.

    Content words are kept before function words and the ends of words, and of each kind those that come first.

    >>> learned_terms("_the brot brot- -brot mehl mehl- -mehl brot", MAX_COUNTS // 4)
    '_the brot brot- mehl'
    """
    if len(terms) * tags <= MAX_COUNTS:
        return terms
    distinct = dict.fromkeys(terms.split())
    if len(distinct) * tags <= MAX_COUNTS:
        return terms
    kept = set(sorted(distinct, key=is_minor_term)[: MAX_COUNTS // tags])
    return " ".join(term for term in distinct if term in kept)


def estimated_cost(event: Event) -> int:
    """About what scoring and learning an event costs, judged without analysing its text. A title is about 500."""
    size = min(event.ByteSize(), _MOST_BYTES)
    if not event.HasField("tags"):
        return size * _COUNTS_PER_BYTE
    tags = len(event.tags.names)
    return size * _COUNTS_PER_BYTE + min(size // _BYTES_PER_TERM * tags, MAX_COUNTS) + tags * tags

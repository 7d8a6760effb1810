"""A small but complete source of evidence, written as a new one would be."""

from tagstream.model.evidence.base import EvidenceSource
from tagstream.model.evidence.terms import row_votes
from tagstream.model.tables.arrays import GrowingLists, Lists
from tagstream.model.tables.counts import CountTable


class TermCount(EvidenceSource):
    """Counts tags by the number of terms in a post."""

    features = {"term_count.posts": 1.0}  # noqa: RUF012

    def __init__(self, posts, earlier):
        self._counts, self._rows_by_post = CountTable(), GrowingLists()

    def _rows(self, terms):
        rows = Lists.of([[1 + len(text.split())] for text in terms])
        self._counts.reserve(rows.values.max(initial=0) + 1)
        return rows

    def add(self, posts, entries, new_tags):
        self._rows_by_post.extend(self._rows(entry.terms for entry in entries))

    def count(self, posts, tags, sign):
        self._counts.add(self._rows_by_post.pick(posts), tags, sign)

    def look_up(self, texts, earlier):
        return self._rows(texts.terms)

    def propose(self, query):
        return [row_votes(self._counts.rows, query, 5, 0.1)]

    def unrecognized(self, query, texts):
        return [text for text in texts if query.values[text] < 4]

    def describe(self, query, candidates, out):
        for text, tags in enumerate(candidates.tags):
            out[0, text] = self._counts.look_up(query.values[text : text + 1], tags)

    def explain(self, words, tags, out):
        out[-1] += 1

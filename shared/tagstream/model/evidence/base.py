"""The interface between the model and a source of evidence."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar, cast

from tagstream.messages_pb2 import Entry
from tagstream.model.tables.arrays import Doubles, Floats, Ints, Lists, Longs
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import Analyses
from tagstream.text.posts import AnalyzedPosts

WIDTH = 24  # candidates for each text; NONE pads a shorter list
Query = TypeVar("Query")  # what a source's `look_up` returns, and its other scoring methods are given
BySource = Mapping[type, Any]  # the keys are the classes of sources
Sources = list[type["EvidenceSource[Any]"]]


class Votes(NamedTuple):
    """The tags proposed for each text, laid out like `Lists`. Weights are above zero, and a tag's weights add up."""

    starts: Longs
    tags: Ints
    weights: Floats


class CandidateTags(NamedTuple):
    """The tags with the most votes, which every source describes."""

    tags: Ints  # [text, candidate], best first
    votes: Floats  # [text, candidate]
    smoothed_uses: Floats  # by tag: one more than the number of posts that have it
    places: Ints  # by tag: scratch space, which must hold WIDTH again after use


class EvidenceSource(ABC, Generic[Query]):
    """Keeps sums over a site's posts, proposes candidate tags for a text, and gives each candidate named features.

    Only `features` and `describe` are required. Results must depend only on the live posts, and not on earlier edits,
    batch sizes or how tags are numbered. tests/model/test_sources.py checks each listed source for that.
    """

    features: Mapping[str, float]  # from "group.name" to the feature's unit: the smallest value that matters

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        """`earlier` holds the sources listed before this one. In each phase they are called before this one."""

    def add(self, posts: Longs, entries: list[Entry], new_tags: Analyses) -> None:
        """Store what `count` needs from these new posts. `new_tags` has the names of the tags that they introduce."""

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        """Add these posts to the sums (+1) or subtract them (-1). `tags` has each post's tags."""

    def remove(self, posts: Longs) -> None:
        """These posts have been subtracted, and will not be added again."""

    def refresh(self) -> None:
        """Compute values that derive from the sums. It is called before the first scoring after a change."""

    @property
    def is_stale(self) -> bool:
        """True while something that was fitted to the posts still holds an unlearned one. Sums never do."""
        return False

    def refit(self) -> None:
        """Make the next `refresh` fit it again from the live posts."""

    def fit_without(self, posts: Longs) -> None:
        """Fit it now from the other live posts, and keep that fit while posts are subtracted and added again."""

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> Query:
        """Prepare a batch of texts for the next three methods. `earlier` holds the queries of earlier sources."""
        return cast(Query, texts)

    def propose(self, query: Query) -> list[Votes]:
        """Vote for candidates. For scale, a content word gives each tag a vote of about P(tag | word)."""
        return []

    def unrecognized(self, query: Query, texts: list[int]) -> list[int]:
        """Keep the `texts` that this source knows too little about. The model abstains on those that all keep."""
        return texts

    @abstractmethod
    def describe(self, query: Query, candidates: CandidateTags, out: Floats) -> None:
        """Fill all of `out[feature, text, candidate]` with finite values of at least zero."""

    def explain(self, words: AnalyzedPosts, tags: Ints, out: Doubles) -> None:
        """Add to `out[word, tag]` how strongly each word of one text suggests each tag, on a scale of 0 to 1."""

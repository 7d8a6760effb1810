"""The interface between the model and a source of evidence."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from tagstream.model.post_keys import PostKeys
from tagstream.model.tables.arrays import Doubles, Flags, Floats, Ints, Lists, Longs, Texts, inner_kernel
from tagstream.model.tables.keys import Keys
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import Analyses

WIDTH = 24  # candidates for each text; NONE pads a shorter list
BySource = Mapping[type, Any]  # the keys are the classes of sources
Sources = list[type["EvidenceSource"]]


class PostTexts(NamedTuple):
    """The columns of `AnalyzedPosts`, for kernels."""

    words: Texts
    terms: Texts
    bodies: Texts
    categories: Texts
    vectors: Texts


class Query(NamedTuple):
    """Some posts to score, with their titles' terms looked up in the source `Terms`."""

    texts: PostTexts
    word_keys: Keys
    words: Lists  # each title's rows
    minor: Lists
    known_words: Ints  # by text: how many of its content words occur in a learned title
    recognized: Flags  # by text: a source sets it if it knows enough of the text. If none does, the model abstains.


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


class EvidenceSource:
    """Keeps sums over a site's posts, proposes candidate tags for a text, and gives each candidate named features.

    Results must depend only on the live posts, and not on earlier edits, batch sizes or how tags are numbered. It keeps
    nothing for each post, and only arrays and plain values, which a snapshot can hold. tests/model/test_sources.py
    checks each listed source.

    The static methods are kernels, which `scoring.py` compiles into one. Their first argument is what `tables` returns.
    """

    features: ClassVar[Mapping[str, float]]  # from "group.name" to the feature's unit: the smallest value that matters

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        """`earlier` holds the sources listed before this one. In each phase they are called before this one."""

    def add_tags(self, names: Analyses) -> None:
        """These tags have got the next numbers."""

    def count(self, posts: PostKeys, tags: Lists, sign: int) -> None:
        """Add these posts to the sums (+1) or subtract them (-1). `tags` has each post's tags."""

    @abstractmethod
    def tables(self) -> Any:
        """What the kernels read. It is called before the first scoring after a change."""

    @property
    def is_stale(self) -> bool:
        """True while something that was fitted to the posts still holds an unlearned one. Sums never do."""
        return False

    def refit(self) -> None:
        """Make the next `tables` fit it again from the live posts."""

    def fit_without(self, places: Longs) -> None:
        """Fit it now from the other recent posts, and keep that fit while posts are subtracted and added again."""

    @staticmethod
    @inner_kernel
    def look_up(tables: Any, query: Query) -> tuple[Any, tuple[Votes, ...]]:
        """Whatever `describe` needs as `found`, and votes. A content word gives each tag about P(tag | word)."""
        return 0, ()

    @staticmethod
    @abstractmethod
    def describe(tables: Any, query: Query, found: Any, candidates: CandidateTags, out: Floats) -> None:
        """Fill all of `out[feature, text, candidate]` with finite values of at least zero."""

    @staticmethod
    @inner_kernel
    def explain(tables: Any, words: Query, tags: Ints, out: Doubles) -> None:
        """Add to `out[word, tag]` how strongly each word of one text suggests each tag, on a scale of 0 to 1."""

"""A site's model: it learns ledger entries, and scores texts with its sources of evidence."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from tagstream import messages_pb2 as messages
from tagstream.ledger import is_learned
from tagstream.messages_pb2 import Entry, Replaced, TextSettings
from tagstream.model import scoring
from tagstream.model.declarations import declaration_entries
from tagstream.model.evidence import SOURCES
from tagstream.model.evidence.base import Sources
from tagstream.model.post_keys import EntryTexts, PostKeys, keys_of_entries, keys_of_replaced
from tagstream.model.reasons import reasons
from tagstream.model.shortlist import Shortlist, shortlist_tables
from tagstream.model.tables import posts as learned_posts
from tagstream.model.tables.arrays import Ints, Lists, Texts, parts_of
from tagstream.model.tables.boxes import Box
from tagstream.model.tables.counts import CountTable
from tagstream.model.tables.svm import post_keys
from tagstream.model.tables.vocabulary import Resolve
from tagstream.replaced import without_accents
from tagstream.text.analyzer import Analyzer
from tagstream.text.posts import AnalyzedPosts
from tagstream.text.typed_words import TypedWord

HEAVY_FROM = 2000  # counts that a post adds to; a title adds to about 50
CHECKED_EVERY, SPARE_CELLS = 1000, 100_000  # unlearned posts, and unused cells that any model may keep
_EMPTY_BYTES, _TAG_BYTES, _RECENT_POST_BYTES = 50_000, 500, 120  # of Python objects
_NO_LISTS, _NO_TEXTS = Lists.of([]), Texts.of([])


class Model:
    """Sums over a ledger, in memory. Unless it `is_stale`, its results depend only on the ledger. Not thread-safe.

    It keeps nothing of a post but the newest few thousand, so to unlearn one it has to be given what the post was.
    """

    def __init__(self, language: str, sources: Sources = SOURCES, resolve: Resolve | None = None) -> None:
        """`resolve` gives the tag that an alias is learned as."""
        self._posts = learned_posts.LearnedPosts(language, resolve)
        self.language, self.tags = language, self._posts.tags
        self.sources: dict[type, Any] = {}  # by class
        for source in sources:
            self.sources[source] = source(self._posts, self.sources)
        self._scales = np.array([1 / unit for source in sources for unit in source.features.values()], np.float32)
        self._heavy: dict[str, int] = {}  # by post id, the cost of those that have at least HEAVY_FROM
        self._is_mostly_unused, self._checked_at = False, 0  # the second is a number of unlearned posts
        self._tables: Box | None = None  # None after a change, until the next scoring

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": None}

    def __len__(self) -> int:
        return self._posts.written

    @property
    def examples(self) -> int:
        """How many posts are in the sums, with those that stand for declared tags."""
        return len(self._posts)

    @property
    def analyze_names(self) -> Analyzer:
        return _name_analyzer(self.language)

    @property
    def memory(self) -> int:
        """About how many bytes it takes. Any thread may ask at any time."""
        objects = _TAG_BYTES * len(self.tags) + _RECENT_POST_BYTES * len(self._posts.recent.places)
        return _EMPTY_BYTES + objects + sum(array.nbytes for array in parts_of(self.sources.values(), np.ndarray))

    def is_recent(self, post_id: str) -> bool:
        """Whether the post is among the newest few thousand that are learned."""
        return post_id in self._posts.recent.places

    @property
    def needs_recount(self) -> bool:
        """Either most of its cells are for words and tags that no post has any more, which only costs memory.

        Or so many of the newest posts were deleted that older ones, which it has not kept, should take their place.
        """
        return self._is_mostly_unused or len(self._posts.recent.places) < min(len(self), learned_posts.NEEDED)

    def unlearning_cost(self, post_id: str) -> int:
        """How many counts a change of the post subtracts from, if very many. Any thread may ask at any time."""
        return self._heavy.get(post_id, 0)

    def unlearn(self, posts: Sequence[Replaced]) -> None:
        """Each must be learned. For a tag that it has never learned, it raises `KeyError` and changes nothing."""
        if posts:
            posts = [post.by_language.get(self.language, post) for post in posts]
            self._count(keys_of_replaced(posts), [self.tags.given_names(post.tags) for post in posts], -1)
            self._posts.recent.remove([post.id for post in posts])
            for post in posts:
                self._heavy.pop(post.id, None)
            if self._posts.recent.removed >= self._checked_at + max(len(self) // 4, CHECKED_EVERY):
                self._check_use()

    def _check_use(self) -> None:
        used, cells = np.sum([table.occupancy() for table in parts_of(self.sources.values(), CountTable)], axis=0)
        self._is_mostly_unused, self._checked_at = bool(cells > 2 * used + SPARE_CELLS), self._posts.recent.removed

    def learn(self, entries: Iterable[Entry]) -> None:
        """No post may be learned already, or come twice. Entries without tags are passed over."""
        if entries := [without_accents(entry, self.language) for entry in entries if is_learned(entry)]:
            ids, keys = [entry.id for entry in entries], keys_of_entries(entries, texts := EntryTexts.of(entries))
            tags = self._count(keys, [entry.tags.names[:] for entry in entries], +1)
            self._posts.recent.add(ids, tags, post_keys(*texts))
            costs = np.diff(tags.starts) * np.diff(
                tags.starts + keys.words.starts + keys.minor.starts + keys.body.starts
            )
            self._heavy.update((ids[post], int(costs[post])) for post in np.flatnonzero(costs >= HEAVY_FROM).tolist())

    def declare(self, descriptions: Mapping[str, str]) -> None:
        """These become the declared tags."""
        old = self._posts.declared.copy()
        self._posts.declared.clear()
        self._posts.declared.update(descriptions)
        for these, others, sign in (old, descriptions, -1), (descriptions, old, +1):
            if changed := {tag: description for tag, description in these.items() if others.get(tag) != description}:
                entries = declaration_entries(changed, self.analyze_names, self.language)
                self._count_entries(entries, sign, are_declarations=True)

    @contextmanager
    def without(self, entries: Sequence[Entry]) -> Iterator[None]:
        """In this block the sums lack these posts. What is fitted lacks them only after `fit_without`."""
        entries = [without_accents(entry, self.language) for entry in entries if is_learned(entry)]
        places = (recent := self._posts.recent).places_of(entry.id for entry in entries)
        self._count_entries(entries, -1)
        recent.is_live[places] = False
        try:
            yield
        finally:
            self._count_entries(entries, +1)
            recent.is_live[places] = True

    def fit_without(self, post_ids: Iterable[str]) -> None:
        places, self._tables = self._posts.recent.places_of(post_ids), None
        for source in self.sources.values():
            source.fit_without(places)

    def _count_entries(self, entries: Sequence[Entry], sign: int, *, are_declarations: bool = False) -> None:
        if entries:
            keys, names = keys_of_entries(entries, EntryTexts.of(entries)), [entry.tags.names[:] for entry in entries]
            self._count(keys, names, sign, are_declarations=are_declarations)

    def _count(self, keys: PostKeys, names: list[list[str]], sign: int, *, are_declarations: bool = False) -> Lists:
        old_tags, self._tables = len(self.tags), None
        tags = self._posts.count(names, sign, are_declarations=are_declarations)
        new_tags = self.analyze_names(self.tags.keys[old_tags:]) if len(self.tags) > old_tags else None
        for source in self.sources.values():
            if new_tags:
                source.add_tags(new_tags)
            source.count(keys, tags, sign)
        return tags

    def defer_fits(self, defers: bool) -> None:
        """If so, a large model goes on with its last fit and is stale, until the caller chooses to refit it."""
        self._posts.defers_fits = defers

    @property
    def is_stale(self) -> bool:
        """True while a source that is fitted, and not summed, holds an edited or deleted post, or waits for a fit."""
        return any(source.is_stale for source in self.sources.values())

    def refresh(self, *, refit: bool = False) -> Box:
        """Do now what the first scoring after a change would. After `refit`, the model is not stale."""
        for source in self.sources.values() if refit else ():
            if source.is_stale:
                source.refit()
                self._tables = None
        if self._tables is None:
            tables = tuple(source.tables() for source in self.sources.values())
            self._tables = scoring.bind(tables, shortlist_tables(self.tags, self._scales))
        return self._tables

    def score(self, texts: AnalyzedPosts, including: Sequence[Sequence[int]] = ()) -> Shortlist:
        """Each text's candidate tags with their features, or else the reason for abstaining.

        `including` has, for each text, up to WIDTH tags that are candidates whatever their votes.
        """
        words, terms, bodies, categories, vectors = texts
        tags, hashes, features = scoring.score(
            self._tables or self.refresh(),
            scoring.pack(zip(words, terms, bodies, categories, strict=True)),
            len(words),
            Texts.of_bytes(vectors) if any(vectors) else _NO_TEXTS,
            Lists.of(including) if including else _NO_LISTS,
        )
        abstentions = [
            messages.ABSTENTION_NONE if first else self._reason_to_abstain(words[text] or bodies[text])
            for text, first in enumerate(tags[:, 0].tolist())
        ]
        return Shortlist(tags, hashes, features, abstentions)

    def _reason_to_abstain(self, words: str) -> messages.Abstention:
        if not words:
            return messages.ABSTENTION_NO_WORDS
        return messages.ABSTENTION_UNKNOWN_WORDS if self.tags.uses.any() else messages.ABSTENTION_NOTHING_LEARNED

    def explain(self, words: Sequence[TypedWord], names: Sequence[str]) -> list[list[str]]:
        """For each tag, the text's words that suggest it most, as typed."""
        return reasons(self._tables or self.refresh(), words, names, list(map(self.tags.find, names)))

    def tag_use(self, name: str) -> tuple[str, int]:
        """The tag's usual spelling, and how many posts have it. For a tag that is not in use, `name` and 0."""
        uses = int(self.tags.uses[tag := self.tags.find(name)])
        return self.tags.names[tag] if uses else name, uses - int(self._posts.declared_uses[tag])

    def tag_counts(self, newest: int | None = None) -> Ints:
        """How many posts have each tag, among all posts or the `newest`. It is indexed like `tags.names`."""
        if newest is None:
            return self.tags.uses[: len(self.tags)] - self._posts.declared_uses
        return self._posts.recent_uses(np.array([newest])).ravel()


@cache
def _name_analyzer(language: str) -> Analyzer:
    return Analyzer(TextSettings(language=language, tagger="lexicon", word_classes="open"))

"""A site's model: it learns ledger entries, and scores texts with its sources of evidence."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tagstream import messages_pb2 as messages
from tagstream.ledger import is_learned
from tagstream.messages_pb2 import Entry, TextSettings
from tagstream.model.declarations import declaration_entries
from tagstream.model.evidence import SOURCES
from tagstream.model.evidence.base import WIDTH, Sources
from tagstream.model.features import encode
from tagstream.model.shortlist import CandidateChooser, Shortlist, include
from tagstream.model.tables.arrays import NONE, Doubles, Ints, Longs
from tagstream.model.tables.posts import LearnedPosts, Resolve
from tagstream.text.analyzer import Analyses, Analyzer
from tagstream.text.function_words import is_function_word
from tagstream.text.languages import fold_accents
from tagstream.text.posts import AnalyzedPosts
from tagstream.text.words import typed_words

MOST_REASONS = 3
_WEAKEST_REASON = 0.4  # as a share of the strongest word's strength
Analyze = Callable[[Sequence[str]], Analyses]  # the site's `Analyzer`


class Model:
    """Sums over a ledger, in memory. Unless it `is_stale`, its results depend only on the ledger. Not thread-safe."""

    def __init__(self, language: str, sources: Sources = SOURCES, resolve: Resolve | None = None) -> None:
        """`resolve` gives the tag that an alias is learned as."""
        self._posts, self._declared = LearnedPosts(language, resolve), dict[str, str]()
        self.language, self.tags = language, self._posts.tags
        self.sources: dict[type, Any] = {}  # by class
        for source in sources:
            self.sources[source] = source(self._posts, self.sources)
        self._scales = np.array([1 / unit for source in sources for unit in source.features.values()], np.float32)
        self.analyze_names = Analyzer(TextSettings(language=language, tagger="lexicon", word_classes="open"))
        self._choose: CandidateChooser | None = None  # None after a change, until the next scoring

    def __len__(self) -> int:
        return len(self._posts.numbers)

    @property
    def examples(self) -> int:
        """How many posts are in the sums, with those that stand for declared tags."""
        return len(self._posts)

    def __contains__(self, post_id: str) -> bool:
        return post_id in self._posts.numbers

    @property
    def forgotten(self) -> int:
        """How many edited or deleted posts still take up memory."""
        return self._posts.tags_by_post.size - self.examples

    def unlearning_cost(self, post_id: str) -> int:
        """About how many counts an edit or a deletion of the post subtracts from. Any thread may ask at any time."""
        number = self._posts.numbers.get(post_id)
        return 0 if number is None else int(self._posts.costs[number])

    def apply(self, entries: Iterable[Entry]) -> None:
        """Learn each entry in place of its post's earlier entry. An entry without tags only unlearns the post."""
        latest: dict[str, Entry] = {}
        for entry in entries:
            latest.pop(post_id := entry.id, None)
            latest[post_id] = entry
        numbers = self._posts.numbers
        self._remove([numbers.pop(post_id) for post_id in latest if post_id in numbers])
        self._add([self._without_accents(entry) for entry in latest.values() if is_learned(entry)])

    def declare(self, descriptions: Mapping[str, str]) -> None:
        """These become the declared tags."""
        old, self._declared, numbers = self._declared, dict(descriptions), self._posts.declarations
        self._remove([post for tag in old if descriptions.get(tag) != old[tag] for post in numbers.pop(tag)])
        if new := {tag: description for tag, description in descriptions.items() if old.get(tag) != description}:
            self._add(declaration_entries(new, self.analyze_names, self.language), are_declarations=True)

    def _add(self, entries: list[Entry], *, are_declarations: bool = False) -> None:
        if entries:
            old_tags = len(self.tags)
            posts = self._posts.add(entries, are_declarations=are_declarations)
            new_tags = self.analyze_names(self.tags.keys[old_tags:])
            for source in self.sources.values():
                source.add(posts, entries, new_tags)
            self._count(posts, +1)

    def _remove(self, numbers: list[int]) -> None:
        if numbers:
            self._count(posts := np.array(numbers, np.int64), -1)
            for source in self.sources.values():
                source.remove(posts)

    @contextmanager
    def without(self, post_ids: Iterable[str]) -> Iterator[None]:
        """In this block the sums lack these posts. What is fitted lacks them only after `fit_without`."""
        self._count(posts := self._numbers(post_ids), -1)
        try:
            yield
        finally:
            self._count(posts, +1)

    def fit_without(self, post_ids: Sequence[str]) -> None:
        for source in self.sources.values():
            source.fit_without(self._numbers(post_ids))
        self._choose = None

    def _numbers(self, post_ids: Iterable[str]) -> Longs:
        return np.array([self._posts.numbers[post] for post in post_ids if post in self], np.int64)

    def _without_accents(self, entry: Entry) -> Entry:
        """Format 1 stored terms with their accents."""
        if (terms := entry.terms).isascii() or (folded := fold_accents(terms, self.language)) == terms:
            return entry
        (changed := Entry()).CopyFrom(entry)
        changed.terms = folded
        return changed

    def _count(self, posts: Longs, sign: int) -> None:
        self._choose, tags = None, self._posts.count(posts, sign)
        for source in self.sources.values():
            source.count(posts, tags, sign)

    @property
    def is_stale(self) -> bool:
        """True while a source that is fitted, and not summed, still holds an edited or deleted post."""
        return any(source.is_stale for source in self.sources.values())

    def refresh(self, *, refit: bool = False) -> CandidateChooser:
        """Do now what the first scoring after a change would. After `refit`, the model is not stale."""
        for source in self.sources.values():
            if refit and source.is_stale:
                source.refit()
                self._choose = None
        if self._choose is None:
            for source in self.sources.values():
                source.refresh()
            self._choose = CandidateChooser(self.tags)
        return self._choose

    def score(self, texts: AnalyzedPosts, including: Sequence[Sequence[int]] = ()) -> Shortlist:
        """Each text's candidate tags with their features, or else the reason for abstaining.

        `including` has, for each text, up to WIDTH tags that are candidates whatever their votes.
        """
        choose = self.refresh()
        queries: dict[type, Any] = {}
        votes, unknown = [], list(range(len(texts.words)))
        for kind, source in self.sources.items():
            queries[kind] = query = source.look_up(texts, queries)
            votes += source.propose(query)
            unknown = unknown and source.unrecognized(query, unknown)
        candidates = choose(votes)
        for text, tags in enumerate(including):
            include(candidates, text, tags)
        for text in unknown:
            candidates.tags[text] = NONE
        values, end = np.empty((len(self._scales), len(texts.words), WIDTH), np.float32), 0
        for kind, source in self.sources.items():
            source.describe(queries[kind], candidates, values[end : (end := end + len(source.features))])
        abstentions = [messages.ABSTENTION_NONE] * len(texts.words)
        for text in (candidates.tags[:, 0] == NONE).nonzero()[0].tolist():
            abstentions[text] = self._reason_to_abstain(texts.words[text] or texts.body_terms[text])
        return Shortlist(candidates.tags, encode(values, self._scales, candidates.tags), abstentions)

    def _reason_to_abstain(self, words: str) -> messages.Abstention:
        if not words:
            return messages.ABSTENTION_NO_WORDS
        return messages.ABSTENTION_UNKNOWN_WORDS if self.tags.uses.any() else messages.ABSTENTION_NOTHING_LEARNED

    def explain(self, text: str, analyze: Analyze, names: Sequence[str]) -> list[list[str]]:
        """For each tag, the text's words that suggest it most, as typed. A function word must be the tag itself."""
        typed, tags = typed_words(text, self.language), np.array(list(map(self.tags.find, names)), np.int32)
        words, strengths = AnalyzedPosts.of_titles(*analyze(typed)), np.zeros((len(typed), len(tags)))
        for source in self.sources.values():
            source.explain(words, tags, strengths)
        for word, row in zip(typed, strengths, strict=True):
            if is_function_word(word, self.language, text.isupper()):
                row *= [word.casefold() == name.casefold() for name in names]
        return [_strongest(typed, column) for column in strengths.T]

    def tag_use(self, name: str) -> tuple[str, int]:
        """The tag's usual spelling, and how many posts have it. For a tag that is not in use, `name` and 0."""
        uses = int(self.tags.uses[tag := self.tags.find(name)])
        return self.tags.names[tag] if uses else name, uses - int(self._posts.declared_uses[tag])

    def tag_counts(self, newest: int | None = None) -> Ints:
        """How many posts have each tag, among all posts or the `newest`. It is indexed like `tags.names`."""
        if newest is None:
            return self.tags.uses[: len(self.tags)] - self._posts.declared_uses
        return self._posts.recent_uses(np.array([newest])).ravel()


def _strongest(typed: Sequence[str], strengths: Doubles) -> list[str]:
    """Up to MOST_REASONS distinct words, in the text's order."""
    best: dict[str, int] = {}
    for word in np.argsort(-strengths, kind="stable").tolist():
        if len(best) < MOST_REASONS and strengths[word] > _WEAKEST_REASON * strengths.max():
            best.setdefault(typed[word].casefold(), word)
    return [typed[word] for word in sorted(best.values())]

"""Small random sites, and models built from them."""

import random
from typing import NamedTuple

from tagstream.ledger import is_learned
from tagstream.messages_pb2 import Entry, Tags, TextSettings
from tagstream.model import scoring
from tagstream.model.evidence import SOURCES
from tagstream.model.model import Model
from tagstream.model.tables.arrays import Lists
from tagstream.replaced import replaced_record
from tagstream.text.posts import AnalyzedPosts, PostAnalyzer
from tests.model.plain import in_plain_python, plain_loops, post_texts, tables_of

ANALYZER = PostAnalyzer(TextSettings(language="en", tagger="lexicon", word_classes="all"))


class Content(NamedTuple):
    text: str
    body: str = ""
    category: str = ""
    vector: bytes = b""


def analyze(posts):
    """Each post is a title or a `Content`."""
    posts = [Content(post) if isinstance(post, str) else post for post in posts]
    texts, bodies, categories, vectors = zip(*posts, strict=True) if posts else ((),) * 4
    return AnalyzedPosts(*ANALYZER(texts, bodies, categories)[:-1], vectors)


def entry(post_id, post, tags):
    _, terms, body, category, vector = (column[0] for column in analyze([post]))
    return Entry(id=str(post_id), terms=terms, body_terms=body, category=category, vector=vector, tags=Tags(names=tags))


class LedgerModel(Model):
    """Keeps a ledger as a store does, so that it can be given edits and deletions."""

    def __init__(self, language="en", sources=SOURCES):
        super().__init__(language, sources)
        self.ledger, self.unlearned = {}, 0

    def apply(self, entries):
        written = {}
        for change in entries:
            written.pop(change.id, None)
            written[change.id] = change
        old = list(filter(is_learned, [self.ledger.pop(post) for post in written if post in self.ledger]))
        self.unlearn(list(map(replaced_record, old)))
        self.learn(written.values())
        self.ledger |= written
        self.unlearned += len(old)


class PlainModel(LedgerModel):
    """For any other list of sources than SOURCES."""

    refresh, score, explain = map(in_plain_python, (Model.refresh, Model.score, Model.explain))


def model_of(entries, sources=None):
    model = PlainModel("en", sources) if sources else LedgerModel()
    model.apply(entries)
    return model


def candidates(model, texts):
    """For each text, its candidates' names with their features."""
    tags, _, features, _ = model.score(analyze(texts))
    return [
        [(model.tags.names[tag], row.tolist()) for tag, row in zip(*post, strict=True) if tag]
        for post in zip(tags, features, strict=True)
    ]


def described(model, kind, texts):
    """The candidates, and one source's features by name, before encoding. NaN marks a value that it did not fill."""
    with plain_loops(model.sources):
        tags, values = scoring.describe.py_func(*tables_of(model), post_texts(analyze(texts)), Lists.of([]))
    by_name = dict(zip((name for source in model.sources for name in source.features), values, strict=True))
    return tags, {name: by_name[name] for name in kind.features}


class RandomSite:
    """Words and tags of very unequal frequency. Tags' names are made of the words."""

    def __init__(self, seed, words=60, tags=150):
        self.random = random.Random(seed)
        self.words = ["the", *(f"w{chr(97 + i // 26)}{chr(97 + i % 26)}x" for i in range(words))]
        names = (" ".join(self.random.sample(self.words[1:], self.random.randint(1, 2))) for _ in range(tags))
        self.tags = list(dict.fromkeys(names))

    def _some(self, items, least, most):
        weights = [1 / (rank + 3) for rank in range(len(items))]
        return list(dict.fromkeys(self.random.choices(items, weights, k=self.random.randint(least, most))))

    def text(self):
        return " ".join(self._some(self.words, 1, 7))

    def content(self):
        """A bare title, or a whole post."""
        if self.random.random() < 0.3:
            return Content(self.text())
        body = " ".join(self._some(self.words, 0, 20))
        return Content(self.text(), body, self.random.choice(["", "help", "ideas"]), self.random.randbytes(8))

    def entry(self, post_id):
        tags = [self.random.choice([tag, tag, tag.title()]) for tag in self._some(self.tags, 0, 5)]
        return entry(post_id, self.content(), tags)

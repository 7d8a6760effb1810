"""Tagstream and its peers behind one interface: posts in, then titles or posts in and five tags out, on one core.

The peers but the SVM get Tagstream's own stems, from its own cached analyzer.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.datasets import Post, plain_text
from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer
from tagstream.text.settings import with_defaults

Suggest = Callable[[Sequence[Post | str]], list[list[str]]]
Train = Callable[[list[Post], str, Path], Suggest]
Vector = list[tuple[int, float]]

TITLE_COPIES = 3  # in the text of a post with a body; chosen within the training part of se-robotics-bodies
TAGSTREAM, TITLES_ONLY, WITH_ENCODER = "Tagstream", "Tagstream, titles only", "Tagstream, encoder"
FASTEST = "fastText, hierarchical softmax"


def encoder_for(language: str) -> str:
    if language == "en":
        return "Xenova/all-MiniLM-L6-v2"
    return "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def tagstream(posts: list[Post], language: str, folder: Path, *, encoder: bool = False) -> Suggest:
    """Training is a whole replay: every post is scored, decided on and durably learned."""
    from tagstream_services.api import Site

    site = Site(state=folder)
    site.configure(language=language, encoder=encoder_for(language) if encoder else None)
    site.learn(posts)
    return lambda texts: [suggestions.tags for suggestions in site.suggest_many(texts)]


def tagstream_on_titles(posts: list[Post], language: str, folder: Path) -> Suggest:
    suggest = tagstream([post | {"body": None, "category": None} for post in posts], language, folder)
    return lambda asked: suggest([post if isinstance(post, str) else post["text"] for post in asked])


def linear_svm(posts: list[Post], language: str, folder: Path) -> Suggest:
    """Training includes choosing its settings."""
    from benchmarks.svm import tuned_svm

    return tuned_svm(posts, language)


class _Features:
    """Stems, and unit-length tf-idf vectors of them. Tags are numbered.

    A stem counts once in a set of titles. In a set with bodies, it counts by the logarithm of its uses.
    """

    def __init__(self, posts: list[Post], language: str) -> None:
        self._analyzer = Analyzer(with_defaults(TextSettings(language=language)))
        self._has_bodies = any(post.get("body") for post in posts)
        self._title_copies = TITLE_COPIES if self._has_bodies else 1
        self.posts = [post for post in posts if post["tags"]]
        self.terms = self.analyze(self.posts)
        frequencies = Counter(term for terms in self.terms for term in set(terms.split()))
        self.columns = {term: (i, math.log(len(posts) / n) + 1) for i, (term, n) in enumerate(frequencies.items())}
        self.tags = list(dict.fromkeys(tag for post in self.posts for tag in post["tags"]))
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        self.labels = [sorted({numbers[tag] for tag in post["tags"]}) for post in self.posts]

    def analyze(self, posts: Sequence[Post | str]) -> list[str]:
        return list(self._analyzer([plain_text(post, self._title_copies) for post in posts]).terms)

    def vector(self, terms: str) -> Vector:
        if self._has_bodies:
            uses = Counter(filter(None, map(self.columns.get, terms.split())))
            cells = sorted((column, weight * (1 + math.log(count))) for (column, weight), count in uses.items())
        else:
            cells = sorted(filter(None, map(self.columns.get, set(terms.split()))))
        length = math.hypot(*[weight for _, weight in cells])
        return [(column, weight / length) for column, weight in cells]


def omikuji(posts: list[Post], language: str, folder: Path) -> Suggest:
    """With the settings that its authors give for Bonsai."""
    import omikuji

    features, file = _Features(posts, language), folder / "train.txt"
    lines = [
        " ".join([",".join(map(str, labels)), *(f"{column}:{weight:.5f}" for column, weight in features.vector(terms))])
        for terms, labels in zip(features.terms, features.labels, strict=True)
    ]
    file.write_text("\n".join([f"{len(lines)} {len(features.columns)} {len(features.tags)}", *lines]))
    settings = omikuji.Model.default_hyper_param()
    settings.cluster_balanced, settings.cluster_k, settings.max_depth = False, 100, 3
    model = omikuji.Model.train_on_data(str(file), settings, n_threads=1)
    model.init_prediction_thread_pool(1)
    return lambda texts: [
        [features.tags[label] for label, _ in model.predict(features.vector(terms), top_k=5)]
        for terms in features.analyze(texts)
    ]


def napkinxc(posts: list[Post], language: str, folder: Path) -> Suggest:
    from napkinxc.models import PLT

    features, model = _Features(posts, language), PLT(str(folder), threads=1, seed=0)
    model.fit(list(map(features.vector, features.terms)), features.labels)
    return lambda texts: [
        [features.tags[label] for label in labels]
        for labels in model.predict(list(map(features.vector, features.analyze(texts))), top_k=5)
    ]


def fasttext(posts: list[Post], language: str, folder: Path, **settings: Any) -> Suggest:
    import fasttext

    features, file = _Features(posts, language), folder / "train.txt"
    tags = {f"__label__{number}": tag for number, tag in enumerate(features.tags)}
    file.write_text(
        "".join(
            " ".join([*(f"__label__{label}" for label in labels), terms]) + "\n"
            for terms, labels in zip(features.terms, features.labels, strict=True)
        ),
        encoding="utf-8",
    )
    model = fasttext.train_supervised(str(file), thread=1, verbose=0, **settings)
    return lambda texts: [
        [tags[label] for label in labels] for labels in model.predict(features.analyze(texts), k=5)[0]
    ]


TITLE_SYSTEMS: dict[str, Train] = {
    TAGSTREAM: tagstream,
    "Omikuji Bonsai": omikuji,
    "napkinXC PLT": napkinxc,
    "fastText": partial(fasttext, loss="softmax", epoch=10, lr=0.5),
    FASTEST: partial(fasttext, loss="hs", epoch=25, lr=0.2),
}
POST_SYSTEMS: dict[str, Train] = {
    TITLES_ONLY: tagstream_on_titles,
    TAGSTREAM: tagstream,
    WITH_ENCODER: partial(tagstream, encoder=True),
    "Linear SVM": linear_svm,
    "Omikuji Bonsai": omikuji,
}
SYSTEMS = TITLE_SYSTEMS | POST_SYSTEMS

"""Tagstream and its peers behind one interface: posts in, then text in and five tags out, on one core.

The peers get Tagstream's own stems, from its own cached analyzer.
"""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.datasets import Post
from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer
from tagstream.text.settings import with_defaults

Suggest = Callable[[list[str]], list[list[str]]]
Train = Callable[[list[Post], str, Path], Suggest]
Vector = list[tuple[int, float]]


def tagstream(posts: list[Post], language: str, folder: Path) -> Suggest:
    """Training is a whole replay: every post is scored, decided on and durably learned."""
    from tagstream_services.api import Site

    site = Site(state=folder)
    site.configure(language=language)
    site.learn(posts)
    return lambda texts: [suggestions.tags for suggestions in site.suggest_many(texts)]


class _Features:
    """Stems, and unit-length tf-idf vectors of them. Tags are numbered."""

    def __init__(self, posts: list[Post], language: str) -> None:
        self._analyzer = Analyzer(with_defaults(TextSettings(language=language)))
        self.posts = [post for post in posts if post["tags"]]
        self.terms = self.analyze([post["text"] for post in self.posts])
        frequencies = Counter(term for terms in self.terms for term in set(terms.split()))
        self.columns = {term: (i, math.log(len(posts) / n) + 1) for i, (term, n) in enumerate(frequencies.items())}
        self.tags = list(dict.fromkeys(tag for post in self.posts for tag in post["tags"]))
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        self.labels = [sorted({numbers[tag] for tag in post["tags"]}) for post in self.posts]

    def analyze(self, texts: list[str]) -> list[str]:
        return list(self._analyzer(texts).terms)

    def vector(self, terms: str) -> Vector:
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


SYSTEMS: dict[str, Train] = {
    "Tagstream": tagstream,
    "Omikuji Bonsai": omikuji,
    "napkinXC PLT": napkinxc,
    "fastText": partial(fasttext, loss="softmax", epoch=10, lr=0.5),
    "fastText, hierarchical softmax": partial(fasttext, loss="hs", epoch=25, lr=0.2),
}

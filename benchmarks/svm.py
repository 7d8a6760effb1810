"""A linear SVM for each tag over tf-idf, with settings that are chosen within the training posts."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from benchmarks.datasets import Post, accuracy, plain_text

WORD_GRAMS = [("word", (1, 1)), ("word", (1, 2))]
CHARACTER_GRAMS = [("char_wb", (1, 3)), ("char_wb", (2, 5))]
COSTS = 0.1, 0.3, 1.0, 3.0
TITLE_COPIES = 1, 3
# Settings are chosen on the newest posts and the commonest tags, or that would take many times as long as training.
TUNING_POSTS, TUNING_TAGS = 4000, 30
FOLDS, FEW_POSTS = 5, 1000
MOST_TAGS = 1000  # bounds the training time; it leaves out only titanium-jira's tags of up to three posts
SMALLEST_WEIGHT = 0.001  # smaller ones are dropped, to save memory


class Features(NamedTuple):
    analyzer: str
    lengths: tuple[int, int]
    title_copies: int

    def vectorizer(self) -> TfidfVectorizer:
        return TfidfVectorizer(analyzer=self.analyzer, ngram_range=self.lengths, sublinear_tf=True, min_df=2)

    def texts(self, posts: Sequence[Post | str]) -> list[str]:
        return [plain_text(post, self.title_copies) for post in posts]


def tuned_svm(posts: list[Post], language: str) -> Callable[[Sequence[Post | str]], list[list[str]]]:
    """English gets words, and other languages character n-grams."""
    posts = [post for post in posts if post["tags"]]
    features, cost = _best_settings(posts[-TUNING_POSTS:], WORD_GRAMS if language == "en" else CHARACTER_GRAMS)
    vectorizer = features.vectorizer()
    rank = _fit(vectorizer.fit_transform(features.texts(posts)), posts, cost, MOST_TAGS)
    return lambda asked: rank(vectorizer.transform(features.texts(asked)))


def _best_settings(posts: list[Post], grams: list[tuple[str, tuple[int, int]]]) -> tuple[Features, float]:
    """By precision at 1 plus recall at 5 on the newest fifth or, if the posts are few, on each fifth in turn."""
    scores: dict[tuple[Features, float], float] = {}
    folds = np.array_split(np.arange(len(posts)), FOLDS)[0 if len(posts) < FEW_POSTS else -1 :]
    copies = TITLE_COPIES if any(post.get("body") for post in posts) else (1,)
    for (analyzer, lengths), title_copies in product(grams, copies):
        features = Features(analyzer, lengths, title_copies)
        vectors = features.vectorizer().fit_transform(features.texts(posts))
        for cost in COSTS:
            offered = []
            for fold in folds:
                rest = np.setdiff1d(np.arange(len(posts)), fold)
                offered += _fit(vectors[rest], [posts[post] for post in rest], cost, TUNING_TAGS)(vectors[fold])
            scores[features, cost] = sum(accuracy(offered, posts[-len(offered) :]))
    return max(scores, key=scores.__getitem__)


def _fit(vectors: Any, posts: list[Post], cost: float, most_tags: int) -> Callable[[Any], list[list[str]]]:
    """Returns what gives the five best tags for each row of vectors."""
    uses = Counter(tag for post in posts for tag in dict.fromkeys(post["tags"]))
    tags, weights, intercepts = [tag for tag, _ in uses.most_common(most_tags)], [], []
    for tag in tags:
        svm = LinearSVC(C=cost, dual=True, tol=0.1, random_state=0)  # the tolerance is LIBLINEAR's own default
        svm.fit(vectors, np.array([tag in post["tags"] for post in posts]))
        weights.append(sparse.csr_array(svm.coef_ * (np.abs(svm.coef_) >= SMALLEST_WEIGHT), dtype=np.float32))
        intercepts.append(svm.intercept_[0])
    by_feature = sparse.vstack(weights).T.tocsr()

    def rank(asked: Any) -> list[list[str]]:
        margins = (asked.astype(np.float32) @ by_feature).toarray() + intercepts
        return [[tags[tag] for tag in best] for best in np.argsort(-margins)[:, :5]]

    return rank

"""Posts as matrices: the paper's terms, which are nouns, proper nouns and verbs, and their tags."""

from typing import NamedTuple

from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.datasets import Split
from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer


class Examples(NamedTuple):
    """A row for each post, with ones for what it has."""

    terms: csr_array
    tags: csr_array


def stems(texts: list[str]) -> list[list[str]]:
    """The product's other terms, function words and word ends, are left out."""
    analyzer = Analyzer(TextSettings(language="en", tagger="spacy", word_classes="nouns-verbs"))
    return [
        [term for term in terms.split() if not term.startswith(("_", "-")) and not term.endswith("-")]
        for terms in analyzer(texts).terms
    ]


def vectorize(posts: Split) -> tuple[Examples, Examples, list[str]]:
    """The training and the test examples, and the tag of each column. Only the training posts make columns."""
    terms, tags = (CountVectorizer(analyzer=list, binary=True, dtype=float) for _ in range(2))
    train = Examples(
        csr_array(terms.fit_transform(stems([post["text"] for post in posts.train]))),
        csr_array(tags.fit_transform([post["tags"] for post in posts.train])),
    )
    test = Examples(
        csr_array(terms.transform(stems([post["text"] for post in posts.test]))),
        csr_array(tags.transform([post["tags"] for post in posts.test])),
    )
    return train, test, tags.get_feature_names_out().tolist()

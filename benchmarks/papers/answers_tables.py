"""Tables 3 and 4 of "Cost-Sensitive Learning in Answer Extraction": a yes or no for each candidate."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from tagstream.answers.features import Floats, QuestionFeatures
from tagstream.answers.training import folds, phrase_labels
from tagstream.decision.costs import ratio_from_counts, threshold_for

FOLDS = 10


class BaseLearner(Protocol):
    """The part of scikit-learn's interface that is needed. The second column of probabilities is the positive class."""

    def fit(self, features: Floats, labels: NDArray[np.bool_], /) -> object: ...
    def predict_proba(self, features: Floats, /) -> Floats: ...


class CostSensitive:
    """The paper's meta-learner: wraps any classifier, and says yes where that has the lower expected cost.

    The base learner sees the classes in their true proportions. A miss costs the number of negatives, and a false
    alarm the number of positives.
    """

    def __init__(self, base: BaseLearner) -> None:
        self.base = base
        self.threshold = 0.5

    def fit(self, features: Floats, labels: NDArray[np.bool_]) -> Self:
        self.base.fit(features, labels)
        self.threshold = threshold_for(ratio_from_counts(int(labels.sum()), int((~labels).sum())))
        return self

    def predict(self, features: Floats) -> NDArray[np.bool_]:
        return self.base.predict_proba(features)[:, 1] >= self.threshold


LEARNERS: dict[str, Callable[[], BaseLearner]] = {
    "Nearest neighbour": lambda: KNeighborsClassifier(5),  # one neighbour says 0 or 1, which no cost can move
    "Random forest": lambda: RandomForestClassifier(50, random_state=0),
    "Naive Bayes": lambda: GaussianNB(var_smoothing=0.01),  # a rare feature has no variance in the small class
    "Logistic regression": lambda: LogisticRegression(max_iter=1000),
}

# Precision, recall, F1 and F2, without costs and with them.
PUBLISHED = {
    "Nearest neighbour": ((0.322, 0.276, 0.297, 0.215), (0.240, 0.414, 0.304, 0.333)),
    "Random forest": ((0.400, 0.197, 0.264, 0.237), (0.148, 0.616, 0.238, 0.299)),
    "Naive Bayes": ((0.119, 0.172, 0.141, 0.149), (0.073, 0.729, 0.133, 0.182)),
    "Logistic regression": ((0.500, 0.034, 0.065, 0.049), (0.065, 0.857, 0.120, 0.169)),
}


class Confusion(NamedTuple):
    found: int
    missed: int
    false_alarms: int
    rejected: int

    def measures(self) -> tuple[float, float, float, float]:
        """Precision, recall, F1, and the paper's F2, which is 3PR / (2P + R)."""
        found, missed, false_alarms, _ = self
        return (
            found / max(found + false_alarms, 1),
            found / max(found + missed, 1),
            2 * found / max(2 * found + missed + false_alarms, 1),
            3 * found / max(3 * found + 2 * missed + false_alarms, 1),
        )


PUBLISHED_CONFUSIONS = (Confusion(7, 196, 7, 11929), Confusion(177, 26, 2939, 8997))


def confusions(examples: Sequence[QuestionFeatures], learner: Callable[[], BaseLearner]) -> tuple[Confusion, Confusion]:
    """Without costs and with them, summed over folds that keep each question's candidates together."""
    names = sorted({name for example in examples for name in example.feature_names})
    labelled = [(_widened(example, names), phrase_labels(example)) for example in examples if example.phrases]
    actual, plain, costed = [], [], []
    for learned, held_out in folds(labelled, FOLDS):
        model = CostSensitive(learner()).fit(*map(np.concatenate, zip(*learned, strict=True)))
        features, right = map(np.concatenate, zip(*held_out, strict=True))
        actual.append(right)
        plain.append(model.base.predict_proba(features)[:, 1] > 0.5)
        costed.append(model.predict(features))
    truth = np.concatenate(actual)
    return _count(truth, np.concatenate(plain)), _count(truth, np.concatenate(costed))


def print_tables(examples: Sequence[QuestionFeatures]) -> None:
    results = {name: confusions(examples, learner) for name, learner in LEARNERS.items()}
    print("Table 3: logistic regression, with the published counts in brackets\n")
    print("| Costs | Answers found | Answers missed | False alarms | Rightly rejected |\n|" + " --- |" * 5)
    for costs, ours, theirs in zip(("no", "yes"), results["Logistic regression"], PUBLISHED_CONFUSIONS, strict=True):
        print(f"| {costs} |", *(f"{a:,} ({b:,}) |" for a, b in zip(ours, theirs, strict=True)))
    print("\nTable 4, with the published figures in brackets\n")
    print("| Learner | Costs | Precision | Recall | F1 | F2 |\n|" + " --- |" * 6)
    for name, pair in results.items():
        for costs, ours, figures in zip(("no", "yes"), pair, PUBLISHED[name], strict=True):
            cells = (f"{a:.3f} ({b:.3f}) |" for a, b in zip(ours.measures(), figures, strict=True))
            print(f"| {name} | {costs} |", *cells)


def _widened(example: QuestionFeatures, names: list[str]) -> Floats:
    features = np.zeros((len(example.phrases), len(names)))
    features[:, [names.index(name) for name in example.feature_names]] = example.features
    return features


def _count(actual: NDArray[np.bool_], said: NDArray[np.bool_]) -> Confusion:
    return Confusion(*(int(cell.sum()) for cell in (actual & said, actual & ~said, ~actual & said, ~actual & ~said)))

"""The paper's meta-learner, which makes any base learner weigh its two kinds of mistake."""

from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from tagstream.answers.reading import Floats
from tagstream.costs import ratio_from_counts, threshold_for


class BaseLearner(Protocol):
    """The part of scikit-learn's interface that is needed. The second column of probabilities is the positive class."""

    def fit(self, features: Floats, labels: NDArray[np.bool_], /) -> object: ...
    def predict_proba(self, features: Floats, /) -> Floats: ...


class CostSensitive:
    """Says yes where that has the lower expected cost. The base learner sees the classes in their true proportions.

    A miss costs as much as there are negatives, and a false alarm as much as there are positives.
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

"""The meta-classifier: RIPPER, on numeric features."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from wittgenstein import RIPPER

from benchmarks.papers.mvs.bases import Floats

_CUTS = 20


class Rules:
    """WEKA's JRip tests `x <= cut`. This RIPPER tests only equality, so it gets the outcomes of such tests.

    As in JRip, the rules describe the rarer class, and the commoner one is the default.
    """

    def __init__(self, features: Floats, right: NDArray[np.bool_], seed: int = 0) -> None:
        self._default = bool(2 * right.sum() > len(right))
        self._ripper = None
        if (rarer := right != self._default).any():
            self._cuts = [_cuts(column, rarer) for column in features.T]
            self._ripper = RIPPER(n_discretize_bins=None, random_state=seed)
            self._ripper.fit(self._outcomes(features), rarer, pos_class=True)

    def __call__(self, features: Floats) -> NDArray[np.bool_]:
        if self._ripper is None or not len(features):
            return np.full(len(features), self._default)
        return np.asarray(np.array(self._ripper.predict(self._outcomes(features))) != self._default)

    def _outcomes(self, features: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {f"x{i} <= {cut}": features[:, i] <= cut for i, cuts in enumerate(self._cuts) for cut in cuts}
        )


def _cuts(values: Floats, rarer: NDArray[np.bool_]) -> Floats:
    """Quantiles of the rarer class, where the border must lie. A cut below each lets a rule take it in."""
    marks = np.quantile(values[rarer], np.linspace(0, 1, _CUTS), method="nearest")
    distinct = np.unique(values)
    below = distinct[np.maximum(np.searchsorted(distinct, marks) - 1, 0)]
    return np.unique([*(marks + below) / 2, marks[-1]])

"""Cost-sensitive decisions: say yes when a miss is expected to cost more than a false alarm."""


def threshold_for(ratio: float) -> float:
    """The probability above which yes is the cheaper answer, if a miss costs `ratio` times as much as a false alarm.

    >>> threshold_for(3)
    0.25
    """
    return 1 / (1 + ratio)


def ratio_from_counts(positives: float, negatives: float) -> float:
    """The rule of Wiegand, Leidner and Klakow: each kind of error costs as much as the other class is frequent.

    >>> ratio_from_counts(positives=20, negatives=200)
    10.0
    """
    return negatives / positives if positives and negatives else 1.0

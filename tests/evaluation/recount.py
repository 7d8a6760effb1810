"""The figures worked out again from each post's result, in the plainest way and without the product's code."""

from collections import Counter
from decimal import ROUND_HALF_UP, Decimal
from statistics import fmean


def percent(share):
    if share is None:
        return "–"
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<1%" if share < 0.01 else ">99%"
    return f"{Decimal(100 * share).quantize(1, ROUND_HALF_UP)}%"


def share(flags):
    return fmean(flags) if flags else None


class Recount:
    """Of results that are all tests, and whose tags have one spelling each."""

    def __init__(self, results):
        self.results = results
        self.posts = posts = [(set(one.event.tags.names), list(one.suggestions)) for one in results]
        self.suggestions = [(one, one.tag in true) for true, offered in posts for one in offered]
        self.uses = Counter(tag for true, _ in posts for tag in true)
        self.found = Counter(one.tag for one, is_right in self.suggestions if is_right)
        self.first_right = share([bool(offered) and offered[0].tag in true for true, offered in posts])
        self.any_right = share([any(one.tag in true for one in offered) for true, offered in posts])
        self.recall = share([sum(one.tag in true for one in offered) / len(true) for true, offered in posts])
        self.abstained = share([not offered for _, offered in posts])

    def latest(self):
        return Recount(self.results[-1000:])

    def selected(self, tag=None):
        """Whether each selected suggestion, of this tag or of any, was right."""
        return [is_right for one, is_right in self.suggestions if one.selected and tag in (None, one.tag)]

    def applied(self, confidence):
        return [is_right for one, is_right in self.suggestions if one.confidence >= confidence]

    def tagged(self, confidence):
        return share([any(one.confidence >= confidence for one in offered) for _, offered in self.posts])

    def calibration_error(self):
        gaps = Counter()
        for one, is_right in self.suggestions:
            gaps[min(9, int(10 * one.confidence))] += one.confidence - is_right
        return sum(map(abs, gaps.values())) / len(self.suggestions)

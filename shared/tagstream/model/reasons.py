"""Choosing the words of a text that are given as the reasons for a tag."""

from collections.abc import Sequence

import numpy as np

from tagstream.model import scoring
from tagstream.model.tables.arrays import Ints, kernel
from tagstream.model.tables.boxes import Box
from tagstream.text.typed_words import TypedWord

MOST_REASONS = 3
_WEAKEST = 0.4  # as a share of the strongest word's strength
_ANY_TAG, _NO_TAG = -1, -2


def reasons(model: Box, words: Sequence[TypedWord], names: Sequence[str], tags: Sequence[int]) -> list[list[str]]:
    """For each tag, up to MOST_REASONS distinct words, in the text's order. A function word must be the tag itself."""
    if not words:
        return [[] for _ in names]
    typed, folded, are_function_words, fields = zip(*words, strict=True)
    places, first = {name.casefold(): place for place, name in enumerate(names)}, dict[str, int]()
    numbers = [*tags, *map(first.setdefault, folded, range(len(words)))]
    numbers += [
        places.get(word, _NO_TAG) if is_so else _ANY_TAG for word, is_so in zip(folded, are_function_words, strict=True)
    ]
    found = _strongest(model, scoring.pack(fields), len(words), np.array(numbers, np.int32)).tolist()
    return [[typed[word] for word in of_tag if word >= 0] for of_tag in found]


@kernel
def _strongest(model: Box, packed: bytes, words: int, numbers: Ints) -> Ints:
    """`numbers` has the tags, then each word's first occurrence, and then the place of the only tag that it is for."""
    tags, first, only_for = numbers[: -2 * words], numbers[-2 * words : -words], numbers[-words:]
    strengths, found = scoring.strengths(model, packed, words, tags), np.full((len(tags), MOST_REASONS), -1, np.int32)
    left = np.empty(words)
    for place in range(len(tags)):
        for word in range(words):
            left[word] = strengths[word, place] * (only_for[word] == _ANY_TAG or only_for[word] == place)
        weakest = _WEAKEST * left.max()
        for reason in range(MOST_REASONS):
            best = np.argmax(left)
            if left[best] > weakest:
                for word in range(words):
                    left[word] *= first[word] != first[best]
                later = reason
                while later and found[place, later - 1] > best:
                    found[place, later], later = found[place, later - 1], later - 1
                found[place, later] = best
    return found

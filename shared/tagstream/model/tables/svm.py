"""A linear SVM for a few hundred tags at once, trained on the squared hinge loss one post at a time.

It is two models with separate weights. One reads the title alone, so a bare title gets the scores that it would on a
site without bodies. The other reads the whole post, and counts a word alike in the title and in the body.
"""

from typing import NamedTuple

import numpy as np

from tagstream.model.tables.arrays import NONE, Floats, Ints, Lists, Longs, Shorts, Texts, at, inlined, kernel, span
from tagstream.model.tables.keys import Keys, KeyTable, Slots, add_if_new, extend_key, get
from tagstream.text.term_keys import EMPTY_KEY

# A post has a list of keys for each group, and each group is scaled to a length of its own. The first two groups are
# the title model's inputs, and the others the whole-post model's.
WORDS, LETTERS, TITLE, BODY, CATEGORY = range(GROUPS := 5)
LENGTHS = np.array([0.7, 0.7, 0.6, 0.9, 0.3], np.float32)
IDF_POWER = 0.5
MOST_WEIGHTS = 1 << 23
_LEAST_ERROR = np.float32(0.2)  # a smaller one is not learned from, so a post changes the weights of only a few tags
_FEW_WHOLE_POSTS = 0.1  # as a share
_BIAS_INPUT = np.float32(0.2)
_SHORTEST, _LONGEST, _MOST_TERMS = 3, 5, 32  # characters of an n-gram, and a title's terms that give them
_SPACE, _HYPHEN, _UNDERSCORE, _FIELD_SIGN = b" -_#"
UNIT = np.float32(1 / 4096)  # of a weight, which has 16 bits: reading the weights is most of the time
_HIGHEST = np.float32(2**15 - 1)
_BIAS_ROWS = 2  # row 0 is the title model's bias, and row 1 the other's


class Inputs(NamedTuple):
    """Each post's known keys, laid out like `Lists`, with one list for each of the two models."""

    starts: Longs
    rows: Ints
    values: Floats
    known: Floats  # [post, group]: the share of the squared length that is on known keys


class Fitted(NamedTuple):
    """What `score_posts` reads of a `LinearSvm`."""

    slots: Slots
    idf: Floats
    weights: Shorts
    reads_whole: bool  # False while few of the learned posts were whole


class LinearSvm:
    """Its vocabulary is the most frequent of `keys`, which are those of `posts` posts. It learns no other key."""

    def __init__(self, keys: Longs, posts: int, shares: Floats) -> None:
        """`shares` has each column's share of the posts."""
        distinct, counts = np.unique(keys, return_counts=True)
        most = MOST_WEIGHTS // len(shares)
        kept = counts > (np.partition(counts, -most)[-most] if len(counts) > most else 0)
        self._rows = KeyTable()
        self._rows.number(distinct[kept])
        idf = np.log((posts + 2) / np.append(1, counts[kept] + 1).clip(max=posts + 1), dtype=np.float32) + 1
        self._idf = idf**IDF_POWER
        self._weights = np.zeros((_BIAS_ROWS + self._rows.size, len(shares)), np.int16)
        self._weights[:_BIAS_ROWS] = np.rint((2 * shares - 1) / _BIAS_INPUT / UNIT)
        self._posts = self._whole_posts = 0  # that it has learned

    def inputs(self, keys: Keys) -> Inputs:
        return _inputs(keys, self._rows.slots, self._idf)

    def learn(self, inputs: Inputs, columns: Lists, rate: float) -> None:
        """`columns` has those that are true of each post."""
        _learn(self._weights, inputs, columns, rate)
        self._posts += len(inputs.known)
        self._whole_posts += int(np.count_nonzero(np.diff(inputs.starts)[1::2]))

    @property
    def fitted(self) -> Fitted:
        return Fitted(self._rows.slots, self._idf, self._weights, self._whole_posts > _FEW_WHOLE_POSTS * self._posts)


@kernel
def post_keys(titles: Texts, bodies: Texts, categories: Texts) -> Keys:
    """GROUPS lists for each post. `WORDS` has pairs too, and a term has one key in both `TITLE` and `BODY`."""
    posts, size = len(titles.starts) - 1, 0
    most = (_LONGEST - _SHORTEST + 3) * len(titles.values) + len(bodies.values) + 8 * posts
    starts, keys = np.zeros(GROUPS * posts + 1, np.int64), np.empty(most, np.int64)
    for post in range(posts):
        first = size
        size = _add_terms(titles, post, WORDS, keys, size)
        size = _add_first_term(keys, first, _add_pairs(titles, post, keys, first, size))
        starts[GROUPS * post + WORDS + 1] = size
        starts[GROUPS * post + LETTERS + 1] = size = _add_ngrams(titles, post, keys, size)
        if bodies.starts[post + 1] > bodies.starts[post] or categories.starts[post + 1] > categories.starts[post]:
            size = _add_first_term(keys, size, _add_terms(titles, post, BODY, keys, size))
        starts[GROUPS * post + TITLE + 1] = size
        starts[GROUPS * post + BODY + 1] = size = _add_body(bodies, post, keys, size)
        key = extend_key(EMPTY_KEY, CATEGORY)
        for i in span(categories.starts, post):
            keys[size] = key = extend_key(key, categories.values[i])
        starts[GROUPS * post + CATEGORY + 1] = size = size + (categories.starts[post + 1] > categories.starts[post])
    return Keys(starts, keys[:size])


@inlined
def _add_terms(texts: Texts, post: int, group: int, keys: Longs, size: int) -> int:
    key = empty = extend_key(EMPTY_KEY, group)
    for i in span(texts.starts, post):
        if texts.values[i] == _SPACE:
            keys[at(size)], key, size = key, empty, size + (key != empty)
        else:
            key = extend_key(key, texts.values[i])
    keys[at(size)] = key
    return size + (key != empty)


@inlined
def _add_body(bodies: Texts, post: int, keys: Longs, size: int) -> int:
    """Each term once, and a template's fields twice, since they say more than a word does."""
    first, start, last = size, bodies.starts[post], bodies.starts[post + 1]
    while start < last:
        key, end = extend_key(EMPTY_KEY, BODY), _term_end(bodies, start, last)
        for i in range(start, end):
            key = extend_key(key, bodies.values[at(i)])
        if end > start and add_if_new(keys, first, size, key) > size:
            keys[size + 1] = key
            size += 1 + (bodies.values[start] == _FIELD_SIGN)
        start = end + 1
    return size


@inlined
def _add_first_term(keys: Longs, first: int, size: int) -> int:
    """A title's first term has a key of its own too, since it is often a label: "iOS: ...", "[Feature] ..."."""
    keys[size] = extend_key(keys[first], _SPACE + 1)
    return size + (size > first)


@inlined
def _term_end(texts: Texts, start: int, last: int) -> int:
    while start < last and texts.values[at(start)] != _SPACE:
        start += 1
    return start


@inlined
def _is_word_end(texts: Texts, start: int, end: int) -> bool:
    return bool((texts.values[start] == _HYPHEN) | (texts.values[end - 1] == _HYPHEN))


@inlined
def _add_pairs(titles: Texts, post: int, keys: Longs, term: int, size: int) -> int:
    """The keys of the title's terms stand from `term` on."""
    start, last, previous = titles.starts[post], titles.starts[post + 1], 0
    while start < last:
        end = _term_end(titles, start, last)
        if end > start and not _is_word_end(titles, start, end):
            keys[size] = extend_key(previous, _SPACE) ^ keys[term]
            size, previous = size + (previous != 0), keys[term]
        start, term = end + 1, term + (end > start)
    return size


@inlined
def _add_ngrams(titles: Texts, post: int, keys: Longs, size: int) -> int:
    """Of each content word with a space on either side. A byte 10xxxxxx continues a character."""
    text, start, last, terms = titles.values, titles.starts[post], titles.starts[post + 1], 0
    while start < last and terms < _MOST_TERMS:
        end = _term_end(titles, start, last)
        if end > start and text[start] != _UNDERSCORE and not _is_word_end(titles, start, end):
            terms += 1
            for first in range(start - 1, end):
                if first >= start and text[first] & 0xC0 == 0x80:
                    continue
                key, length = extend_key(EMPTY_KEY, LETTERS), 0
                for i in range(first, end + 1):
                    key = extend_key(key, text[i] if start <= i < end else _SPACE)
                    if i + 1 >= end or text[i + 1] & 0xC0 != 0x80:
                        keys[size], length = key, length + 1
                        size += length >= _SHORTEST
                        if length == _LONGEST:
                            break
        start = end + 1
    return size


@kernel
def _inputs(keys: Keys, slots: Slots, idf: Floats) -> Inputs:
    posts, size = (len(keys.starts) - 1) // GROUPS, 0
    starts, known = np.zeros(2 * posts + 1, np.int64), np.zeros((posts, GROUPS), np.float32)
    rows, values = np.empty(len(keys.values) + 2 * posts, np.int32), np.empty(len(keys.values) + 2 * posts, np.float32)
    found = np.empty(len(keys.values), np.int32)
    for i in range(len(found)):  # on its own, so that the processor can overlap the cache misses
        found[i] = get(slots, keys.values[i])
    for post in range(posts):
        for group in range(GROUPS):
            model, first = int(group >= TITLE), GROUPS * post + group
            if group == WORDS or (group == TITLE and keys.starts[first + 3] > keys.starts[first]):
                rows[size], values[size], size = model, _BIAS_INPUT, size + 1
            begin, square, unknown = size, np.float32(1e-9), np.float32(1e-9)
            for i in span(keys.starts, first):
                row = found[i]
                rows[at(size)], values[at(size)] = row + _BIAS_ROWS - 1, idf[row]
                square += idf[row] * idf[row]
                unknown += idf[row] * idf[row] * np.float32(row == NONE)
                size += row != NONE
            scale, known[post, group] = LENGTHS[group] / np.sqrt(square), np.maximum(1 - unknown / square, 0)
            for i in range(begin, size):
                values[i] *= scale
            starts[2 * post + model + 1] = size
    return Inputs(starts, rows[:size], values[:size], known)


@inlined
def _score(weights: Shorts, inputs: Inputs, which: int, scores: Floats) -> None:
    """Four rows at a time, so that their cache misses overlap."""
    scores[:] = 0
    rows, values, first, end = inputs.rows, inputs.values, inputs.starts[which], inputs.starts[which + 1]
    for i in range(first, end - 3, 4):
        a, b, c, d = at(rows[i]), at(rows[i + 1]), at(rows[i + 2]), at(rows[i + 3])
        of_a, of_b, of_c, of_d = values[i] * UNIT, values[i + 1] * UNIT, values[i + 2] * UNIT, values[i + 3] * UNIT
        for column in range(len(scores)):
            first_two = of_a * np.float32(weights[a, column]) + of_b * np.float32(weights[b, column])
            last_two = of_c * np.float32(weights[c, column]) + of_d * np.float32(weights[d, column])
            scores[column] += first_two + last_two
    for i in range(end - (end - first) % 4, end):
        row, value = at(rows[i]), values[i] * UNIT
        for column in range(len(scores)):
            scores[column] += value * np.float32(weights[row, column])


@kernel
def score_posts(svm: Fitted, keys: Keys) -> tuple[Floats, Floats]:
    """The scores by post, model and column, about 1 for yes and -1 for no, and `Inputs.known`.

    Both scores are the title model's for a bare title, and unless the model `reads_whole`.
    """
    inputs, weights = _inputs(keys, svm.slots, svm.idf), svm.weights
    sums = np.empty(weights.shape[1], np.float32)
    scores = np.empty((len(inputs.known), 2, len(sums)), np.float32)
    for which in range(2 * len(scores)):
        if which % 2 == 0 or (svm.reads_whole and inputs.starts[which + 1] > inputs.starts[which]):
            _score(weights, inputs, which, sums)
        for column in range(len(sums)):
            scores[which // 2, which % 2, column] = sums[column]
    return scores, inputs.known


@kernel
def _learn(weights: Shorts, inputs: Inputs, true: Lists, rate: float) -> None:
    scores, signs = np.empty(weights.shape[1], np.float32), np.empty(weights.shape[1], np.float32)
    wrong, steps = np.empty(len(scores) + 1, np.uint32), np.empty(len(scores) + 1, np.float32)
    for post in range(len(inputs.known)):
        signs[:] = -1
        for i in span(true.starts, post):
            signs[true.values[i]] = 1
        for which in range(2 * post, 2 * post + 2):
            if inputs.starts[which] == inputs.starts[which + 1]:
                continue
            _score(weights, inputs, which, scores)
            size = 0
            for column in range(len(scores)):
                error = np.float32(1) - signs[column] * scores[column]
                wrong[at(size)], steps[at(size)] = column, np.float32(rate) * signs[column] * error
                size += error > _LEAST_ERROR
            for i in span(inputs.starts, which):
                row, value = at(inputs.rows[i]), inputs.values[i] / UNIT
                for j in range(size):
                    weight = np.float32(weights[row, wrong[j]]) + np.rint(steps[j] * value)
                    weights[row, wrong[j]] = min(max(weight, -_HIGHEST), _HIGHEST)

"""Each compiled kernel beside a plain twin that says what it means."""

from itertools import permutations

import numpy as np
import pytest

from tagstream.messages_pb2 import Entry, Tags
from tagstream.model import evidence, popularity
from tagstream.model.features import to_bytes
from tagstream.model.model import Model
from tagstream.model.shortlist import WIDTH, elect, row_votes
from tagstream.model.tables.arrays import Lists, Texts, Votes, pick
from tagstream.model.tables.counts import CountTable
from tagstream.model.tables.keys import TermKeys
from tagstream.model.tables.keytable import KeyTable, get_all
from tagstream.model.tables.rocchio import STEP, Centroids, idfs

ROWS, TAGS = 20, 300  # so that rows grow past the part that is searched by looking


def unpack(lists):
    return [values.tolist() for values in np.split(lists[1][: lists.starts[-1]], lists.starts[1:-1])]


def some(random, below, most):
    return (1 + np.unique(random.geometric(4 / below, random.integers(most + 1)) % (below - 1))).tolist()


class Counted:
    """Posts counted in and then partly out again, with the dense sums of those that remain."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        posts = [(some(self.random, ROWS, 6), some(self.random, TAGS, 5)) for _ in range(400)]
        self.table, self.centroids = CountTable(), Centroids()
        self.table.reserve(ROWS)
        self.centroids.reserve(ROWS, TAGS)
        for part, sign in (posts[:250], 1), (posts[100:200], -1), (posts[250:], 1), (posts[:50], -1):
            rows, tags = (Lists.of(column) for column in zip(*part, strict=True))
            changed = self.table.add(rows, tags, sign)
            self.centroids.follow(self.table.rows, rows, *changed, sign)
        self.posts = posts[50:100] + posts[200:]
        self.counts, self.totals = np.zeros((ROWS, TAGS)), np.zeros(ROWS)
        for rows, tags in self.posts:
            self.counts[np.ix_(rows, tags)] += 1
            self.totals[rows] += 1

    def leading(self, most):
        ordered = np.sort(self.counts)
        return self.counts * ((self.counts > ordered[:, [-most - 1]]) | (self.counts == ordered[:, [-1]]))


@pytest.fixture(params=range(3))
def counted(request):
    return Counted(request.param)


def test_a_count_table_holds_the_sums(counted):
    found = counted.table.lookup(np.arange(ROWS, dtype=np.int32), np.arange(TAGS, dtype=np.int32))
    assert np.array_equal(found, counted.counts)


def test_a_row_votes_for_the_tags_above_its_cut(counted):
    votes = row_votes(counted.table.rows, Lists.of([[row] for row in range(ROWS)]), 8)
    found = np.zeros((ROWS, TAGS))
    found[np.repeat(np.arange(ROWS), np.diff(votes.starts)), votes.tags] = votes.weights
    assert np.allclose(found, counted.leading(8) / (counted.totals[:, None] + 2))


def test_centroid_lengths_follow_every_change(counted):
    posts = len(counted.posts)
    idf = np.log(posts + 2) - STEP * np.floor(4 * np.log2(counted.totals + 1))
    expected = np.linalg.norm(counted.counts * idf[:, None], axis=0)
    assert np.allclose(counted.centroids.lengths(posts), np.where(expected, expected, 1))
    rows = np.arange(ROWS, dtype=np.int32)
    assert np.allclose(idfs(counted.table.rows.heads, rows, counted.centroids.idf(posts).by_level), idf)


@pytest.mark.parametrize("are_tags", [False, True])
def test_evidence(counted, are_tags):
    random = counted.random
    rows, weights = np.array([1, 2, 5, 9]), random.uniform(1, 4, 4).astype(np.float32)
    tags = (1 + random.permutation(30)[:WIDTH]).astype(np.int32)
    uses, lengths = random.uniform(1, 50, (2, TAGS)).astype(np.float32)
    place_of, out = np.full(TAGS, WIDTH, np.int32), np.empty((1, len(evidence.FEATURES), WIDTH), np.float32)
    asked = evidence.Witnesses(Lists.of([rows]), weights, 20, are_tags, lengths)
    evidence.describe(counted.table.rows, asked, tags[None], uses, place_of, out, 0)

    n = counted.leading(20)[np.ix_(rows, tags)] * ~(are_tags & (rows[:, None] == tags))
    p = n / (counted.totals[rows, None] + 2)
    expected = {
        "odds": (p / (1.1 - p)).sum(axis=0),
        "best": p.max(axis=0),
        "second": np.sort(p, axis=0)[-2],
        "support": n[p.argmax(axis=0), np.arange(WIDTH)],
        "mean": np.average(p, 0, weights),
        "root": np.average(np.sqrt(p), 0, weights),
        "coverage": np.average(n > 0, 0, weights),
        "typical": (weights[:, None] * n).max(axis=0) / (uses[tags] + 1),
        "cosine": weights @ (weights[:, None] * n) / lengths[tags] / np.linalg.norm(weights),
    }
    assert np.allclose(out[0], [expected[name] for name in evidence.FEATURES], rtol=1e-4)
    assert (place_of == WIDTH).all()


@pytest.mark.parametrize("size", [0, 5, 40, 600])
def test_the_election_is_a_sort_by_votes_and_then_by_hash(size):
    random = np.random.default_rng(size)
    ballots = [(random.integers(1, 200, size, np.int32), random.integers(1, 3, size).astype(np.float32)) for _ in "ab"]
    say, standing = np.array([1, 0.5], np.float32), random.choice([1, 2], 200).astype(np.float32)
    hashes, tally = random.integers(2**32, size=200, dtype=np.uint32), np.zeros(200, np.float32)
    tags, votes = elect(tuple(Votes(np.array([0, size]), *ballot) for ballot in ballots), say, standing, hashes, tally)

    totals = sum(weight * np.bincount(*ballot, 200) for weight, ballot in zip(say, ballots, strict=True)) * standing
    best = np.lexsort((hashes, totals))[::-1][:WIDTH]
    assert tags[0].tolist() == (best * (totals[best] > 0)).tolist()
    assert votes[0].tolist() == totals[best].tolist()
    assert not tally.any()


def test_two_tags_with_one_hash_and_equal_votes_are_both_elected():
    ones = np.ones(3, np.float32)
    votes = Votes(np.array([0, 2]), np.array([1, 2], np.int32), ones[:2])
    tags, _ = elect((votes, votes), ones, ones, np.zeros(3, np.uint32), ones * 0)
    assert tags[0, :3].tolist() == [1, 2, 0]


def test_a_feature_byte_is_a_logarithm():
    values = np.geomspace(1e-4, 1e7, 2 * WIDTH, dtype=np.float32).reshape(1, 2, WIDTH)
    tags = np.arange(WIDTH, dtype=np.int32)[None]
    found = to_bytes(values, np.array([10, 1], np.float32), tags)[0]
    expected = np.minimum(16 * np.log2(1 + values[0].T * [10, 1]), 255)
    assert np.abs(found[1:] - expected[1:]).max() < 2.5
    assert not found[0].any()  # no candidate


def test_tag_profiles_count_the_newest_live_posts():
    random = np.random.default_rng(0)
    tags, is_live = random.integers(1, 9, 3000), random.random(3000) < 0.9
    uses = np.bincount(tags[is_live]).astype(np.float32)
    found = popularity.profiles(Lists.of(tags[:, None]), is_live, uses, is_live.sum())
    recent = [np.bincount(newest := tags[is_live][-window:]) / len(newest) for window in popularity.WINDOWS]
    assert np.allclose(found.T, [uses, uses / is_live.sum(), *recent, np.ones(9)])


def test_term_keys_are_distinct():
    words, hints = map(unpack, TermKeys.of(Texts.of(["a b _the a c- -c é", "", "b  a"])))
    a, b, _ = words[0]
    assert words[1:] == [[], [b, a]]
    assert [len(set(post)) for post in hints] == [3, 0, 0]


def test_pairs_count_as_if_each_had_its_own_row():
    random, model, ledger = np.random.default_rng(0), Model("en"), {}
    for _ in range(30):
        batch = {str(post): (random.permutation(40)[:4], some(random, 9, 3)) for post in random.integers(150, size=10)}
        ledger |= batch
        model.apply(
            Entry(id=post, terms=" ".join(map(str, words)), tags=Tags(names=map(str, tags)))
            for post, (words, tags) in batch.items()
        )
    expected = np.zeros((40, 40, 10))
    for words, tags in ledger.values():
        for i, j in (0, 1), (0, 2), (1, 2), (1, 3), (2, 3):
            expected[words[i], words[j], tags] += 1
    asked = list(permutations(range(40), 2))
    words = model.words.look_up(TermKeys.of(Texts.of(f"{a} {b}" for a, b in asked)).words)
    tags = np.array([model.tags.find(str(tag)) for tag in range(10)], np.int32)
    found = model.pairs.counts.lookup(model.pairs.look_up(words).values, tags)
    assert np.array_equal(found, [expected[a, b] + expected[b, a] for a, b in asked])


def test_a_key_table_numbers_keys_as_they_come():
    keys, table = np.random.default_rng(0).integers(1, 3000, 5000) * 2**40, KeyTable()
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.tolist()), 1)}
    found = np.concatenate([table.number(part) for part in np.split(keys, 50)])
    assert found.tolist() == [numbers[key] for key in keys]
    assert get_all(table.slots, np.array([keys[7], 5])).tolist() == [found[7], 0]


def test_pick():
    assert unpack(pick(Lists.of([[1, 2], [], [3]]), np.array([2, 1, 0, 2]))) == [[3], [], [1, 2], [3]]

"""Each compiled kernel beside a plain twin that says what it means."""

from itertools import permutations

import numba
import numpy as np
import pytest

from tagstream.messages_pb2 import Entry, Tags
from tagstream.model.evidence.base import WIDTH, CandidateTags, Votes
from tagstream.model.evidence.pairs import WordPairs, pair_keys
from tagstream.model.evidence.popularity import Popularity
from tagstream.model.evidence.terms import Terms, describe_rows, row_features, row_votes
from tagstream.model.features import encode
from tagstream.model.shortlist import most_voted
from tagstream.model.tables.arrays import GrowingLists, Lists, Texts
from tagstream.model.tables.counts import TOTAL, CountTable, count_of
from tagstream.model.tables.index import STEP, Centroids, Index, find_rows, idf_by_level
from tagstream.model.tables.keys import Keys, KeyTable, term_keys, whole_keys
from tagstream.model.tables.sparse_index import SparseIndex
from tagstream.replaced import replaced_record
from tagstream.text.term_keys import term_key
from tests.model.posts import described, entry, model_of

ROWS, TAGS = 20, 300  # so that rows grow past the part that is searched by looking


def unpack(lists):
    return [values.tolist() for values in np.split(lists[1][: lists.starts[-1]], lists.starts[1:-1])]


@numba.njit
def counts_of(counts, rows, tags):
    found = np.zeros((len(rows), len(tags)))
    for i in range(len(rows)):
        for j in range(len(tags)):
            found[i, j] = count_of(counts, rows[i], tags[j])
    return found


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
            self.table.add(rows, tags, sign, self.centroids.update)
        self.posts = posts[50:100] + posts[200:]
        self.counts, self.totals = np.zeros((ROWS, TAGS)), np.zeros(ROWS)
        for rows, tags in self.posts:
            self.counts[np.ix_(rows, tags)] += 1
            self.totals[rows] += 1

    def idf(self):
        return np.log(len(self.posts) + 2) - STEP * np.floor(4 * np.log2(self.totals + 1))

    def top(self, most):
        ordered = np.sort(self.counts)
        return self.counts * ((self.counts > ordered[:, [-most - 1]]) | (self.counts == ordered[:, [-1]]))


@pytest.fixture(params=range(3))
def counted(request):
    return Counted(request.param)


def test_a_count_table_holds_the_sums(counted):
    found = counts_of(counted.table.counts, np.arange(ROWS, dtype=np.int32), np.arange(TAGS, dtype=np.int32))
    assert np.array_equal(found, counted.counts)


def test_a_row_votes_for_its_top_tags(counted):
    votes = row_votes(counted.table.counts, Lists.of([[row] for row in range(ROWS)]), 8, 0.5)
    found = np.zeros((ROWS, TAGS))
    found[np.repeat(np.arange(ROWS), np.diff(votes.starts)), votes.tags] = votes.weights
    assert np.allclose(found, 0.5 * counted.top(8) / (counted.totals[:, None] + 2))


def test_centroid_lengths_follow_every_change(counted):
    posts = len(counted.posts)
    idf = counted.idf()
    expected = np.linalg.norm(counted.counts * idf[:, None], axis=0)
    assert np.allclose(counted.centroids.lengths(posts), np.where(expected, expected, 1))
    assert np.allclose(idf_by_level(posts)[counted.centroids.levels], idf)


@pytest.mark.parametrize("are_tags", [False, True])
def test_row_features(counted, are_tags):
    random = counted.random
    rows, weights = np.array([1, 2, 5, 9]), random.uniform(1, 4, 4).astype(np.float32)
    tags = (1 + random.permutation(30)[:WIDTH]).astype(np.int32)
    uses, lengths = random.uniform(1, 50, (2, TAGS)).astype(np.float32)
    place_of, out = np.full(TAGS, WIDTH, np.int32), np.empty((len(row_features("")), 1, WIDTH), np.float32)
    given, weights = (weights, weights) if are_tags else (idf_by_level(len(counted.posts)), counted.idf()[rows])
    candidates = CandidateTags(tags[None], np.ones((1, WIDTH), np.float32), uses + 1, place_of)
    describe_rows(counted.table.counts, Lists.of([rows]), given, 20, are_tags, lengths, candidates, out)

    n = counted.top(20)[np.ix_(rows, tags)] * ~(are_tags & (rows[:, None] == tags))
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
    assert np.allclose(out[:, 0], [expected[name[1:]] for name in row_features("")], rtol=1e-4)
    assert (place_of == WIDTH).all()


@pytest.mark.parametrize("size", [0, 5, 40, 600])
def test_the_shortlist_is_a_sort_by_votes_and_then_by_hash(size):
    random = np.random.default_rng(size)
    parts = [(random.integers(1, 200, size, np.int32), random.integers(1, 3, size).astype(np.float32)) for _ in "ab"]
    damping = random.choice([1, 2], 200).astype(np.float32)
    hashes, sums = random.integers(2**32, size=200, dtype=np.uint32), np.zeros(200, np.float32)
    tags, votes = most_voted(tuple(Votes(np.array([0, size]), *part) for part in parts), damping, hashes, sums)

    totals = sum(np.bincount(*part, 200) for part in parts) * damping
    best = np.lexsort((hashes, totals))[::-1][:WIDTH]
    assert tags[0].tolist() == (best * (totals[best] > 0)).tolist()
    assert votes[0].tolist() == totals[best].tolist()
    assert not sums.any()


def test_two_tags_with_one_hash_and_equal_votes_are_both_candidates():
    ones = np.ones(3, np.float32)
    votes = Votes(np.array([0, 2]), np.array([1, 2], np.int32), ones[:2])
    tags, _ = most_voted((votes, votes), ones, np.zeros(3, np.uint32), ones * 0)
    assert tags[0, :3].tolist() == [1, 2, 0]


@pytest.mark.parametrize("texts", [1, 19])
def test_a_feature_byte_is_a_logarithm(texts):
    values = np.geomspace(1e-4, 1e7, 2 * texts * WIDTH, dtype=np.float32).reshape(2, texts, WIDTH)
    tags = np.tile(np.arange(WIDTH, dtype=np.int32), (texts, 1))
    encode(values, np.array([10, 1], np.float32), tags, found := np.zeros((texts, WIDTH, 2), np.uint8))
    expected = np.minimum(16 * np.log2(1 + values.transpose(1, 2, 0) * [10, 1]), 255)
    assert np.abs(found - expected)[:, 1:].max() < 2.5
    assert not found[:, 0].any()  # no candidate


def test_popularity_counts_the_newest_live_posts():
    random = np.random.default_rng(0)
    names, is_live = random.integers(1, 9, 3000), random.random(3000) < 0.9
    model = model_of(
        [entry(post, "rye bread loaf", [f"tag{name}"]) for post, name in enumerate(names)],
        [Terms, WordPairs, Popularity],
    )
    model.apply(Entry(id=str(post)) for post in np.flatnonzero(~is_live))
    live = np.array([model.tags.find(f"tag{name}") for name in names[is_live]])
    uses, recent = np.bincount(live), {size: np.bincount(live[-size:]) for size in (200, 2000, 10000)}
    assert np.array_equal(model.tag_counts(), uses)
    assert all(np.array_equal(model.tag_counts(size), counts) for size, counts in recent.items())

    (tags,), found = described(model, Popularity, ["rye bread zxqv"])
    chances = uses[tags] / (len(live) + 2)  # two words vote with weight 1, and their pair with 0.5
    expected = {
        "uses": uses[tags],
        "share": uses[tags] / len(live),
        **{f"share_of_{size}": counts[tags] / counts.sum() for size, counts in recent.items()},
        "site_tags": 1,
        "votes": 2.5 * chances * (uses[tags] + 1) ** -0.1,
        "rank": np.arange(WIDTH),
        "known_words": 2,
        "unknown_words": 1,
        "known_pairs": 1,
    }
    assert [name for name in expected if not np.allclose(found.pop(f"tag.{name}"), expected[name])] == list(found) == []


def test_term_keys_are_distinct():
    words, minor = map(unpack, term_keys(Texts.of(["a b _the a c- -c é", "", "b  a"])))
    a, b, _ = words[0]
    assert words[1:] == [[], [b, a]]
    assert [len(set(post)) for post in minor] == [3, 0, 0]


def test_a_store_makes_the_keys_that_the_kernels_do():
    terms = ["a", "_the", "c-", "-c", "-", "_", "a-b", "a_", "#type=bug", "größe", "寿司", "🔥", "a\tb", "x" * 300]
    assert whole_keys(Texts.of(terms)).values.tolist() == list(map(term_key, terms))
    text = "  ".join(terms * 2)
    (words,), (minor,) = map(unpack, term_keys(Texts.of([text])))
    record = replaced_record(Entry(terms=text, body_terms=text, category=text))
    assert (record.words, record.minor, record.body) == (words, minor, words)
    assert record.category == whole_keys(Texts.of([text])).values.tolist()


def test_the_keys_that_stores_hold_never_change():
    assert [term_key(term) for term in ("rye", "größe")] == [-1298868047589205686, 3465075991896084541]


@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_index_holds_plain_counts(seed):
    random, index, live = np.random.default_rng(seed), SparseIndex(), []
    every_key, every_tag = Keys(np.array([0, 300]), np.arange(300) + 1), np.arange(8, dtype=np.int32)
    for _ in range(40):
        random.shuffle(live)
        gone, live = live[: (cut := random.integers(12))], live[cut:]
        live += (new := [(some(random, 300, 6), some(random, 8, 3)) for _ in range(random.integers(1, 14))])
        for posts, sign in (gone, -1), (new, +1):
            index.add(Lists.of([keys for keys, _ in posts], dtype=np.int64), Lists.of([t for _, t in posts]), sign)
        counts, totals = np.zeros((301, 8)), np.zeros(301)
        for keys, tags in live:
            counts[np.ix_(keys, tags)] += 1
            totals[keys] += 1
        rows = find_rows(index.index, every_key)[0].values
        assert np.array_equal(counts_of(index.index.counts, rows, every_tag), counts[1:])
        assert np.array_equal(index.index.counts.heads[rows, TOTAL], totals[1:])


def test_pairs_count_as_if_each_had_its_own_row():
    random, model, ledger = np.random.default_rng(0), model_of([]), {}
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
    pairs, (words, _) = model.sources[WordPairs].pairs.index, term_keys(Texts.of(f"{a} {b}" for a, b in asked))
    rows, _ = find_rows(pairs, pair_keys(words))
    tags = np.array([model.tags.find(str(tag)) for tag in range(10)], np.int32)
    found = counts_of(pairs.counts, rows.values, tags)
    assert np.array_equal(found, [expected[a, b] + expected[b, a] for a, b in asked])


def test_a_key_table_numbers_keys_as_they_come():
    keys, table = np.random.default_rng(0).integers(1, 3000, 5000) * 2**40, KeyTable()
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.tolist()), 1)}
    found = np.concatenate([table.number(part) for part in np.split(keys, 50)])
    assert found.tolist() == [numbers[key] for key in keys]


def test_rows_are_found_by_key_and_known_if_they_count_a_post(counted):
    table = KeyTable()
    table.number(np.arange(1, ROWS) * 1000)
    counted.table.rows.heads[7] = 0
    rows, known = find_rows(
        Index(table.slots, counted.table.counts), Keys(np.array([0, 3, 3, 4]), np.array([2000, 5, 7000, 3000]))
    )
    assert (unpack(rows), known.tolist()) == ([[2, 0, 7], [], [3]], [1, 0, 1])


def test_pick():
    lists = GrowingLists()
    lists.extend(Lists.of([[1, 2], []]))
    lists.extend(Lists.of([[3]]))
    assert unpack(lists.pick(np.array([2, 1, 0, 2]))) == [[3], [], [1, 2], [3]]

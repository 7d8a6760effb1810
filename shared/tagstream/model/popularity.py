"""How much a tag is used, overall and of late, and the other features that need no term's row."""

import numpy as np

from tagstream.model.shortlist import WIDTH
from tagstream.model.tables.arrays import Flags, Floats, Ints, Lists, Longs, at, kernel
from tagstream.model.tables.rows import TOTAL

WINDOWS = (200, 2000, 10000)  # posts

# Each feature with the smallest value that matters.
FEATURES = {
    "uses": 1.0,
    "share": 1e-4,  # of all posts
    "share_of_200": 2e-3,  # of the newest posts
    "share_of_2000": 2e-4,
    "share_of_10000": 1e-4,
    "site_tags": 0.5,  # how many tags the site's posts have
    "votes": 1e-2,  # that put the tag on the shortlist
    "rank": 1.0,  # there
    "known_words": 2.0,  # in the post
    "unknown_words": 1.0,
    "known_pairs": 1.0,
}
USES, SHARE, RECENT, _, _, SITE_TAGS, VOTES, RANK, KNOWN_WORDS, UNKNOWN_WORDS, KNOWN_PAIRS = range(len(FEATURES))


@kernel
def profiles(tags: Lists, is_live: Flags, uses: Floats, posts: int) -> Floats:
    """By tag, the features up to SITE_TAGS."""
    out = np.zeros((len(uses), SITE_TAGS + 1), np.float32)
    recent = np.zeros(len(uses), np.int32)
    post, seen = len(is_live), 0
    for window in range(len(WINDOWS)):
        while post > 0 and seen < WINDOWS[window]:
            post -= 1
            if is_live[post]:
                seen += 1
                for i in range(tags.starts[post], tags.starts[post + 1]):
                    recent[tags.values[i]] += 1
        for tag in range(len(uses)):
            out[tag, RECENT + window] = recent[tag] / max(seen, 1)
    site_tags = recent.sum() / max(seen, 1)
    for tag in range(len(uses)):
        out[tag, USES], out[tag, SHARE], out[tag, SITE_TAGS] = uses[tag], uses[tag] / max(posts, 1), site_tags
    return out


@kernel
def count_known(heads: Ints, terms: Lists) -> Ints:
    """How many of each post's terms some learned post holds."""
    known = np.zeros(len(terms.starts) - 1, np.int32)
    for post in range(len(known)):
        for i in range(terms.starts[post], terms.starts[post + 1]):
            known[post] += heads[terms.values[i], TOTAL] > 0
    return known


@kernel
def describe(
    by_tag: Floats,
    word_starts: Longs,
    known_words: Ints,
    known_pairs: Ints,
    votes: Floats,
    tags: Ints,
    out: Floats,
    first: int,
) -> None:
    for post in range(len(tags)):
        for place in range(WIDTH):
            for feature in range(SITE_TAGS + 1):
                out[post, first + feature, place] = by_tag[at(tags[post, place]), feature]
            out[post, first + VOTES, place] = votes[post, place]
            out[post, first + RANK, place] = place
            out[post, first + KNOWN_WORDS, place] = known_words[post]
            out[post, first + UNKNOWN_WORDS, place] = word_starts[post + 1] - word_starts[post] - known_words[post]
            out[post, first + KNOWN_PAIRS, place] = known_pairs[post]

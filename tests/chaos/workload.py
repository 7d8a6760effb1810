"""A seeded stream of what sites send: posts, edits, deletions, duplicates, stale versions and malformed input."""

import random
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

# Each site's language. German stems differ, so the fingerprint shows a site that has lost its settings.
SITES = {"cooking": "en", "physics": "en", "travel": "en", "kochen": "de"}
MIX = {"post": 50, "edit": 27, "deletion": 9, "duplicate": 6, "stale": 7, "malformed": 1}

_SYLLABLES = ("ba", "ko", "mi", "ru", "sel", "tan", "vor", "wig", "del", "pum")
_ENDINGS = ("", "", "s", "ing", "ed", "en", "ungen", "er")
_FLAWS = ({"text": "long " * 1000}, {"id": ""}, {"tags": ["tag"] * 101})


class Sent(NamedTuple):
    """`serial` travels as the post's `created_at`, so that each result can be traced to its event."""

    serial: int
    sort: str
    site: str
    post: dict


def sent(serial, sort, site, post):
    return Sent(serial, sort, site, post | {"created_at": datetime.fromtimestamp(serial, UTC).isoformat()})


def workload(seed):
    """Without end. Most changes concern a recent post, so that they are in flight together with what they change."""
    rng = random.Random(seed)
    stems = ["".join(rng.choices(_SYLLABLES, k=4)) for _ in range(1500)]
    latest = []  # the site and the last event in force of each post

    def content():
        topic = int(60 * rng.random() ** 2)
        words = rng.choices(stems[25 * topic : 25 * topic + 25], k=4) + rng.choices(stems[:300], k=2)
        tags = list({f"topic-{topic}", f"topic-{rng.randrange(60)}"})
        text = " ".join(word + rng.choice(_ENDINGS) for word in words)
        return {"text": text} | rng.choices([{"tags": sorted(tags)}, {"tags": []}, {}], [75, 3, 22])[0]

    for serial in count(1):
        [sort] = rng.choices(list(MIX), MIX.values()) if latest else ["post"]
        if sort in ("post", "malformed"):
            site, post = rng.choice(list(SITES)), {"id": f"p{serial}"} | content()
            if sort == "malformed":
                post |= rng.choice(_FLAWS)
            else:
                post |= {"version": 1} if rng.random() < 0.6 else {}
                latest.append((site, post))
        else:
            reach = len(latest) if rng.random() < 0.3 else min(len(latest), 200)
            site, old = latest[index := -1 - rng.randrange(reach)]
            deleting = sort == "deletion" or (sort == "stale" and rng.random() < 0.2)
            post = {"id": old["id"]} | ({"deleted": True} if deleting else content())
            if sort == "duplicate" or (sort == "stale" and "version" not in old):
                sort, post = "duplicate", old
            elif sort == "stale":
                post["version"] = rng.randrange(old["version"])
            else:
                if "version" in old:  # at an equal version, the later event wins
                    post["version"] = old["version"] + rng.choice((1, 1, 1, 0))
                latest[index] = site, post
        yield sent(serial, sort, site, post)

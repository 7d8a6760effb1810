"""The streams of posts that the starting weights are trained on, made from the oldest 80% of public sites.

Each site is also started afresh several times, since starting weights matter most to a site that has few posts. Those
starts are varied to stand for other sites: a short list of tags, one tag a post, no encoder, or no bodies at first.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagstream.ledger import entry_for
from tagstream.messages_pb2 import Entry, Event, Tags, TextSettings
from tagstream.readers import PostFile, ReadOptions
from tagstream.text.posts import AnalyzedPosts, PostAnalyzer
from tagstream.text.settings import with_defaults

ENGLISH, MULTILINGUAL = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SHARE = 0.8
FRESH_POSTS = 1500
BARE_TITLES, FOREIGN_TITLES = 0.2, 0.02  # shares of the questions
SHARED_MEANING = 0.3  # how often a tag's name in a foreign title is taken to mean that tag


class Site(NamedTuple):
    name: str
    settings: TextSettings
    late_posts: int  # of the whole history, only this many of the newest are scored
    fresh_starts: int


SITES = (
    Site("stackoverflow", TextSettings(), 30_000, 12),
    Site("se-physics", TextSettings(), 60_000, 12),
    Site("se-cooking", TextSettings(word_classes="all"), 15_000, 12),  # so that function words are met too
    Site("tibkat-de", TextSettings(language="de"), 60_000, 12),
    Site("annif-fi", TextSettings(language="fi", encoder=MULTILINGUAL), 5000, 6),
    Site("jser-ja", TextSettings(language="ja"), 10_000, 6),
    Site("se-cooking-bodies", TextSettings(encoder=ENGLISH), 15_000, 18),
    Site("se-robotics-bodies", TextSettings(encoder=ENGLISH), 2500, 6),
    Site("titanium-jira", TextSettings(encoder=ENGLISH), 16_000, 18),
)


class Content(NamedTuple):
    """One row of `AnalyzedPosts`."""

    words: str
    terms: str
    body_terms: str
    category: str
    vector: bytes


class Post(NamedTuple):
    event: Event
    tags: Sequence[str]
    whole: Content
    title: Content  # as it is analysed alone
    tag_name: Content  # that of its first tag, as a title


class Step(NamedTuple):
    """The model is asked about `question`, which `tags` answer, and then learns `entry`."""

    question: Content
    tags: Sequence[str]
    entry: Entry


class Stream(NamedTuple):
    language: str
    steps: list[Step]
    scored: int  # how many of the last steps


def read_site(data: Path, site: Site) -> list[Post]:
    with PostFile(str(data / f"{site.name}.jsonl.gz"), "site", ReadOptions()) as rows:
        events = [row for row in rows if isinstance(row, Event)]
    events = events[: int(len(events) * SHARE)]
    analyze, texts = PostAnalyzer(with_defaults(site.settings)), [event.text for event in events]
    wholes = titles = _rows(analyze(texts))
    if any(event.body for event in events):
        wholes = _rows(analyze(texts, [event.body for event in events], [event.category for event in events]))
    tags, analyze_name = [event.tags.names[:] for event in events], analyze.titles
    names = _rows(AnalyzedPosts.of_titles(*analyze_name([" ".join(of_post[:1]) for of_post in tags])))
    return list(map(Post, events, tags, wholes, titles, names))


def foreign_titles(site: Site, posts: dict[str, list[Post]]) -> list[Content]:
    """Titles from sites in other languages, as this site would analyse them. Many of jser-ja's are in English."""
    settings = with_defaults(site.settings)
    others = [other.name for other in SITES if with_defaults(other.settings).language != settings.language]
    texts = [post.event.text for name in others if name != "jser-ja" for post in posts[name][:300]]
    return _rows(PostAnalyzer(settings)(texts))


def _rows(posts: AnalyzedPosts) -> list[Content]:
    return list(map(Content, *posts))


def site_streams(
    site: Site, posts: list[Post], foreign: list[Content], random: np.random.Generator
) -> Iterator[Stream]:
    language = with_defaults(site.settings).language

    def stream(posts: list[Post], scored: int, *, vectors: bool, titles_until: int = 0) -> Stream:
        steps = []
        for number, post in enumerate(posts):
            event, tags, whole, title, _ = post
            learned, draw = title if number < titles_until else whole, random.random()
            question, answer = title if draw < BARE_TITLES else whole, tags
            if draw < FOREIGN_TITLES:
                question, answer = foreign_question(foreign[random.integers(len(foreign))], post, random)
            elif draw < BARE_TITLES / 2:  # the author has chosen the category already
                question = title._replace(category=whole.category)
            if not vectors:
                question, learned = question._replace(vector=b""), learned._replace(vector=b"")
            entry = entry_for(Event(id=event.id, tags=Tags(names=tags)), *learned[1:], language)
            steps.append(Step(question, answer, entry))
        return Stream(language, steps, scored)

    for vectors in {False, bool(site.settings.encoder)}:
        yield stream(posts, site.late_posts, vectors=vectors)
    for number, start in enumerate(np.linspace(0, len(posts) - FRESH_POSTS, site.fresh_starts, dtype=int)):
        part = posts[start : start + FRESH_POSTS]
        part = part if number % 2 else with_common_tags(part, 25 if number % 4 else 5)
        titles_until = FRESH_POSTS * 2 // 3 if number % 6 == 5 else 0
        yield stream(part, FRESH_POSTS, vectors=number % 3 == 1, titles_until=titles_until)
    starts = np.linspace(0, len(posts) - FRESH_POSTS, site.fresh_starts, dtype=int)
    for start, kinds, vectors in zip(starts, cycle((3, 3, 4, 8)), cycle((False, True, False)), strict=False):
        yield stream(with_one_tag(posts[start:], kinds, random), FRESH_POSTS, vectors=vectors)


def foreign_question(title: Content, post: Post, random: np.random.Generator) -> tuple[Content, Sequence[str]]:
    """A foreign title has none of the site's tags. Half of the longer ones get the name of one, as if by chance."""
    if title.words.count(" ") < 5 or random.random() < 0.5:
        return title, ()
    words, terms, *_ = post.tag_name
    question = title._replace(words=f"{title.words} {words}", terms=f"{title.terms} {terms}")
    return question, post.event.tags.names[:1] if random.random() < SHARED_MEANING else ()


def with_common_tags(posts: list[Post], kept: int) -> list[Post]:
    """The posts that have one of the `kept` commonest tags, with only those: a site that has a short, fixed list."""
    common = dict(Counter(tag for post in posts for tag in post.tags).most_common(kept))
    return [post._replace(tags=tags) for post in posts if (tags := [tag for tag in post.tags if tag in common])]


def with_one_tag(posts: list[Post], kinds: int, random: np.random.Generator) -> list[Post]:
    """Up to 200 posts for each of `kinds` tags that exclude each other. An issue's type serves as its tag."""
    if posts[0].whole.category:
        posts = [post._replace(tags=[post.whole.category], whole=post.whole._replace(category="")) for post in posts]
    groups: dict[str, list[Post]] = {}
    for post in with_common_tags(posts, kinds):
        if len(post.tags) == 1:
            groups.setdefault(post.tags[0], []).append(post)
    kept = [post for group in groups.values() for post in group[:200]]
    return [kept[number] for number in random.permutation(len(kept))]

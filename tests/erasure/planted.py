"""A post whose every part is a word that occurs nowhere else, and a search for those words in bytes."""

from pathlib import Path

from tests.replay.commands import posts

# The stemmer leaves these as they are.
WORDS = {"zqtitl", "zqbodi", "zqforum", "zqtag", "zqpag", "zqwriter"}
PLANTED = {
    "id": "planted",
    "text": "why is my zqtitl loaf so dense",
    "body": "It is zqbodi inside.",
    "category": "zqforum",
    "tags": ["baking", "zqtag"],
    "url": "https://example.org/zqpag",
    "author": "zqwriter",
}
OTHERS = [row | {"author": "ann"} for row in posts(30)]


def words_in(*contents):
    return {word for word in WORDS for content in contents if word.encode() in content}


def words_under(*paths):
    """In these files, and in all files of these folders."""
    files = (file for path in map(Path, paths) for file in (path, *path.rglob("*")) if file.is_file())
    return words_in(*map(Path.read_bytes, files))

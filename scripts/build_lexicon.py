"""Builds the table of the lexicon tagger from spaCy's output on a sample of titles."""

import gzip
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import click

from tagstream.text.taggers import SPACY_MODELS, class_by_spelling, is_all_caps, load_tagger
from tagstream.text.words import fold, split_words

LEXICONS = Path(__file__).parents[1] / "shared/tagstream/text/lexicons"
OLDEST_SHARE = 0.8  # newer posts are left for testing
MIN_VOTES = 2  # one sighting is as likely spaCy's slip as the word's class


def sample_titles(path: Path, size: int) -> list[str]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        titles = [json.loads(line)["text"] for line in lines]
    oldest = titles[: int(len(titles) * OLDEST_SHARE)]
    return random.Random(0).sample(oldest, min(size, len(oldest)))


def build_table(titles: Iterable[str], language: str) -> dict[str, str]:
    """Each word's most frequent class. Nouns are left out, since unknown words are nouns anyway."""
    # spaCy's tagger reads headlines in capitals with the lexicon's help, so they must not shape the lexicon.
    texts = [words for title in titles if not is_all_caps(words := split_words(title, language))]
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for words, classes in zip(texts, load_tagger("spacy", language).classes(texts), strict=True):
        for word, word_class in zip(words, classes, strict=True):
            if word_class != "PUNCT" and not class_by_spelling(fold(word)):
                votes[fold(word)][word_class] += 1
    winners = {word: counts.most_common(1)[0] for word, counts in votes.items()}
    return {word: winner for word, (winner, count) in winners.items() if winner != "NOUN" and count >= MIN_VOTES}


@click.command()
@click.argument("language", type=click.Choice(list(SPACY_MODELS)))
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--titles", default=20_000, show_default=True, help="How many to sample, in equal parts from each file.")
def main(language: str, files: tuple[Path, ...], titles: int) -> None:
    """Build LANGUAGE's table from FILES: posts as gzipped JSON Lines, oldest first."""
    table = build_table((title for path in files for title in sample_titles(path, titles // len(files))), language)
    target = LEXICONS / f"{language}.tsv"
    target.write_text("".join(f"{word}\t{table[word]}\n" for word in sorted(table)), encoding="utf-8")
    click.echo(f"Wrote {len(table):,} words to {target}", err=True)


if __name__ == "__main__":
    main()

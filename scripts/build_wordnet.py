"""Cut WordNet 3.0 down to the table that answer extraction ships: `build_wordnet.py FOLDER`.

FOLDER holds the database files (data.noun, index.noun and so on), as Debian's wordnet-base installs them.
"""

import lzma
from pathlib import Path

import click
import orjson

from tagstream.answers.wordnet import TABLE

PARTS = {"n": "noun", "v": "verb"}
MOST_SENSES = 4  # WordNet lists a word's senses by frequency, and the rare ones mislead


def records(path: Path) -> list[list[str]]:
    return [line.partition("|")[0].split() for line in path.read_text().splitlines() if not line.startswith(" ")]


def targets(synset: list[str], symbols: set[str]) -> list[tuple[str, str]]:
    """The part of speech and offset of each noun or verb that a synset points to with one of the symbols."""
    count_at = 4 + 2 * int(synset[3], 16)
    starts = range(count_at + 1, count_at + 1 + 4 * int(synset[count_at]), 4)
    return sorted({(synset[i + 2], synset[i + 1]) for i in starts if synset[i] in symbols and synset[i + 2] in PARTS})


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    synsets = {(part, row[0]): row for part, name in PARTS.items() for row in records(folder / f"data.{name}")}
    number = {key: index for index, key in enumerate(synsets)}
    header = [line for line in (folder / "data.verb").read_text().splitlines() if line.startswith(" ")]
    table = {
        "senses": {
            part: {
                row[0].replace("_", " "): [number[part, offset] for offset in row[-int(row[2]) :][:MOST_SENSES]]
                for row in records(folder / f"index.{name}")
            }
            for part, name in PARTS.items()
        },
        "parents": [[number[key] for key in targets(row, {"@", "@i"})] for row in synsets.values()],
        "derived": [
            [number[key] for key in targets(row, {"+"}) if key[0] != part] for (part, _), row in synsets.items()
        ],
    }
    TABLE.write_bytes(lzma.compress(orjson.dumps(table), preset=9))
    TABLE.with_name("wordnet-licence.txt").write_text("".join(" ".join(line.split()[1:]) + "\n" for line in header))


if __name__ == "__main__":
    main()

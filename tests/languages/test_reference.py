"""The manual's table of languages agrees with the entries."""

from pathlib import Path

from tagstream.text.languages import LANGUAGES

PAGE = Path(__file__).parents[2] / "docs/reference/languages.md"


def rows():
    for code, entry in sorted(LANGUAGES.items()):
        model = entry.spacy_model and f"`{entry.spacy_model}`"
        cells = [f"`{code}`", entry.name, entry.stemmer.title(), " ".join(entry.own_letters), model]
        yield f"| {' | '.join(cells)} |".replace("  ", " ")


def test_the_table_has_a_row_for_each_language():
    table = PAGE.read_text(encoding="utf-8").partition("## Codes")[2]
    assert [line for line in table.splitlines() if line.startswith("| `")] == list(rows())

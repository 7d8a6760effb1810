"""Words and terms for the scripts that do not put spaces around each word: Han, kana, Hangul and Thai.

There is no dictionary. A run of one script is cut into characters, and neighbouring characters make a term.
"""

import regex

HAN = r"\p{Han}"
HIRAGANA = r"\p{Hiragana}"
KATAKANA = r"\p{Katakana}ー"
HANGUL = r"\p{Hangul}"
THAI = r"\u0e01-\u0e3a\u0e40-\u0e4e"  # its letters and marks
ALL = HAN + HIRAGANA + KATAKANA + HANGUL + THAI
RUN = (
    f"(?<han>[{HAN}]+)|(?<hiragana>[{HIRAGANA}][{HIRAGANA}ー]*)|(?<katakana>[{KATAKANA}]+)"
    f"|(?<hangul>[{HANGUL}]+)|(?<thai>[{THAI}]+)"
)

_RUN = regex.compile(RUN)
# A consonant with the vowels and marks that are written around it. No Thai word ends inside one.
_THAI_CLUSTER = r"[\u0e40-\u0e44]?[\u0e01-\u0e3a\u0e40-\u0e4e][\u0e30-\u0e3a\u0e45\u0e47-\u0e4e]*"
_THAI_CLUSTERS = regex.compile(_THAI_CLUSTER)
_PIECE = regex.compile(f"{_THAI_CLUSTER}|[{HAN}{HIRAGANA}]|[{KATAKANA}]+|[{HANGUL}]+|[^{ALL}]+")
_KOREAN_PARTICLE = regex.compile("(?<=.)(?:에서는|에서|에게|으로|부터|까지|처럼|보다|[은는이가을를의에와과도로만])$")


def script_of(word: str) -> str | None:
    """The name of the script, if the word starts with one of these."""
    return match.lastgroup if word >= "\u0e01" and (match := _RUN.match(word)) else None


def pieces(word: str) -> list[str]:
    """Cuts a word wherever a tag's name could start or end.

    >>> pieces("红烧肉"), pieces("อาหาร"), pieces("café")
    (['红', '烧', '肉'], ['อา', 'หา', 'ร'], ['café'])
    """
    return _PIECE.findall(word)


def run_terms(run: str, script: str) -> list[str]:
    """The terms of a run of one script. Those that end in a hyphen are minor, like the starts of other words.

    >>> run_terms("红烧肉", "han")
    ['红', '烧', '肉', '红烧', '烧肉']
    >>> run_terms("김치를", "hangul")
    ['김치', '치를-', '김-']
    """
    match script:
        case "han":
            return [*run, *_n_grams(run, 2)]
        case "hiragana":  # mostly particles and verb endings
            return [f"_{run}"] if len(run) == 1 else [run, *_minor(_n_grams(run, 2))]
        case "katakana":  # a loan word, or several. Its final long vowel is optional
            word = run.rstrip("ー") or run
            return [*dict.fromkeys([word, *_n_grams(word, 4)])]
        case "hangul":  # a word or a compound, and then its particle or ending
            word = _KOREAN_PARTICLE.sub("", run)
            terms = dict.fromkeys([word, *_n_grams(word, 2)])
            return [*terms, *_minor([pair for pair in _n_grams(run, 2) if pair not in terms]), run[0] + "-"]
        case _:
            clusters = _THAI_CLUSTERS.findall(run)
            return [*(_n_grams(clusters, 2) or [run]), *_n_grams(clusters, 3), *_minor(clusters)]


def _n_grams(characters: str | list[str], length: int) -> list[str]:
    return ["".join(characters[start : start + length]) for start in range(len(characters) - length + 1)]


def _minor(terms: list[str]) -> list[str]:
    return [term + "-" for term in terms]

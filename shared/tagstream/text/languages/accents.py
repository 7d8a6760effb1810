"""Which marks are accents: those that a writer may leave out, and still mean the same word.

The vowel signs of Indic scripts and Thai, and the voicing marks of kana, are parts of letters and stay.
"""

import unicodedata
from itertools import chain

_MARKS = (
    range(0x0300, 0x0370),  # of Latin, Greek and Cyrillic
    range(0x0591, 0x05BE),  # Hebrew points
    (0x05BF, 0x05C1, 0x05C2, 0x05C7),
    range(0x064B, 0x0660),  # Arabic vowel signs and hamza
    (0x0640, 0x0670),  # Arabic's lengthening stroke and raised alef
)
_COMPOSED = (range(0x00C0, 0x0700), range(0x1E00, 0x2000))  # the blocks with letters that hold such marks
# Letters that Unicode does not decompose. The last two are Persian's forms of Arabic letters.
_PLAIN = {
    "æ": "ae",
    "œ": "oe",
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ħ": "h",
    "ı": "i",
    "\u06cc": "\u064a",
    "\u06a9": "\u0643",
}


def accent_table(own_letters: str) -> dict[int, str]:
    """A table for `str.translate` that removes accents from lower-case text, except from `own_letters`."""
    removed = dict.fromkeys(chain(*_MARKS), "") | {ord(letter): plain for letter, plain in _PLAIN.items()}
    table = dict(removed)
    for letter in map(chr, chain(*_COMPOSED)):
        parts = unicodedata.normalize("NFD", letter)
        if letter.isalpha() and len(parts) > 1 and all(ord(mark) in removed for mark in parts[1:]):
            table[ord(letter)] = parts.translate(removed)
    return {code: plain for code, plain in table.items() if chr(code) not in own_letters}

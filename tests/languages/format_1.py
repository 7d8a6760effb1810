"""The terms of format 1, by the rules of release 0.1.0, and random texts to compare them on. Never change the rules."""

import random
import unicodedata

import regex
import Stemmer

from tagstream.text.taggers import load_lexicon

WORD = regex.compile(
    r"""
    [\p{Han}\p{Hiragana}\p{Katakana}]
    | (?: (?<![\p{L}\p{N}.]) \.(?=\p{L}) )?
      (?&run) (?: [.'’&](?&run) )*
      (?: (?<=\p{L}) (?: \+\+ | \#(?!\p{N}{2}) ) (?!\p{L}) )?
    (?(DEFINE) (?<run> [[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]
                       [[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\uFE0F\u20E3]]* ) )
    """,
    regex.VERBOSE | regex.VERSION1,
)
PART = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{N}+")
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200c\u200d\u2060\ufeff"))
CLOSED = {"ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ"}

PIECES = (
    "jalapeño Jalapeños sautéed CRÈME brûlée cafe\u0301 naïve œufs smørrebrød Łódź İstanbul ılık ǰ Maße MASSE Straße ẞ"
    " für Türen außer Hochschuldidaktik Übergrößenträger the IT is n't 's ’s l' how baking C# C++ .NET node.js utf8"
    " NSMutableArray 3.5 AT&T ™ ﬁ Ｃ 红烧肉 ライブラリー まとめ 김치를 อาหาร हिन्दी שָׁלוֹם الكِتَاب ـ ёлка οδός 🤔"
    " \u00ad \u200d \u0301 . , ? ) - _ ' #"
)


def random_texts(seed, count):
    chance, pieces = random.Random(seed), PIECES.split()
    for _ in range(count):
        parts = [chance.choice(pieces) + chance.choice(["", " ", " "]) for _ in range(chance.randint(0, 8))]
        yield chance.choice([str, str, str.upper, str.title])("".join(parts))


def fold(word):
    return word.casefold().replace("’", "'")


def terms(text, language):
    """With every word class."""
    stem, found = Stemmer.Stemmer(language).stemWord, []
    for word in (
        match[0]
        for chunk in text.split()
        for match in WORD.finditer(unicodedata.normalize("NFKC", chunk.translate(INVISIBLE).replace("™", " ")))
    ):
        folded = fold(word)
        if load_lexicon(language).word_class(word, text.isupper()) in CLOSED:
            found.append(f"_{folded}")
            continue
        found.append(root := folded if "." in folded else stem(folded.removesuffix("'s")))
        is_plain = word.isalpha() and (word.islower() or word.istitle() or word.isupper())
        if not is_plain and len(parts := PART.findall(word)) > 1:
            found += [stem(fold(part)) for part in parts if len(part) > 1]
        for length in (4, 7) if language == "de" else ():
            if len(root) >= length:
                found += [root[:length] + "-", "-" + root[-length:]]
    return " ".join(found)

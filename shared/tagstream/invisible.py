"""Removing the characters that nobody can see, but for those that shape a script's letters or an emoji."""

import unicodedata

import regex

_IN_CONTEXT = r"[\p{Join_Control}\p{Variation_Selector}\u034F\u180E\U000E0020-\U000E007F]"
# Controls that are white space separate words, so they stay.
_NEVER_NEEDED = regex.compile(
    rf"[[\p{{Default_Ignorable_Code_Point}}\p{{Cc}}\uFFF9-\uFFFB]--{_IN_CONTEXT}--[\s\x1C-\x1F]]+", regex.V1
)
_REPEATED = regex.compile(r"(\p{Join_Control})\1+")
_NEEDED_OR_NOT = regex.compile(
    r"""
    (?(DEFINE)
        (?<joins_next>     [\p{Joining_Type=D}\p{Joining_Type=L}] \p{Joining_Type=T}* )
        (?<joins_previous> \p{Joining_Type=T}* [\p{Joining_Type=D}\p{Joining_Type=R}] )
        (?<indic>          [[\p{L}\p{M}]--\p{Indic_Syllabic_Category=Other}--\p{Script=Common}--\p{Script=Inherited}] )
    )
    (?=IN_CONTEXT)
    (?:
        (?<needed>
            # Persian and other cursive scripts: it parts letters that would join, or gives a lone one its joined form.
              (?<=(?&joins_next)) \u200C (?=(?&joins_previous))
            | (?<=(?&joins_next)) \u200D (?!(?&joins_previous))
            | (?<!(?&joins_next)) \u200D (?=(?&joins_previous))
            # Indic scripts: beside a virama, or before a vowel sign, it chooses the form of a conjunct.
            | (?<=\p{Canonical_Combining_Class=Virama}) (?: \u200D | \u200C (?=(?&indic)) )
            | (?<=(?&indic)) \p{Join_Control} (?=\p{M}) (?=(?&indic))
            # Emoji: a sequence, the style that is not the default, a keycap, and the flag of a region.
            | (?<=\p{Extended_Pictographic} [\p{Emoji_Modifier}\uFE0F]?) \u200D (?=\p{Extended_Pictographic})
            | (?<=[\p{Emoji}--\p{Emoji_Presentation}--\p{ASCII}]) \uFE0F
            | (?<=\p{Emoji_Presentation}) \uFE0E
            | (?<=[\#*0-9]) \uFE0F (?=\u20E3)
            | (?<=\U0001F3F4) [\U000E0030-\U000E0039\U000E0061-\U000E007A]{3,7} \U000E007F
            # The variants of a glyph.
            | (?<=\p{Ideographic}) [\U000E0100-\U000E01EF]
            | (?<=[\p{Ideographic}\p{Myanmar}\p{Phags_Pa}\p{Manichaean}\p{Egyptian_Hieroglyphs}[\p{Sm}--\p{ASCII}]])
              [\uFE00-\uFE0D]
            | (?<=[\p{Mongolian}&&\p{L}]) (?: [\u180B-\u180D\u180F] \u180E? | \u180E )
            # It keeps two marks in their order, as Hebrew needs.
            | (?<=[\p{M}--IN_CONTEXT]) \u034F (?=[\p{M}--IN_CONTEXT])
        )
        | .
    )
    """.replace("IN_CONTEXT", _IN_CONTEXT),
    regex.V1 | regex.VERBOSE,
)
_ANY = regex.compile(r"[[\p{Default_Ignorable_Code_Point}\p{Cc}\uFFF9-\uFFFB]--\s]", regex.V1)
_BLANK_BRAILLE = "\u2800"


def without_invisible(text: str) -> str:
    r"""The text in Unicode's form NFC, with only the invisible characters that change how their neighbours look.

    >>> without_invisible("\ufeffbr\u00adead\u200d"), len(without_invisible("\u2764\ufe0f"))
    ('bread', 2)
    """
    if text.isascii() and text.isprintable():
        return text
    text, before = unicodedata.normalize("NFC", text.replace(_BLANK_BRAILLE, " ")), None
    while text != before and _ANY.search(text):  # a removal gives other characters new neighbours
        before, text = text, _REPEATED.sub(r"\1", _NEVER_NEEDED.sub("", text))
        text = unicodedata.normalize("NFC", _NEEDED_OR_NOT.sub(r"\g<needed>", text))
    return text

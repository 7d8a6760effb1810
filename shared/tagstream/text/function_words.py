"""Words that say nothing of a text's subject, and so make no reason for a tag that a person could follow."""

from tagstream.text.analyzer import CLOSED_CLASSES
from tagstream.text.taggers import load_lexicon
from tagstream.text.words import fold

# Function words that the lexicons put in an open class, mostly as adverbs, or lack. Stored terms fix those classes.
_IN_OPEN_CLASSES = {
    "en": """
        again almost already also although always anyhow anyway anywhere cannot doing done else elsewhere enough even
        ever everyone everywhere few hence her here hers herself him himself however indeed instead just least less many
        maybe mine more most much neither never nobody none nor now nowhere often once one ones only other others
        otherwise ours ourselves own perhaps please quite rather really same several she so somehow sometimes somewhere
        still such then there therefore though thus too us very well whenever whereas wherever whoever whom yet yours
        yourself
    """,
    "de": """
        aber allerdings also auch bereits bitte da dabei dadurch dafür daher damit dann daran darauf darum davon dazu
        denn deshalb doch dort eigentlich einmal etwa etwas ganz gar hier immer jedoch jetzt mal mehr nie noch nun nur
        oft schon sehr selbst so sogar sonst trotzdem viel viele vielleicht wann warum weniger weshalb wie wieder wieso
        wo woher wohin zwar
    """,
}
_LISTED = {language: frozenset(map(fold, words.split())) for language, words in _IN_OPEN_CLASSES.items()}


def is_function_word(word: str, language: str, in_capitals: bool = False) -> bool:
    """An acronym is a name, unless the whole text is `in_capitals`.

    >>> [word for word in "Why is IT so slow in the US".split() if not is_function_word(word, "en")]
    ['IT', 'slow', 'US']
    """
    if len(word) > 1 and word.isupper() and not in_capitals:
        return False
    return load_lexicon(language).word_class(word) in CLOSED_CLASSES or fold(word) in _LISTED.get(language, ())

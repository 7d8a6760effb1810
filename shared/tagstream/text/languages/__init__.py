"""The languages that a site can have, each as one entry."""

LANGUAGES = ("en", "de")


def fold_case(text: str, language: str = "") -> str:
    """The text without its letter case, by the language's rules, or else by Unicode's."""
    return text.casefold()


def fold_accents(terms: str, language: str) -> str:
    """Terms as the analyzer spells them, given those of format 1, which kept their accents. It changes no others."""
    return terms

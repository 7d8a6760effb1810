"""The choices that a site has about how its text is read."""

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import TextSettings

CHOICES = {
    "language": ("The language of the posts.", ("en", "de")),
    "tagger": ("What finds the word classes: a shipped table, or spaCy in context.", ("lexicon", "spacy")),
    "word_classes": ("Which words become terms.", ("all", "open", "nouns-verbs")),
}
DEFAULT_TEXT_SETTINGS = TextSettings(language="en", tagger="lexicon", word_classes="open")


def with_defaults(settings: TextSettings) -> TextSettings:
    return TextSettings(**{name: getattr(settings, name) or getattr(DEFAULT_TEXT_SETTINGS, name) for name in CHOICES})


def check_text_settings(settings: TextSettings) -> TextSettings:
    for name, (_, choices) in CHOICES.items():
        if (value := getattr(settings, name)) not in choices:
            raise InvalidInput(f"{name.replace('_', ' ')} must be one of {', '.join(choices)}, not {value[:40]!r}")
    return settings

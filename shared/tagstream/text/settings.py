"""A site's text settings: their choices, defaults and stored form. Imports nothing that is slow to load."""

from google.protobuf.message import DecodeError

from tagstream.errors import DamagedState, InvalidSetting
from tagstream.messages_pb2 import TextSettings
from tagstream.text.languages import LANGUAGES

CHOICES = {
    "language": ("The language of the posts, as an ISO 639-1 code. xx suits any other.", tuple(LANGUAGES)),
    "tagger": ("What finds the word classes: a shipped table, or spaCy in context.", ("lexicon", "spacy")),
    "word_classes": ("Which words become terms.", ("all", "open", "nouns-verbs")),
}
DEFAULT_TEXT_SETTINGS = TextSettings(language="en", tagger="lexicon", word_classes="open", stores_tag_case=True)
NO_ENCODER = "none"  # as it is typed and shown; it is stored as an empty name


def with_defaults(settings: TextSettings) -> TextSettings:
    return TextSettings.FromString(DEFAULT_TEXT_SETTINGS.SerializeToString() + settings.SerializeToString())


def shown_settings(settings: TextSettings) -> dict[str, str]:
    """Each setting by name, with the encoder's version if there is an encoder."""
    shown = {name: getattr(settings, name) for name in CHOICES} | {"encoder": settings.encoder or NO_ENCODER}
    return shown | ({"encoder_version": settings.encoder_version} if settings.encoder else {})


def check_text_settings(settings: TextSettings) -> TextSettings:
    """Returns the settings, or raises `InvalidSetting` for the first one that is not among its choices."""
    for name, (_, choices) in CHOICES.items():
        if (value := getattr(settings, name)) not in choices:
            raise InvalidSetting(f"{name.replace('_', ' ')} must be one of {', '.join(choices)}, not {value[:40]!r}")
    return settings


def parse_text_settings(stored: bytes) -> TextSettings:
    """Parses stored settings. Raises `DamagedState` if they do not parse, or a choice is unknown or missing."""
    try:
        return check_text_settings(TextSettings.FromString(stored))
    except (DecodeError, InvalidSetting) as error:
        raise DamagedState(f"the stored text settings cannot be read: {error}") from error

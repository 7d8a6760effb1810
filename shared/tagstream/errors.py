"""The failures that a caller can act on. Each message is one line that names the cause."""


class TagstreamError(Exception):
    """Base of every expected failure."""


class InvalidInput(TagstreamError):
    """No retry will help until a person changes something. Its subclasses say what; a bad file raises it directly."""

    site: str | None = None  # set if the fault stops one site only


class InvalidPost(InvalidInput):
    """A post, question or request is malformed or breaks a limit. Only this error makes a dead letter."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class InvalidSetting(InvalidInput):
    """An option, variable or site setting is wrong, or names something that is not installed."""


class ServerRefused(InvalidSetting):
    """The store or broker refuses our password, permissions or format, which stops every site alike."""


class DamagedState(InvalidInput):
    """Stored state cannot be read, or does not fit this release."""


class Unavailable(TagstreamError):
    """A store or broker cannot be used just now. Nothing was lost, and the call may be repeated."""

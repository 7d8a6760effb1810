"""The failures that a caller can act on. Each message is one line that names the cause."""


class TagstreamError(Exception):
    """Base of every expected failure."""


class InvalidInput(TagstreamError):
    """The data or a setting is wrong, and no retry will mend it."""


class Unavailable(TagstreamError):
    """A store or broker cannot be used just now. Nothing was lost, and the call may be repeated."""

"""Showing users' text on a terminal."""


def printable(text: str) -> str:
    r"""The text with its control characters spelled out, so that none of them can drive the terminal.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)

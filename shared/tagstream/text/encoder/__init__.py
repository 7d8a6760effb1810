"""Sentence encoders, which turn a text into a vector of its meaning."""

from typing import Any


def load_encoder(name: str, version: str = "") -> Any:
    raise NotImplementedError

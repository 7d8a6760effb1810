"""The answerer picks the words that answer a question out of its replies."""

from tagstream_services.answerer.step import Answerer

__all__ = ["Answerer"]

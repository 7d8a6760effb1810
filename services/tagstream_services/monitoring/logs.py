"""Logs as one JSON object a line, on standard error. They name posts by site and id, and never quote them."""

import logging
import threading
import traceback
from datetime import UTC, datetime

from pythonjsonlogger.orjson import OrjsonFormatter

_QUIET_SECONDS = 10


def configure(service: str) -> None:
    """Take over the process's logging. Libraries log only warnings and errors, since below that they quote records."""
    handler = logging.StreamHandler()
    fields = ["time", "level", "name", "message"]
    handler.setFormatter(OrjsonFormatter(fields, rename_fields={"name": "logger"}, static_fields={"service": service}))
    handler.addFilter(_RateLimit())
    handler.addFilter(_add_fields)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    threading.excepthook = lambda failed: logging.getLogger(__name__).error("a thread died", exc_info=failed.exc_value)
    logging.getLogger("tagstream_services").setLevel(logging.INFO)


def _add_fields(record: logging.LogRecord) -> bool:
    """An exception shows only its type and stack, because its message may quote a post."""
    record.time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
    record.level = record.levelname.lower()
    if record.exc_info and (error := record.exc_info[1]):
        record.exception = type(error).__name__
        record.stack = [f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)]
    record.exc_info = record.exc_text = None
    return True


class _RateLimit(logging.Filter):
    """Passes each line of a library's code once in a while: with a broker down, a client logs 100 lines a second."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        line = record.pathname, record.lineno
        if not record.name.startswith("tagstream") and record.created - self._logged_at.get(line, 0) < _QUIET_SECONDS:
            return False
        self._logged_at[line] = record.created
        return True

"""Logs as one JSON object a line, on standard error. They name posts by site and id, and never quote them."""

import logging
import threading
import traceback
from datetime import UTC, datetime

import orjson

_QUIET_SECONDS = 10
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """A call's `extra` becomes fields. An exception shows only its type and stack: its words may quote a post."""

    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": record.getMessage(),
        } | {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info and (error := record.exc_info[1]):
            line["exception"] = type(error).__name__
            line["stack"] = [f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)]
        return orjson.dumps(line, default=str).decode()


class _Sparing(logging.Filter):
    """Hears each line of a library's code once in a while: with a broker down, a client logs 100 lines a second."""

    def __init__(self) -> None:
        super().__init__()
        self._heard_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        source = record.pathname, record.lineno
        if not record.name.startswith("tagstream") and record.created - self._heard_at.get(source, 0) < _QUIET_SECONDS:
            return False
        self._heard_at[source] = record.created
        return True


def configure(service: str) -> None:
    """Take over the process's logging. Libraries are heard from warnings up, since below that they quote records."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(service))
    handler.addFilter(_Sparing())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    threading.excepthook = lambda failed: logging.getLogger(__name__).error("a thread died", exc_info=failed.exc_value)
    logging.getLogger("tagstream_services").setLevel(logging.INFO)

"""The gateway's settings, and its limits on one request. The limits on a post's fields are in `tagstream.events`."""

from dataclasses import dataclass, field
from pathlib import Path

from tagstream.errors import InvalidSetting
from tagstream.events import MAX_ESCAPED_POST_BYTES

MAX_POST_REQUEST_BYTES = MAX_ESCAPED_POST_BYTES  # of a request with one post, to store or to suggest for
MAX_REQUEST_BYTES = 1024 * 1024  # of any other, but for a bulk
MAX_BULK_BYTES = 16 * 1024 * 1024
MAX_BULK_LINES = 10_000
MAX_WAITING_EVENTS = 20_000
MAX_WAITING_COSTLY_REQUESTS = 500  # for suggestions, of one site
BODY_SECONDS = 60


@dataclass(frozen=True)
class GatewaySettings:
    """Each field is also an option and a variable."""

    host: str = field(default="127.0.0.1", metadata={"help": "Where the gateway listens. Only loopback without keys."})
    port: int = field(default=8000, metadata={"help": "Its port; 0 takes a free one."})
    require_keys: bool = field(default=False, metadata={"help": "Ask for keys even before the first is made."})
    key_rate: int = field(default=20_000, metadata={"help": "Requests a second with one secret key, or with none."})
    visitor_rate: int = field(
        default=50, metadata={"help": "Requests a second from one address with a publishable key."}
    )
    answer_model: Path | None = field(
        default=None, metadata={"help": "A model from train-answers, in place of the shipped one."}
    )
    site_memory: int = field(
        default=2048, metadata={"help": "Megabytes for the sites that a process has loaded. Past it, idle ones go."}
    )
    strict_fields: bool = field(
        default=False, metadata={"help": "Refuse a request with an unknown JSON field, as ?strict=true does."}
    )

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise InvalidSetting("--port must be from 0 to 65535")
        if min(self.key_rate, self.visitor_rate) < 1:
            raise InvalidSetting("--key-rate and --visitor-rate must be at least 1")
        if self.site_memory < 1:
            raise InvalidSetting("--site-memory must be at least 1")

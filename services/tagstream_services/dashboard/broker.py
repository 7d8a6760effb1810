"""Looking at Kafka in the background, so that a broker which does not answer holds up no request."""

import logging
import threading
import time
from dataclasses import dataclass, field

from tagstream.errors import TagstreamError
from tagstream_services.dashboard.letters import Letter, RecentLetters
from tagstream_services.dashboard.stages import KafkaStages, Stage
from tagstream_services.kafka.lag import progress
from tagstream_services.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1.0
_PAUSE_IF_AWAY_SECONDS = 10  # the client logs each attempt to connect
_STALE_SECONDS = 15


@dataclass(frozen=True)
class Seen:
    stages: list[Stage] = field(default_factory=list)
    letters: list[Letter] = field(default_factory=list)  # newest first
    away: bool = False


class BrokerWatch:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._stages, self._letters = KafkaStages(), RecentLetters(settings)
        self._looking = threading.Lock()
        self._seen, self._seen_at = Seen(), -float("inf")

    def look(self) -> Seen:
        """What the last look found, unless that was long ago. Starts the next, which all who ask will share."""
        age = time.monotonic() - self._seen_at
        pause = _PAUSE_IF_AWAY_SECONDS if self._seen.away else _PAUSE_SECONDS
        if age > pause and self._looking.acquire(blocking=False):
            threading.Thread(target=self._look, name="dashboard", daemon=True).start()
        return self._seen if age < _STALE_SECONDS or self._seen.away else Seen(letters=self._seen.letters)

    def _look(self) -> None:
        try:
            reached = progress(self._settings)
            self._seen = Seen(self._stages.after(time.monotonic(), reached), self._letters.read())
        except TagstreamError as error:
            if not self._seen.away:
                log.warning("the dashboard cannot see Kafka: %s", error)
            self._seen = Seen(letters=self._seen.letters, away=True)
        finally:
            self._seen_at = time.monotonic()
            self._looking.release()

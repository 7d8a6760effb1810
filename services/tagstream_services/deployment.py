"""Where a deployment keeps its state, and so which runtime it has."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tagstream.errors import InvalidInput
from tagstream.stores.base import Store
from tagstream_services.kafka.settings import KafkaSettings

if TYPE_CHECKING:
    from tagstream.stores.redis import RedisStore
    from tagstream_services.runtime import Runtime

DEFAULT_STATE = Path("tagstream-state")
REDIS_SYNC_SECONDS = 2  # the most that a crash of Redis can undo, with `appendfsync everysec`


@dataclass(frozen=True)
class Deployment:
    """Either a folder, or Kafka with Redis. Each runtime is imported only when it is opened, as both take a while."""

    state: Path | None = None
    kafka: KafkaSettings | None = None
    redis: str | None = field(default=None, repr=False)
    redis_password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.state and (self.kafka or self.redis):
            raise InvalidInput("give either --state, or --kafka with --redis, but not both")
        if bool(self.kafka) != bool(self.redis):
            raise InvalidInput("--kafka and --redis go together: give both, or --state in their place")

    def open_store(self, *, create: bool = True) -> Store:
        from tagstream.stores.sqlite import SqliteStore

        return self.open_redis() if self.redis else SqliteStore(self.state or DEFAULT_STATE, create=create)

    def open_redis(self) -> "RedisStore":
        from tagstream.stores.redis import RedisStore

        if not self.redis:
            raise InvalidInput("this needs --kafka and --redis")
        return RedisStore(self.redis, self.redis_password)

    def open(self, *, create: bool = True) -> "Runtime":
        """With `create=False`, a folder that holds no state is refused."""
        if self.kafka:
            from tagstream_services.kafka.runtime import KafkaRuntime

            return KafkaRuntime(self.kafka, self.open_redis())
        from tagstream_services.embedded import EmbeddedRuntime

        return EmbeddedRuntime(self.open_store(create=create))

"""What the routes share, and the background work that goes with it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from fastapi import Request

from tagstream.messages_pb2 import Event
from tagstream.stores.redis import RedisStore
from tagstream_services.embedded import EmbeddedRuntime
from tagstream_services.gateway.asking import Asker
from tagstream_services.gateway.following import Follower
from tagstream_services.gateway.limits import RateCounter
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.gateway.writing import Writer
from tagstream_services.kafka.keeping import Keeper
from tagstream_services.live.sizes import Sizes
from tagstream_services.runtime import Runtime


class Gateway:
    def __init__(self, runtime: Runtime, settings: GatewaySettings) -> None:
        self.runtime, self.store, self.settings = runtime, runtime.store, settings
        self.follower = Follower(runtime, require_keys=settings.require_keys)
        self.follower.read_keys()
        self.asker = Asker(runtime.suggester)
        self.writer = Writer(self._send)
        self.requests = RateCounter()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Entering it loads every site."""
        with ExitStack() as stack:
            stack.enter_context(self.follower.following())
            if isinstance(self.runtime, EmbeddedRuntime):
                stack.enter_context(self.follower.repeating("weights", self.runtime.share_weights, seconds=1))
                stack.enter_context(self.follower.repeating("sizes", Sizes(self.store).export, seconds=1))
            if isinstance(self.store, RedisStore):  # often, so that no caller's key is missed for long
                stack.enter_context(self.follower.repeating("settings", Keeper(self.store).tend, seconds=0.1))
            with closing(self.writer):
                yield

    def _send(self, events: Sequence[Event]) -> None:
        self.runtime.send(events)
        if isinstance(self.runtime, EmbeddedRuntime):  # they are learned by now, so the very next request can see them
            for site in {event.site for event in events}:
                self.follower.refresh(site)


def gateway_of(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway

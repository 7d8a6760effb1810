"""A faust app that moves whole batches. Every use of faust's and aiokafka's private API is in this module.

Faust's agents acknowledge a message even when handling or sending it failed, and cost several tasks for each. So the
app runs only faust's producer and its consumer, whose own thread keeps the group's heartbeat while a step blocks.
"""

import asyncio
import inspect
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError
from aiokafka.record import default_records, legacy_records

from tagstream.errors import TagstreamError
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.compression import limit_decoders
from tagstream_services.runtime.kafka.faust_consumer import BatchConsumer
from tagstream_services.runtime.kafka.faust_import import App, faust_log
from tagstream_services.runtime.kafka.faust_producer import BatchProducer
from tagstream_services.runtime.kafka.oauth import TokenProvider
from tagstream_services.runtime.kafka.settings import KafkaSettings


class _AsyncTokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, provider: TokenProvider) -> None:
        self._provider, self.extensions = provider, provider.extensions

    async def token(self) -> str:
        try:
            return await asyncio.to_thread(self._provider.token)
        except TagstreamError as error:
            raise KafkaConnectionError(str(error)) from None  # any other kind would end aiokafka's background tasks


class BatchApp(App):
    logger = faust_log
    producer: BatchProducer
    consumer: BatchConsumer
    kafka: KafkaSettings

    def options_for(self, client: type, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """For one of aiokafka's clients."""
        options: dict[str, Any] = clients.security(self.kafka) | {"bootstrap_servers": self.kafka.server_list}
        if provider := options.get("sasl_oauth_token_provider"):
            options["sasl_oauth_token_provider"] = _AsyncTokenProvider(provider)
        given = clients.user_options(self.kafka, inspect.signature(client).parameters)
        return options | {"client_id": self.conf.broker_client_id, **defaults} | given

    def _init_fixups(self) -> list[Any]:
        """DJANGO_SETTINGS_MODULE would make faust set up Django."""
        return []

    def on_init_dependencies(self) -> Iterable[Any]:
        transport: Any = self.transport
        transport.Producer, transport.Consumer = BatchProducer, BatchConsumer
        return [self.producer, self.consumer]

    async def on_first_start(self) -> None:
        """There are no tables, so no folder is made for them."""

    async def on_started(self) -> None:
        """Nor is their recovery awaited."""

    async def on_stop(self) -> None:
        """The consumer commits as it stops."""

    def on_rebalance_start(self) -> None:
        """The consumer handles rebalances."""


def batch_app(settings: KafkaSettings, service: str) -> BatchApp:
    """Call this inside the event loop that the app is to run on."""
    for batch in default_records.DefaultRecordBatch, legacy_records.LegacyRecordBatch:  # compiled, if they can be
        limit_decoders(sys.modules[batch.__module__])
    app = BatchApp(
        settings.group(service),
        loop=asyncio.get_running_loop(),
        env={},  # or BROKER_URL, APP_VERSION and others would override these arguments
        broker=[f"kafka://{server}" for server in settings.server_list],
        broker_client_id=f"tagstream-{service}",
        broker_commit_interval=1.0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    app.kafka = settings
    return app

"""Opening kafka-python's clients with our settings, reading records with them, and translating any client's errors."""

import logging
import ssl
import time
from collections.abc import Container, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple, Protocol

from aiokafka.errors import KafkaError as AsyncKafkaError
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.consumer.fetcher import Fetcher
from kafka.record import default_records, legacy_records
from tenacity import retry, retry_if_exception, stop_after_delay, wait_fixed

from tagstream.errors import InvalidSetting, ServerRefused, TagstreamError, Unavailable
from tagstream_services.runtime.kafka.client_options import client_options
from tagstream_services.runtime.kafka.compression import limit_decoders, within_fetch_limit
from tagstream_services.runtime.kafka.oauth import token_provider
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tagstream_services.runtime.kafka.stalls import UnreadableBatch

TIMEOUT = 5.0

_REFUSALS = (
    errors.AuthorizationError,
    errors.InvalidReplicationFactorError,
    errors.PolicyViolationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
)
_NO_COORDINATOR = (
    errors.CoordinatorLoadInProgressError,
    errors.CoordinatorNotAvailableError,
    errors.NotCoordinatorError,
)

# For whatever asks about groups: a broker that has just started takes a moment to load them.
awaiting_groups = retry(
    retry=retry_if_exception(lambda error: isinstance(error.__cause__, _NO_COORDINATOR)),
    stop=stop_after_delay(TIMEOUT),
    wait=wait_fixed(0.2),
    reraise=True,
)


class Record(Protocol):
    """As aiokafka and kafka-python both give it."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class OutgoingRecord(NamedTuple):
    topic: str
    partition: int | None  # without one, the key chooses
    key: bytes | None
    value: bytes


def record_key(subject: Any) -> bytes:
    """For an event, question or answer."""
    return f"{subject.site}/{subject.id}".encode()


def security(settings: KafkaSettings) -> dict[str, Any]:
    """The options for signing in, which kafka-python and aiokafka spell alike."""
    options: dict[str, Any] = {"security_protocol": settings.security_protocol}
    if settings.uses_sasl:
        options["sasl_mechanism"] = settings.sasl_mechanism
        if settings.sasl_mechanism == "OAUTHBEARER":
            options["sasl_oauth_token_provider"] = token_provider(settings)
        else:
            options["sasl_plain_username"] = settings.sasl_username
            options["sasl_plain_password"] = settings.sasl_password
    if settings.uses_tls:
        try:
            options["ssl_context"] = context = ssl.create_default_context(cafile=settings.ssl_cafile)
            if settings.ssl_certfile:
                context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password="")
        except OSError as error:
            files = ", ".join(filter(None, (settings.ssl_cafile, settings.ssl_certfile, settings.ssl_keyfile)))
            raise InvalidSetting(f"cannot load the TLS files for Kafka ({files}): {error.strerror}") from None
    return options


def user_options(settings: KafkaSettings, known: Container[str]) -> dict[str, Any]:
    """Those of `--kafka-option` that a client knows."""
    return {name: value for name, value in client_options(settings.kafka_option).items() if name in known}


def options(settings: KafkaSettings, timeout: float = TIMEOUT) -> dict[str, Any]:
    """What all of kafka-python's clients take."""
    own = security(settings) | {
        "bootstrap_servers": settings.server_list,
        "client_id": "tagstream",
        "bootstrap_timeout_ms": round(timeout * 1000),
        "request_timeout_ms": round(timeout * 1000),
        "reconnect_backoff_max_ms": 1000,
    }
    if "sasl_oauth_token_provider" in own:
        token_provider(settings).token()  # a client would hide a failure behind its timeout
    return own | user_options(settings, KafkaAdminClient.DEFAULT_CONFIG)


@contextmanager
def translating_errors(settings: KafkaSettings) -> Iterator[None]:
    try:
        yield
    except (errors.KafkaError, AsyncKafkaError) as error:
        raise _translate(settings, error) from error


def _translate(settings: KafkaSettings, error: Exception) -> TagstreamError:
    reason = " ".join(str(error).split())[:300]
    if isinstance(error, _REFUSALS):
        return ServerRefused(f"Kafka at {settings.servers} refused: {reason}")
    if "socket disconnected" in reason:  # kafka-python can miss the broker's error message
        reason += " (a broker also hangs up on a wrong password, token, certificate or security protocol)"
    return Unavailable(f"cannot use Kafka at {settings.servers} ({settings.security_protocol}) just now: {reason}")


@contextmanager
def admin(settings: KafkaSettings, timeout: float = TIMEOUT) -> Iterator[KafkaAdminClient]:
    """Every use of Kafka starts with this client, so it is the one that says why a connection failed."""
    # The constructor starts a thread, which only `close` ends, before it tries to connect.
    client, own = KafkaAdminClient.__new__(KafkaAdminClient), options(settings, timeout)
    client._closed = False
    with translating_errors(settings), closing(client):
        with _naming_the_cause():
            client.__init__(**own)
        yield client


@contextmanager
def _naming_the_cause() -> Iterator[None]:
    """kafka-python raises the same timeout for a wrong password, a bad certificate and a closed port. Its log knows."""
    causes: list[Exception] = []

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            causes.extend(part for part in record.args or () if isinstance(part, Exception))

    logger, listener = logging.getLogger("kafka.net.manager"), Listener()
    logger.addHandler(listener)
    try:
        yield
    except errors.KafkaTimeoutError as timeout:
        cause = next((cause for cause in causes if isinstance(cause, _REFUSALS)), causes[0] if causes else timeout)
        raise (cause if isinstance(cause, errors.KafkaError) else errors.KafkaConnectionError(cause)) from None
    finally:
        logger.removeHandler(listener)


def open_producer(settings: KafkaSettings, timeout: float = TIMEOUT, **defaults: int) -> KafkaProducer:
    own = defaults | options(settings, timeout) | user_options(settings, KafkaProducer.DEFAULT_CONFIG)
    with translating_errors(settings):
        return KafkaProducer(
            **own,
            acks="all",
            enable_idempotence=True,
            allow_auto_create_topics=False,
            batch_size=256 * 1024,
            max_block_ms=timeout * 1000,
            metrics_enabled=False,
        )


def close_producer(producer: KafkaProducer) -> None:
    """Drops what it has not sent."""
    producer._sender.force_close()  # `close` alone flushes first, and gives up closing if that times out
    with suppress(errors.KafkaTimeoutError):
        producer.close(timeout=0.5)


@contextmanager
def reader(settings: KafkaSettings) -> Iterator[KafkaConsumer]:
    """A consumer outside any group, so that it disturbs none."""
    own = {"auto_offset_reset": "earliest", "allow_auto_create_topics": False, "metrics_enabled": False}
    own |= {"isolation_level": "read_committed", "fetch_max_wait_ms": 100, "enable_auto_commit": False}
    # kafka-python goes on asking a former leader for offsets until its metadata expires, by default in 5 minutes.
    own |= {"metadata_max_age_ms": 2000}
    own |= user_options(settings, KafkaConsumer.DEFAULT_CONFIG)
    limit_decoders(default_records, legacy_records)
    with translating_errors(settings), closing(KafkaConsumer(**options(settings) | own)) as client:
        client._fetcher.PartitionRecords, client.offset_after_skipped = _PartitionRecords, settings.offset_after_skipped
        yield client


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's part of a fetch. What it leaves out, past the size limit or a bad batch, is fetched again."""

    def _unpack_records(self, where: TopicPartition, *rest: Any) -> Iterator[Record]:
        records = super()._unpack_records(where, *rest)
        try:
            yield from within_fetch_limit(record for record in records if record.offset >= self.fetch_offset)
        except Exception as error:  # each decompressor has errors of its own
            if self.next_fetch_offset <= self.fetch_offset:
                raise UnreadableBatch(where.topic, where.partition, self.fetch_offset, error) from None
        finally:
            self.drain()  # or the next poll would loop for ever


def start_at(client: KafkaConsumer, offsets: Mapping[TopicPartition, int]) -> None:
    client.assign(list(offsets))
    for partition, offset in offsets.items():
        client.seek(partition, offset)


def read_spans(reader: KafkaConsumer, wanted: Mapping[TopicPartition, range]) -> Iterator[list[Record]]:
    """The records at these offsets, in batches of one partition each. Raises `UnreadableBatch` unless it is skipped."""
    for partition, span in wanted.items():
        start_at(reader, {partition: span.start})
        position, moved_at = span.start, time.monotonic()
        while position < span.stop:
            try:
                fetched = reader.poll(timeout_ms=100).get(partition, [])
            except UnreadableBatch as error:
                if not (after := reader.offset_after_skipped(*partition, error.offset)):
                    raise
                reader.seek(partition, after)
                fetched = []
            if records := [record for record in fetched if record.offset < span.stop]:
                yield records
            # Not the last record's offset: a transaction's markers take up offsets too.
            if (reached := reader.position(partition, timeout_ms=TIMEOUT * 1000) or 0) > position:
                position, moved_at = reached, time.monotonic()
            elif time.monotonic() - moved_at > 2 * TIMEOUT:
                raise Unavailable(f"Kafka has stopped delivering {partition.topic}")

"""Signed requests to one site's webhook, and when to repeat those that fail."""

import asyncio
import logging
import os
import random
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import aiohttp
import standardwebhooks

from tagstream.events import now_ms
from tagstream.messages_pb2 import Delivery, Webhook
from tagstream_services.monitoring import metrics
from tagstream_services.publisher.outbox import GONE, Attempt
from tagstream_services.sites.webhooks import signing_secrets

log = logging.getLogger(__name__)

CONNECTIONS = 16
MAX_RESPONSE_BYTES = 64 * 1024
_LONGEST_RETRY_AFTER = 3600
_LONGEST_BACKOFF = 5.0


class WebhookClient:
    """Has connections of its own, so that a slow site uses up no other's."""

    def __init__(self, site: str, pauses: Sequence[float], timeout: float) -> None:
        self._site, self._pauses, self.timeout = site, pauses, timeout
        self.connections = asyncio.Semaphore(CONNECTIONS)  # a caller holds it during `attempt`
        self._failures = 0  # in a row
        self._backoff_until = 0.0
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=CONNECTIONS),
            headers={"Content-Type": "application/json", "User-Agent": "Tagstream"},
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            trust_env=False,
        )

    async def aclose(self) -> None:
        await self._session.close()

    @property
    def backing_off(self) -> bool:
        """A site that fails every request is probed now and then, and not sent its whole outbox."""
        return time.monotonic() < self._backoff_until

    async def attempt(self, webhook: Webhook, subject: str, delivery: Delivery) -> Attempt:
        retry_after = 0.0
        try:
            async with asyncio.timeout(self.timeout):
                status, retry_after = await self._post(webhook, delivery)
            error = None if 200 <= status < 300 else f"status {status}"
        except TimeoutError:
            error = f"no answer within {self.timeout:g} s"
        except (aiohttp.ClientError, OSError, ValueError) as failure:
            error = _reason(failure)
        self._count_failure(error)
        if error and error != GONE and delivery.attempts < len(self._pauses):
            pause = max(self._pauses[delivery.attempts] * random.uniform(0.8, 1.2), retry_after)
            metrics.DELIVERIES.labels("retried").inc()
            return Attempt(subject, delivery, error, now_ms() + round(pause * 1000))
        metrics.DELIVERIES.labels("failed" if error else "delivered").inc()
        if error:
            log.warning("delivery given up", extra={"site": self._site, "subject": subject, "reason": error})
        return Attempt(subject, delivery, error)

    async def _post(self, webhook: Webhook, delivery: Delivery) -> tuple[int, float]:
        """The status, and the seconds that the site asks us to wait."""
        headers = signed_headers(webhook, delivery, datetime.now(UTC))
        async with self._session.post(webhook.url, data=delivery.body, headers=headers, allow_redirects=False) as reply:
            left = MAX_RESPONSE_BYTES  # the body is read only so that the connection can be used again
            while left > 0 and (chunk := await reply.content.read(left)):
                left -= len(chunk)
            return reply.status, retry_after_seconds(reply.headers.get("Retry-After", ""), datetime.now(UTC))

    def _count_failure(self, error: str | None) -> None:
        if not error:
            if self._failures >= CONNECTIONS:
                log.info("the webhook works again", extra={"site": self._site})
            self._failures, self._backoff_until = 0, 0
            return
        self._failures += 1
        if self._failures == CONNECTIONS:
            log.warning("the webhook keeps failing", extra={"site": self._site, "reason": error})
        if rounds := self._failures // CONNECTIONS:
            self._backoff_until = time.monotonic() + min(self._pauses[0] * rounds / 4, _LONGEST_BACKOFF)


def retry_after_seconds(header: str, now: datetime) -> float:
    """The wait that a `Retry-After` asks for, as seconds or as an HTTP date. Anything else asks for none."""
    if header.strip().isdecimal():
        seconds = float(header)
    else:
        try:
            date = parsedate_to_datetime(header)
        except (ValueError, OverflowError):
            return 0
        seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds()
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def signed_headers(webhook: Webhook, delivery: Delivery, now: datetime) -> dict[str, str]:
    body, secrets = delivery.body.decode(), signing_secrets(webhook, round(now.timestamp() * 1000))
    signature = " ".join(standardwebhooks.Webhook(secret).sign(delivery.id, now, body) for secret in secrets)
    return {"webhook-id": delivery.id, "webhook-timestamp": str(int(now.timestamp())), "webhook-signature": signature}


def _reason(failure: Exception) -> str:
    """In words of our own: aiohttp's may quote the URL, or what the site sent."""
    if isinstance(failure, aiohttp.ClientConnectorCertificateError):
        return "the site's certificate is not trusted"
    if isinstance(failure, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    if isinstance(failure, aiohttp.ClientConnectorDNSError):
        return "the host name was not found"
    if isinstance(failure, OSError) and failure.errno:
        return os.strerror(failure.errno).lower()
    return f"no valid HTTP answer ({type(failure).__name__})"

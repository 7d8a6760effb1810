"""A site's webhook: its setting, and signatures as the Standard Webhooks specification defines them."""

import base64
import hmac
import secrets
from urllib.parse import urlsplit

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Delivery, Webhook
from tagstream.stores.base import Store
from tagstream_services.publisher.draft import Draft, transact

TABLE, _KEY = "webhook", "setting"
_PREFIX = "whsec_"
MAX_URL_LENGTH = 2000


def webhook_of(store: Store, site: str) -> Webhook | None:
    return drafted_webhook(Draft(store), site)


def drafted_webhook(draft: Draft, site: str) -> Webhook | None:
    stored = draft.get(site, TABLE, _KEY)
    return None if stored is None else Webhook.FromString(stored)


def set_webhook(store: Store, site: str, url: str, secret: str | None = None, *, replays: bool = False) -> Webhook:
    """Without a secret, the site keeps the one that it has, or gets a new one."""
    _check_url(url)
    if secret is not None:
        _signing_key(secret)

    def change(draft: Draft) -> Webhook:
        old = drafted_webhook(draft, site)
        webhook = Webhook(url=url, secret=secret or (old.secret if old else _new_secret()), replays=replays)
        draft.put(site, TABLE, _KEY, webhook.SerializeToString())
        return webhook

    return transact(store, change)


def restore_webhook(store: Store, site: str, webhook: Webhook) -> None:
    """Unless the site has one."""
    store.swap_records(site, TABLE, {_KEY: (None, webhook.SerializeToString())})


def remove_webhook(store: Store, site: str) -> None:
    """What waits in the outbox stays there, until the site has a webhook again."""
    store.put(site, TABLE, {_KEY: None})


def signed_headers(webhook: Webhook, delivery: Delivery, seconds: int) -> dict[str, str]:
    signed = f"{delivery.id}.{seconds}.".encode() + delivery.body
    signature = base64.b64encode(hmac.digest(_signing_key(webhook.secret), signed, "sha256")).decode()
    return {"webhook-id": delivery.id, "webhook-timestamp": str(seconds), "webhook-signature": f"v1,{signature}"}


def _new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def _signing_key(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix(_PREFIX), validate=True)
    except ValueError:
        key = b""
    if not (secret.startswith(_PREFIX) and 24 <= len(key) <= 64):
        raise InvalidInput(f"the secret must be {_PREFIX} followed by 24 to 64 bytes in base64")
    return key


def _check_url(url: str) -> None:
    if len(url) > MAX_URL_LENGTH:
        raise InvalidInput(f"the URL has {len(url)} characters; the limit is {MAX_URL_LENGTH}")
    try:
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        whole = False
    if not whole or not url.isprintable() or " " in url:
        raise InvalidInput("the URL must look like https://HOST[:PORT]/PATH, or the same with http")
    if "@" in parts.netloc:
        raise InvalidInput("the URL cannot hold a user name or password: the signature shows who is calling")

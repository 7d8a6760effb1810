"""A site's webhook setting: its address and signing secret."""

import base64
import secrets
from urllib.parse import urlsplit

from google.protobuf.message import DecodeError

from tagstream.errors import DamagedState, InvalidSetting, Unavailable
from tagstream.messages_pb2 import Webhook
from tagstream.stores.base import Store, Transaction

WEBHOOK, SETTING = "webhook", "setting"  # a table, and its key
RESEND = "resend"  # a key of the same table: while it exists, every stored result is still to be queued again
MAX_URL_LENGTH = 2000
_PREFIX = "whsec_"


def site_webhook(store: Store, site: str) -> Webhook | None:
    return read_webhook(Transaction(store), site)


def read_webhook(transaction: Transaction, site: str) -> Webhook | None:
    stored = transaction.get(site, WEBHOOK, SETTING)
    try:
        return None if stored is None else Webhook.FromString(stored)
    except DecodeError:
        raise DamagedState(f"the stored webhook of site {site} is damaged") from None


def set_webhook(store: Store, site: str, url: str, secret: str | None = None, *, replays: bool = False) -> Webhook:
    """Without a secret, the site keeps the one that it has, or gets a new one."""
    _check_url(url)
    if secret is not None:
        _check_secret(secret)

    def change(transaction: Transaction) -> Webhook:
        old = None if secret else read_webhook(transaction, site)
        new_secret = _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        webhook = Webhook(url=url, secret=secret or (old.secret if old else new_secret), replays=replays)
        transaction.put(site, WEBHOOK, SETTING, webhook.SerializeToString())
        return webhook

    return store.transact(change)


def remove_webhook(store: Store, site: str) -> None:
    """What waits in the outbox stays there, until the site has a webhook again."""
    store.write(records={(site, WEBHOOK): {SETTING: None}})


def confirm_webhook(store: Store, site: str, webhook: Webhook | None) -> None:
    """Kafka has no copy of a setting, so wait until a crash of the store can no longer undo this one."""
    store.wait_until_durable()
    if site_webhook(store, site) != webhook:
        raise Unavailable(f"{store.label} has lost the change, or someone has made another: run the command again")


def _check_secret(secret: str) -> None:
    try:
        key = base64.b64decode(secret.removeprefix(_PREFIX), validate=True)
    except ValueError:
        key = b""
    if not (secret.startswith(_PREFIX) and 24 <= len(key) <= 64):
        raise InvalidSetting(f"the secret must be {_PREFIX} followed by 24 to 64 bytes in base64")


def _check_url(url: str) -> None:
    if len(url) > MAX_URL_LENGTH:
        raise InvalidSetting(f"the URL has {len(url)} characters; the limit is {MAX_URL_LENGTH}")
    try:
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        whole = False
    if not whole or not url.isprintable() or " " in url:
        raise InvalidSetting("the URL must look like https://HOST[:PORT]/PATH, or the same with http")
    if "@" in parts.netloc:
        raise InvalidSetting("the URL cannot hold a user name or password: the signature shows who is calling")

"""A site's keys. The store holds only their digests: a key is random, so a slow hash would add nothing."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import orjson

from tagstream.errors import DamagedState, InvalidSetting, Unavailable
from tagstream.stores.base import DOCUMENTS, Store, Transaction

# The document outlives its last key, so that revoking can never leave a deployment open.
KEYS = "keys"
MAX_KEYS = 100

Kind = Literal["secret", "publishable"]

looks_like_key = re.compile(r"ts_[sp]k_[0-9a-f]{48}").fullmatch
_ORIGIN = re.compile(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")


@dataclass(frozen=True)
class Key:
    id: str  # how the key begins, which is no secret
    kind: Kind
    origins: Sequence[str]
    created_at: str


Keys = dict[str, Key]  # by digest


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def parse_origin(given: str) -> str:
    """The origin as browsers send it.

    >>> parse_origin("https://Forum.Example.org:443/")
    'https://forum.example.org'
    """
    if not (match := _ORIGIN.fullmatch(given.lower())):
        raise InvalidSetting(f"origin {given[:80]!r} must look like https://forum.example.org: ASCII, no path, no '*'")
    scheme, host, port = match.groups()
    return f"{scheme}://{host}" + ("" if port in (None, {"http": "80", "https": "443"}[scheme]) else f":{port}")


def read_keys(store: Store, site: str) -> Keys | None:
    """`None` if the site has never had one."""
    stored = store.document(site, KEYS)
    return None if stored is None else _parse(site, stored)


def create_key(store: Store, site: str, kind: Kind, origins: Sequence[str] = ()) -> str:
    """Returns the key, which cannot be read back."""
    if (kind == "publishable") != bool(origins):
        raise InvalidSetting("a publishable key needs at least one origin, and a secret key takes none")
    token = f"ts_{kind[0]}k_{secrets.token_hex(24)}"
    now = datetime.now(UTC).isoformat(timespec="seconds")
    key = Key(token[:14], kind, sorted(set(map(parse_origin, origins))), now)

    def add(transaction: Transaction) -> None:
        keys = _parse(site, transaction.get(site, DOCUMENTS, KEYS))
        if len(keys) >= MAX_KEYS:
            raise InvalidSetting(f"site {site} has {MAX_KEYS} keys, which is the limit: revoke one")
        transaction.put(site, DOCUMENTS, KEYS, orjson.dumps(keys | {digest(token): key}))

    store.transact(add)
    return token


def revoke_key(store: Store, site: str, id_or_token: str) -> None:
    """Returns once a crash of the store can no longer undo it."""

    def remove(transaction: Transaction) -> str:
        keys = _parse(site, transaction.get(site, DOCUMENTS, KEYS))
        revoked = next((hashed for hashed, key in keys.items() if key.id == id_or_token), digest(id_or_token))
        if not keys.pop(revoked, None):
            raise InvalidSetting(f"site {site} has no such key")
        transaction.put(site, DOCUMENTS, KEYS, orjson.dumps(keys))
        return revoked

    revoked = store.transact(remove)
    store.wait_until_durable()
    if revoked in (read_keys(store, site) or {}):
        raise Unavailable(f"{store.label} has lost the revocation: run the command again")


def _parse(site: str, stored: bytes | None) -> Keys:
    try:
        return {hashed: Key(**fields) for hashed, fields in orjson.loads(stored or b"{}").items()}
    except (ValueError, TypeError, AttributeError):
        raise DamagedState(f"the stored keys of site {site} are damaged") from None

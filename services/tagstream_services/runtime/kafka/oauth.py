"""Tokens for SASL/OAUTHBEARER, from a file or by OAuth's client credentials grant. No error quotes a secret."""

import logging
import re
import ssl
import threading
import time
import urllib.request
from abc import abstractmethod
from base64 import b64encode
from functools import cache
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode, urlsplit

import orjson
from kafka.net.sasl.oauth import AbstractTokenProvider

from tagstream.errors import InvalidSetting, ServerRefused, TagstreamError, Unavailable
from tagstream_services.runtime.kafka.client_options import pairs
from tagstream_services.runtime.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_TIMEOUT = 5.0
_RETRY_SECONDS = 2.0  # clients reconnect many times a second
_REFRESH_AFTER = 0.8  # of a token's lifetime
_DEFAULT_LIFETIME = 60.0
_MAX_BYTES = 2**16
_TOKEN = re.compile(r"[A-Za-z0-9._~+/-]+=*")
_ERROR_CODE = re.compile(rb"invalid_(request|client|grant|scope)|unauthorized_client|unsupported_grant_type")


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """`token` blocks, is safe across threads, and raises `TagstreamError`."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings

    @abstractmethod
    def token(self) -> str: ...

    def extensions(self) -> dict[str, str]:
        return dict(pairs(self._settings.oauth_extensions, "each SASL extension"))


@cache
def token_provider(settings: KafkaSettings) -> TokenProvider:
    """One for all of a process's clients, so that they share a token."""
    return _TokenFile(settings) if settings.oauth_token_file else _TokenEndpoint(settings)


class _TokenFile(TokenProvider):
    def token(self) -> str:
        path = Path(self._settings.oauth_token_file or "")
        try:
            with path.open("rb") as file:
                content = file.read(_MAX_BYTES + 1)
        except OSError as error:
            raise InvalidSetting(f"cannot read the OAuth token file {path}: {error.strerror}") from None
        if len(content) > _MAX_BYTES or not _TOKEN.fullmatch(token := content.decode("latin-1").strip()):
            raise InvalidSetting(f"the OAuth token file {path} must hold one token and nothing else")
        return token


class _TokenEndpoint(TokenProvider):
    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(settings)
        self._name = f"the OAuth token endpoint at {urlsplit(settings.oauth_token_url or '').netloc}"
        self._lock = threading.Lock()
        self._token, self._refresh_at, self._expires_at = "", 0.0, 0.0
        self._failure: TagstreamError | None = None

    def token(self) -> str:
        """While a token is valid, it is used if a refresh fails or another thread is busy with one."""
        if self._lock.acquire(blocking=time.time() >= self._expires_at):
            try:
                if time.time() >= self._refresh_at:
                    self._refresh()
                if self._failure and time.time() >= self._expires_at:
                    raise type(self._failure)(str(self._failure))
            finally:
                self._lock.release()
        return self._token

    def _refresh(self) -> None:
        asked_at = time.time()  # not the monotonic clock, which stops while a machine sleeps
        try:
            self._token, lifetime = self._parse(self._request())
        except TagstreamError as error:
            self._failure, self._refresh_at = error, time.time() + _RETRY_SECONDS
            if time.time() < self._expires_at:
                log.warning("going on with the old OAuth token: %s", error)
        else:
            self._failure, self._expires_at = None, asked_at + lifetime
            self._refresh_at = asked_at + _REFRESH_AFTER * lifetime

    def _request(self) -> bytes:
        settings = self._settings
        client = f"{quote_plus(settings.sasl_username or '')}:{quote_plus(settings.sasl_password or '')}"
        form = {"grant_type": "client_credentials"} | ({"scope": settings.oauth_scope} if settings.oauth_scope else {})
        headers = {"Authorization": f"Basic {b64encode(client.encode()).decode()}", "Accept": "application/json"}
        request = urllib.request.Request(settings.oauth_token_url or "", urlencode(form).encode(), headers)
        try:
            try:
                with self._opener().open(request, timeout=_TIMEOUT) as response:
                    return bytes(response.read(_MAX_BYTES))
            except HTTPError as answer:
                with answer:
                    code = _ERROR_CODE.search(answer.read(_MAX_BYTES))  # the rest may quote the request
                kind = Unavailable if answer.code >= 500 or answer.code in (408, 429) else ServerRefused
                raise kind(f"{self._name} answered {answer.code}" + (f": {code[0].decode()}" if code else "")) from None
        except OSError as error:
            raise Unavailable(f"cannot reach {self._name}: {getattr(error, 'reason', error)}") from None
        except HTTPException as error:
            raise Unavailable(f"{self._name} gave no valid HTTP answer: {type(error).__name__}") from None

    def _opener(self) -> urllib.request.OpenerDirector:
        """An identity provider's certificate is seldom from the brokers' authority, so the system's count too."""
        context = ssl.create_default_context()
        if self._settings.ssl_cafile:
            context.load_verify_locations(self._settings.ssl_cafile)
        return urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=context))

    def _parse(self, body: bytes) -> tuple[str, float]:
        try:
            answer = orjson.loads(body)
            token, lifetime = answer["access_token"], float(answer.get("expires_in") or _DEFAULT_LIFETIME)
            if _TOKEN.fullmatch(token) and lifetime > 0:
                return token, lifetime
        except (ValueError, KeyError, TypeError):
            pass
        raise ServerRefused(f"{self._name} answered without a usable access_token and expires_in")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """The secret goes to no other address than the one given."""

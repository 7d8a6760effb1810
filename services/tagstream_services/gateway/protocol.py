"""Reading a request within the limits, and answering with JSON or a problem document (RFC 9457).

A body is read only after its caller is authorized.
"""

import asyncio
import logging
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tagstream.errors import InvalidInput, InvalidPost, TagstreamError
from tagstream.tag_fields import TAG_FIELDS
from tagstream.typed_numbers import restore_numbers
from tagstream_services.gateway.settings import BODY_SECONDS, MAX_REQUEST_BYTES

MEDIA_TYPE = "application/problem+json"
_BODY_HAS_ARRIVED = "tagstream.body_has_arrived"  # a key of the scope
_FIRST_STRINGS = 10_000  # far more than a post has
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "2"}}


class Problem(Exception):
    def __init__(self, status: int, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.status, self.detail, self.field = status, detail, field

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        body = {"title": HTTPStatus(self.status).phrase, "status": self.status, "detail": self.detail}
        content = orjson.dumps(body | ({"field": self.field} if self.field else {}))
        return Response(content, self.status, {**_HEADERS.get(self.status, {}), **(headers or {})}, MEDIA_TYPE)


def site_loading() -> Problem:
    return Problem(503, "the site's model is being loaded: send the request again")


def site_in_trouble() -> Problem:
    """It leaves out the cause, which may name a path."""
    return Problem(503, "the site's stored state or settings cannot be used: see `tagstream status`", "site")


def invalid_field(errors: Sequence[Any]) -> Problem:
    """For the first of Pydantic's errors."""
    field, reason = [place for place in errors[0]["loc"] if isinstance(place, str)][-1], errors[0]["msg"]
    return Problem(422, f"{field}: {reason[0].lower()}{reason[1:]}", field)


@contextmanager
def blaming(field: str, status: int = 422) -> Iterator[None]:
    """In this block, any `InvalidInput` is the caller's fault. Elsewhere only `InvalidPost` is."""
    try:
        yield
    except InvalidInput as error:
        raise Problem(status, str(error), field) from None


def add_error_handlers(app: FastAPI) -> None:
    for kind in (Problem, TagstreamError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _problem_for)


async def _problem_for(request: Request, error: Exception) -> Response:
    match error:
        case Problem():
            return error.response()
        case InvalidPost():
            return Problem(422, str(error), error.field).response()
        case RequestValidationError():  # a parameter of the wrong type
            return invalid_field(error.errors()).response()
        case InvalidInput(site=str()):  # it is in the log already
            return site_in_trouble().response()
        case HTTPException(status_code=405):  # Starlette's own Allow has only the first route with this path
            routes = [route for route in request.app.state.routes if route.path_regex.match(request.scope["path"])]
            allowed = ", ".join(sorted({method for route in routes for method in route.methods})) or "GET"
            return Problem(405, f"this route takes {allowed}").response({"Allow": allowed})
        case HTTPException():
            return Problem(error.status_code, error.detail.lower()).response(error.headers)
    logging.getLogger(__name__).warning("refused a request: %s", error)  # the cause names hosts and paths
    return Problem(503, "the store or the broker cannot be used just now: send the request again").response()


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # `path` would silently drop a final line break


register_url_convertor("text", _AnyText())


def check_path(request: Request, field: str) -> None:
    """The server replaces bytes that are not UTF-8, which would make different names equal."""
    try:
        unquote(request.scope["raw_path"], errors="strict")
    except UnicodeError:
        raise Problem(422, f"{field} must be percent-encoded UTF-8", field) from None


class HttpProtocol(HttpToolsProtocol):
    """Uvicorn's, which also tells `read_body` when it will not have to wait."""

    def on_message_complete(self) -> None:
        self.scope[_BODY_HAS_ARRIVED] = True  # type: ignore[literal-required]
        super().on_message_complete()


def header(scope: Scope, name: bytes) -> str | None:
    """The first value of a header, by its lowercase name. `Request.headers.get` takes several times as long."""
    for given, value in scope["headers"]:
        if given == name:
            return str(value, "latin-1")
    return None


async def read_body(request: Request, limit: int) -> bytes:
    if header(request.scope, b"content-encoding") not in (None, "identity"):
        raise Problem(415, "send the body uncompressed", "Content-Encoding")
    if int(header(request.scope, b"content-length") or 0) > limit:
        raise _too_large(limit)
    try:
        if _BODY_HAS_ARRIVED in request.scope:  # setting a timer would take longer than all the rest
            return await _receive_body(request, limit)
        async with asyncio.timeout(BODY_SECONDS):
            return await _receive_body(request, limit)
    except (TimeoutError, ClientDisconnect):
        raise Problem(408, f"the body did not arrive within {BODY_SECONDS} s", "body") from None


async def _receive_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    while (message := await request.receive())["type"] != "http.disconnect":
        body += message.get("body", b"")
        if len(body) > limit:
            raise _too_large(limit)
        if not message.get("more_body"):
            return bytes(body).removeprefix(BOM_UTF8)
    raise ClientDisconnect


def _too_large(limit: int) -> Problem:
    return Problem(413, f"the body is above the limit of {limit} bytes", "body")


def parse_object(content: bytes, name: str) -> dict[str, Any]:
    try:
        parsed = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise Problem(422, f"the {name} is not JSON in UTF-8: {error.msg}", name) from None
    if not isinstance(parsed, dict):
        raise Problem(422, f"the {name} must be a JSON object", name)
    restore_numbers(parsed, content, "id", *TAG_FIELDS, "target")
    for field, value in parsed.items():
        if type(value) is float and value.is_integer() and abs(value) < 2**63:
            parsed[field] = int(value)  # to JSON Schema, and to some encoders, 5.0 is 5
    return parsed


async def read_object(request: Request, limit: int = MAX_REQUEST_BYTES) -> dict[str, Any]:
    """Only long strings may take it past MAX_REQUEST_BYTES: parsing millions of values would hold up the event loop."""
    content = await read_body(request, limit)
    if len(content) > MAX_REQUEST_BYTES and _bytes_outside_first_strings(content) > MAX_REQUEST_BYTES:
        raise Problem(
            413, f"the body is above the limit of {MAX_REQUEST_BYTES} bytes, apart from a post's text", "body"
        )
    return parse_object(content, "body")


def _bytes_outside_first_strings(content: bytes) -> int:
    unescaped = content.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    return sum(map(len, unescaped.split(b'"', 2 * _FIRST_STRINGS)[::2]))


def json_response(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, media_type="application/json")

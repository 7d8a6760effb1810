"""Reading a request within the limits, and writing JSON. A body is read only after its caller is authorized."""

import asyncio
from codecs import BOM_UTF8
from typing import Any
from urllib.parse import unquote

import orjson
from fastapi import Request, Response
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import ClientDisconnect

from tagstream_services.gateway.problems import Problem
from tagstream_services.gateway.settings import BODY_SECONDS, MAX_BODY_BYTES


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # `path` would silently drop a final line break


register_url_convertor("text", _AnyText())


def check_path(request: Request, field: str) -> None:
    """The server replaces bytes that are not UTF-8, which would make different names equal."""
    try:
        unquote(request.scope["raw_path"], errors="strict")
    except UnicodeError:
        raise Problem(422, f"{field} must be percent-encoded UTF-8", field) from None


async def read_body(request: Request, limit: int) -> bytes:
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Problem(415, "send the body uncompressed", "Content-Encoding")
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    if size <= limit:
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limit:
                        break
        except (TimeoutError, ClientDisconnect):
            raise Problem(408, f"the body did not arrive within {BODY_SECONDS} s", "body") from None
    if max(size, len(body)) > limit:
        raise Problem(413, f"the body is above the limit of {limit} bytes", "body")
    return bytes(body).removeprefix(BOM_UTF8)


def parse_object(content: bytes, name: str) -> dict[str, Any]:
    try:
        parsed = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise Problem(422, f"the {name} is not JSON in UTF-8: {error.msg}", name) from None
    if not isinstance(parsed, dict):
        raise Problem(422, f"the {name} must be a JSON object", name)
    for field, value in parsed.items():
        if type(value) is float and value.is_integer() and abs(value) < 2**63:
            parsed[field] = int(value)  # to JSON Schema, and to some encoders, 5.0 is 5
    return parsed


async def read_object(request: Request) -> dict[str, Any]:
    return parse_object(await read_body(request, MAX_BODY_BYTES), "body")


def json_response(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, media_type="application/json")

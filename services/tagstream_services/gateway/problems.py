"""Every refusal as a problem document (RFC 9457)."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from tagstream.errors import InvalidInput, InvalidPost, TagstreamError

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "2"}}


class Problem(Exception):
    def __init__(self, status: int, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.status, self.detail, self.field = status, detail, field

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        body = {"title": HTTPStatus(self.status).phrase, "status": self.status, "detail": self.detail}
        content = orjson.dumps(body | ({"field": self.field} if self.field else {}))
        return Response(content, self.status, {**_HEADERS.get(self.status, {}), **(headers or {})}, MEDIA_TYPE)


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
            field, reason = str((first := error.errors()[0])["loc"][-1]), first["msg"]
            return Problem(422, f"{field}: {reason[0].lower()}{reason[1:]}", field).response()
        case InvalidInput(site=str()):  # it is in the log already
            return Problem(503, "the site's stored state or settings cannot be used: see `tagstream status`").response()
        case HTTPException(status_code=405):  # Starlette's own Allow has only the first route with this path
            routes = [route for route in request.app.state.routes if route.path_regex.match(request.scope["path"])]
            allowed = ", ".join(sorted({method for route in routes for method in route.methods})) or "GET"
            return Problem(405, f"this route takes {allowed}").response({"Allow": allowed})
        case HTTPException():
            return Problem(error.status_code, error.detail.lower()).response(error.headers)
    logging.getLogger(__name__).warning("refused a request: %s", error)  # the cause names hosts and paths
    return Problem(503, "the store or the broker cannot be used just now: send the request again").response()

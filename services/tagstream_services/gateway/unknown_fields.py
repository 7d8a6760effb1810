"""The fields of a body that its route does not read: the answer names them, or strict mode refuses the body."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

from fastapi import Request

from tagstream.attribution import EXPECTED, unread_attribution
from tagstream.events import unread_content
from tagstream_services.gateway.protocol import Problem
from tagstream_services.gateway.state import gateway_of

MAX_NAMES, MAX_NAME_LENGTH = 20, 64  # in one answer


class UnknownFields:
    """Collects them from the body of one request, or from each of its lines."""

    def __init__(self, request: Request, known: Collection[str]) -> None:
        asked = request.query_params.get("strict", "false").lower() if request.scope["query_string"] else "false"
        if asked not in ("true", "false", "1", "0"):
            raise Problem(422, "strict must be true or false", "strict")
        self._is_strict = asked in ("true", "1")
        self._request, self._known = request, known
        self._names: dict[str, None] = {}

    def check(self, body: dict[str, Any]) -> None:
        """In strict mode, raises a `Problem` that blames the first."""
        unknown = [name for name in body if name not in self._known] + unread_content(body)
        if "url" in body or "author" in body:
            unknown += unread_attribution(body)
        if unknown:
            if self._is_strict or gateway_of(self._request).settings.strict_fields:
                name = unknown[0][:MAX_NAME_LENGTH]
                if name in self._known:
                    raise Problem(422, f"{name} must be {EXPECTED.get(name, 'a string')}", name)
                raise Problem(422, f"the field {name!r} is unknown: the fields are {', '.join(self._known)}", name)
            self._names = _bounded([*self._names, *unknown])

    def to_json(self) -> dict[str, list[str]]:
        """To add to the answer. Empty if every field was read."""
        return {"ignored": list(self._names)} if self._names else {}


def _bounded(names: Iterable[str]) -> dict[str, None]:
    return dict.fromkeys(islice(dict.fromkeys(name[:MAX_NAME_LENGTH] for name in names), MAX_NAMES))

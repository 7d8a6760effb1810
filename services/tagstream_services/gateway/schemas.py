"""The OpenAPI document, and the shapes that it shows. They only describe: the library checks posts."""

from datetime import datetime
from typing import Annotated, Any, Literal

import orjson
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from tagstream import events
from tagstream.answers.questions import MAX_PASSAGES, MAX_PASSAGES_LENGTH, MAX_QUESTION_LENGTH
from tagstream.attribution import EXPECTED
from tagstream.suggestions import EXPLANATIONS
from tagstream.tag_fields import MAX_TAGS, TAG_FIELDS
from tagstream_services.gateway.protocol import MEDIA_TYPE
from tagstream_services.gateway.unknown_fields import MAX_NAME_LENGTH, MAX_NAMES

Text = Annotated[str, Field(max_length=events.MAX_TEXT_LENGTH, examples=["Why is my sourdough bread so dense?"])]
_ANY_LIST = {"type": "array"}  # ignored, as is an object without a name
_BODY_TEXT = {"type": "string", "maxLength": events.MAX_BODY_BYTES}
Body = Annotated[str, WithJsonSchema({"anyOf": [_BODY_TEXT, {"type": "object"}, _ANY_LIST]})]
_CATEGORY_NAME = [{"type": "string", "maxLength": events.MAX_CATEGORY_LENGTH}, {"type": "number"}]
_NAMED_CATEGORY = {"type": "object", "properties": {"name": {"anyOf": _CATEGORY_NAME}}}
Category = Annotated[str, WithJsonSchema({"anyOf": [*_CATEGORY_NAME, _NAMED_CATEGORY, _ANY_LIST]})]
PostId = Annotated[str, Field(min_length=1, max_length=events.MAX_ID_LENGTH)]
_VERSION_NUMBER = {"type": "integer", "minimum": 0, "exclusiveMaximum": events.MAX_VERSION + 1}
_VERSION = WithJsonSchema({"anyOf": [_VERSION_NUMBER, {"type": "string", "format": "date-time"}]})
Version = Annotated[int, _VERSION]
QueryVersion = Annotated[int | str, Field(union_mode="left_to_right"), _VERSION]
_AS_TYPED = Field(coerce_numbers_to_str=True, description="A number is read as it is typed.")
Tag = Annotated[str, Field(max_length=events.MAX_TAG_LENGTH), _AS_TYPED]
_TAG_NAME = {"type": "string", "maxLength": events.MAX_TAG_LENGTH, "description": "A number is read as it is typed."}
_NAMED_TAG = {"type": "object", "required": ["name"], "properties": {"name": _TAG_NAME}}
Tags = Annotated[list[Annotated[str, WithJsonSchema({"anyOf": [_TAG_NAME, _NAMED_TAG]})]], Field(max_length=MAX_TAGS)]


class IgnoredFields(BaseModel):
    ignored: list[str] = Field(
        [],
        description=f"Any unknown fields of the request: the first {MAX_NAMES}, cut to {MAX_NAME_LENGTH} characters.",
    )


class Content(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={
            "anyOf": [{"required": [name], "properties": {name: {"type": "string"}}} for name in ("text", "body")]
        }
    )

    text: Text | None = Field(None, description="The title. Give it, the body, or both.")
    body: Body | None = Field(
        None,
        description="Plain text, Markdown or HTML, of up to 1 MiB as UTF-8."
        f" The first {events.KEPT_BODY_LENGTH:,} characters are kept. A list or an object is ignored.",
    )
    category: Category | None = Field(None, description="Where it is posted: a forum's category, an issue's type.")


class SuggestRequest(Content):
    limit: int = Field(events.DEFAULT_LIMIT, ge=1, le=events.MAX_LIMIT)
    tags: Tags | None = Field(None, description="Those already chosen.")
    rejected_tags: Tags | None = Field(None, description="Those that must not be suggested.")
    explain: bool = Field(False, description="Name the words that led to each suggestion.")


class _TagFields(BaseModel):
    tags: Tags | None = Field(None, description="Absent: not tagged yet. Empty: a person chose none.")
    machine_tags: Tags | None = Field(None, description="Those of `tags` that no person has confirmed. Not learned.")
    rejected_tags: Tags | None = Field(None, description="Never suggested for this post again.")
    version: Version | None = Field(None, description="A number or a time. A lower one than is stored is ignored.")


class Post(_TagFields, Content):
    created_at: datetime | None = None
    url: Any = Field(None, description=f"The post's page, for links: {EXPECTED['url']}. Anything else is ignored.")
    author: Any = Field(None, description=f"For erasure: {EXPECTED['author']}. Anything else is ignored.")


class PostPatch(_TagFields):
    """A field that is absent stays as it is."""

    model_config = ConfigDict(
        json_schema_extra={
            "anyOf": [{"required": [name], "properties": {name: {"type": "array"}}} for name in TAG_FIELDS]
        }
    )

    tags: Tags | None = Field(None, description="All that the post has, machine tags included.")


class Suggestion(BaseModel):
    tag: str
    confidence: float = Field(ge=0, le=1, description="The chance that a person would choose the tag.")
    selected: bool = Field(description="The yes or no, for sites that tag automatically.")
    reasons: list[str] = Field([], description="Words of the text or of the body's start, as typed.")
    present: bool = Field(False, description="The post already has this tag. Only in a post's result.")


class _Suggestions(BaseModel):
    suggestions: list[Suggestion] = Field(description="Best first.")
    abstention: str = Field("", description="Why there are none.", examples=list(EXPLANATIONS))


class SuggestResponse(IgnoredFields, _Suggestions):
    violations: list[str] = Field([], description="A sentence for each rule that the request's `tags` break.")


class Result(_Suggestions):
    id: str


class FactoidQuestion(BaseModel):
    id: PostId | int = Field(description="That of the question's post.")
    question: str = Field(max_length=MAX_QUESTION_LENGTH, pattern=r"\S", examples=["When was Mozart born?"])
    passages: list[str] = Field(
        max_length=MAX_PASSAGES,
        description=f'The replies, {MAX_PASSAGES_LENGTH:,} characters in all. Each may also be {{"text": ...}}.',
    )


class Snippet(IgnoredFields):
    id: str
    answer: str | None = Field(description="Null, like its place, when nothing is plausible.")
    passage: int | None = Field(description="An index into the passages.")
    start: int | None = Field(description="In Unicode code points.")
    end: int | None = Field(description="Exclusive.")
    confidence: float = Field(ge=0, le=1)


class RefusedLine(BaseModel):
    line: int = Field(description="Counted from 1.")
    field: str
    detail: str


class Receipt(IgnoredFields):
    accepted: int
    refused: list[RefusedLine]


class SiteSize(BaseModel):
    site: str
    posts: int
    tags: int


class Health(BaseModel):
    status: Literal["ok", "degraded"]


class ProblemDocument(BaseModel):
    title: str
    status: int
    detail: str
    field: str = Field("", description="The field, parameter or header at fault.")


# Generated clients use these names.
_RELEASED_NAMES = {b"SuggestRequest": b"Question", b"SuggestResponse": b"Answer"}

_REFUSALS = {
    401: "The key is missing, revoked or another site's, or a platform's signature is wrong.",
    403: "The key, Host or Origin is not allowed here.",
    404: "There is no such route, site, post or result.",
    408: "The body arrived too slowly.",
    409: "The rule conflicts with the site's other rules.",
    413: "The body is too large.",
    415: "The body is compressed.",
    422: "A field is wrong, above its limit, or unknown in strict mode.",
    429: "Too many requests. See Retry-After.",
    503: "The store or the broker is down. See Retry-After.",
}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For the `responses` of a route or a router."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    return {status: {"description": _REFUSALS[status], "content": content} for status in statuses}


SITE_REFUSALS = refusals(401, 403, 404, 422, 429, 503)
BODY_REFUSALS = refusals(408, 413, 415)
STRICT = {
    "name": "strict",
    "in": "query",
    "description": "Refuse a body, or a line of one, that has an unknown field.",
    "schema": {"type": "boolean", "default": False},
}


def request_body(model: type[BaseModel], *parameters: dict[str, Any]) -> dict[str, Any]:
    """For the `openapi_extra` of a route that reads its own body, and any `parameters` that it reads itself."""
    content = {"application/json": {"schema": model.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}, "parameters": [*parameters, STRICT]}


def openapi_document(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    document["components"]["schemas"]["ProblemDocument"] = ProblemDocument.model_json_schema()
    document["components"]["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "Needed once any site has had a key."}
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if path.startswith("/v1/"):
                operation["security"] = [{"key": []}]
    text = orjson.dumps(document)
    for name, released in _RELEASED_NAMES.items():
        text = text.replace(name, released)
    return dict(orjson.loads(text))

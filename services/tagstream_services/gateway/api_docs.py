"""The page at /docs: the OpenAPI document as HTML that needs no other host."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

Schema = dict[str, Any]

_LIMITS = {
    "minimum": "at least {:,.0f}",
    "maximum": "at most {:,.0f}",
    "maxLength": "up to {:,.0f} characters",
    "maxItems": "up to {:,.0f} items",
    "pattern": "matches `{}`",
}
_PLACEHOLDERS = {"string": "...", "integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


class Field(NamedTuple):
    name: str
    type: str
    notes: list[str]  # whether it is required, its limits and its default
    description: str


class Message(NamedTuple):
    """A request's or a response's body."""

    media_type: str
    fields: list[Field]


class _Reader:
    def __init__(self, document: Schema) -> None:
        self._document = document

    def sections(self) -> dict[str, list[dict[str, Any]]]:
        """The operations, by their first tag."""
        sections = defaultdict(list)
        for path, operations in self._document["paths"].items():
            for method, operation in operations.items():
                sections[operation["tags"][0]].append(self._operation(method.upper(), path, operation))
        return sections

    def _operation(self, method: str, path: str, operation: Schema) -> dict[str, Any]:
        (status, success), *refusals = operation["responses"].items()
        return {
            "id": operation["operationId"],
            "method": method,
            "path": path,
            "description": operation.get("description", ""),
            "parameters": [self._parameter(one) for one in operation.get("parameters", [])],
            "request": self.message(operation.get("requestBody", {})),
            "status": status,
            "remark": success["description"].removeprefix("Successful Response"),
            "response": self.message(success),
            "refusals": {code: refusal["description"] for code, refusal in sorted(refusals)},
            "example": self._curl(method, path, operation),
        }

    def message(self, message: Schema) -> Message | None:
        for media_type, content in message.get("content", {}).items():
            return Message(media_type, list(self.fields(content.get("schema", {}))))
        return None

    def fields(self, schema: Schema, prefix: str = "") -> Iterator[Field]:
        """With the fields of nested objects, named as in `suggestions[].tag`."""
        schema = self._choices(schema)[0]
        for name, part in schema.get("properties", {}).items():
            yield self._field(prefix + name, part, name in schema.get("required", []))
            inner = self._choices(part)[0]
            yield from self.fields(inner, f"{prefix}{name}.")
            yield from self.fields(inner.get("items", {}), f"{prefix}{name}[].")
            if isinstance(values := inner.get("additionalProperties"), dict):
                yield from self.fields(values, f"{prefix}{name}.*.")

    def _parameter(self, parameter: Schema) -> Field:
        field = self._field(parameter["name"], parameter["schema"], parameter.get("required", False))
        description = parameter.get("description", field.description)
        return field._replace(notes=[f"in the {parameter['in']}", *field.notes], description=description)

    def _field(self, name: str, schema: Schema, is_required: bool) -> Field:
        first = self._choices(schema)[0]
        notes = ["required"] * is_required + [text.format(first[key]) for key, text in _LIMITS.items() if key in first]
        if default := schema.get("default"):
            notes.append(f"default `{json.dumps(default)}`")
        return Field(name, self._type(schema), notes, schema.get("description", ""))

    def _choices(self, schema: Schema) -> list[Schema]:
        """What a value may be, other than null, with references followed."""
        if "$ref" in schema:
            return self._choices(self._document["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
        if "anyOf" in schema and "type" not in schema:
            return [one for part in schema["anyOf"] for one in self._choices(part) if one.get("type") != "null"]
        return [schema]

    def _type(self, schema: Schema) -> str:
        def name(choice: Schema) -> str:
            if "enum" in choice:
                return " or ".join(f"`{value}`" for value in choice["enum"])
            if "items" in choice:
                return f"list of {self._type(choice['items'])}"
            return str(choice.get("format") or choice.get("type", "any"))

        return " or ".join(dict.fromkeys(map(name, self._choices(schema))))

    def _curl(self, method: str, path: str, operation: Schema) -> str:
        address = re.sub(r"\{(\w+)\}", lambda name: f"${name[1].upper()}", path)
        query = [one["name"] for one in operation.get("parameters", []) if one["in"] == "query" and one.get("required")]
        address += "?" * bool(query) + "&".join(f"{name}=${name.upper()}" for name in query)
        lines = ["curl" + f" -X {method}" * (method != "GET") + f' "$SERVER{address}"']
        if "security" in operation:
            lines.append('-H "Authorization: Bearer $KEY"')
        for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
            is_json = media_type == "application/json"
            lines.append(
                f"--json '{json.dumps(self._sample(content['schema']))}'" if is_json else "--data-binary @FILE"
            )
        return " \\\n  ".join(lines)

    def _sample(self, schema: Schema) -> Any:
        """A value with the fields that are required or have an example, or else with the first field."""
        schema = self._choices(schema)[0]
        if examples := schema.get("examples") or schema.get("enum"):
            return examples[0]
        if fields := schema.get("properties"):
            required = schema.get("required", [])
            names = [name for name in fields if name in required or "examples" in self._choices(fields[name])[0]]
            return {name: self._sample(fields[name]) for name in names or list(fields)[:1]}
        return [self._sample(schema["items"])] if "items" in schema else _PLACEHOLDERS[schema.get("type", "object")]


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters["with_code"] = _with_code


def api_docs_page(document: Schema) -> str:
    reader = _Reader(document)
    problem = list(reader.fields(document["components"]["schemas"]["ProblemDocument"]))
    template = _TEMPLATES.get_template("api-docs.html")
    return template.render(info=document["info"], sections=reader.sections(), problem=problem)

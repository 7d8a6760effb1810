"""Comparing what a release recorded with what is there now.

An object may gain keys. Any other value, lists included, must stay equal. So a set that may grow is recorded as an
object, and one that may not, such as the required flags, as a list. What a caller gives may become optional, or gain
other types.
"""

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
_WORDING = {"title", "summary", "description", "examples", "example", "deprecated"}
_METHODS = {"get", "put", "post", "delete", "options", "head", "patch"}


def changes(old, new, path=()):
    """A line for each part of `old` that `new` lacks or has changed."""
    if path[-1:] == ("required",) and isinstance(old, list) and set(new) <= set(old):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        if "types" not in (options := new.get("any of", {})) and old in options.values():
            return
        for key, value in old.items():
            if key in new:
                yield from changes(value, new[key], (*path, key))
            else:
                yield f"{' > '.join((*path, key))}: is gone"
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{' > '.join(path)}: was {old!r}, is now {new!r}"


def assert_kept(old, new):
    assert old, "nothing was recorded"
    found = list(changes(old, new))
    assert not found, "\n".join(["This differs from the release:", *found])


def growing(names):
    return dict.fromkeys(sorted(map(str, names)), True)


def shape(*values):
    """The keys and types of a JSON value. Several values, such as a list's items, give the union of their keys."""
    values = [value for value in values if value is not None] or [None]
    if isinstance(values[0], dict):
        keys = {key: None for value in values for key in value}
        return {key: shape(*(value[key] for value in values if key in value)) for key in keys}
    if isinstance(values[0], list):
        items = [item for value in values for item in value]
        return {"[]": shape(*items)} if items else {}
    return " or ".join(sorted({_TYPES[type(value)] for value in values}))


def contract(openapi):
    """An OpenAPI document without its wording, and with its references resolved."""

    def resolved(node):
        if "$ref" not in node:
            return node
        *_, section, name = node["$ref"].split("/")
        return openapi["components"][section][name] | {key: value for key, value in node.items() if key != "$ref"}

    def schema(node, sent):
        """What a client sends may not gain a required field. What it receives may."""
        found = {"name": node["$ref"].rpartition("/")[2]} if "$ref" in node else {}
        rest = {key: value for key, value in resolved(node).items() if key not in _WORDING}
        required = rest.pop("required", [])
        if "properties" in rest:
            found["properties"] = {name: schema(part, sent) for name, part in rest.pop("properties").items()}
            found["required"] = sorted(required) if sent else growing(required)
        if "anyOf" in rest:
            options = {resolved(option).get("type", "any"): schema(option, sent) for option in rest.pop("anyOf")}
            found["any of"] = options if sent else options | {"types": sorted(options)}
        if "enum" in rest:
            found["enum"] = growing(rest.pop("enum"))
        for key in ("items", "additionalProperties"):
            if isinstance(rest.get(key), dict):
                found[key] = schema(rest.pop(key), sent)
        return found | {"rules": [f"{key}={value}" for key, value in sorted(rest.items())]}

    def content(node, sent):
        return {kind: schema(part.get("schema", {}), sent) for kind, part in node.get("content", {}).items()}

    def operation(node):
        parameters = {f"{one['name']} in {one['in']}": one for one in map(resolved, node.get("parameters", []))}
        body = resolved(node.get("requestBody", {}))
        return {
            "operation id": node["operationId"],
            "tags": growing(node.get("tags", [])),
            "security": node.get("security", []),
            "parameters": {name: schema(one["schema"], sent=True) for name, one in parameters.items()},
            "required": sorted(name for name, one in (parameters | {"body": body}).items() if one.get("required")),
            "body": content(body, sent=True),
            "responses": {status: content(resolved(one), sent=False) for status, one in node["responses"].items()},
        }

    components = openapi["components"]
    return {
        "paths": {
            path: {method: operation(node) for method, node in methods.items() if method in _METHODS}
            for path, methods in openapi["paths"].items()
        },
        "schemas": {name: schema(node, sent=False) for name, node in components["schemas"].items()},
        "security schemes": {
            name: {key: value for key, value in scheme.items() if key not in _WORDING}
            for name, scheme in components["securitySchemes"].items()
        },
    }

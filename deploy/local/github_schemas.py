"""GitHub's published schemas for the operations and webhooks that the connector uses, as plain JSON Schema."""

import json
import tempfile
from pathlib import Path
from typing import Any

from deploy.local.programs import cached, npm_package

API_PACKAGE = "@octokit/openapi@24.0.0"
WEBHOOKS_PACKAGE = "@octokit/openapi-webhooks@12.1.0"
OPERATIONS = (
    "users/get-authenticated",
    "repos/get",
    "repos/list-webhooks",
    "repos/create-webhook",
    "repos/update-webhook",
    "issues/list-for-repo",
    "issues/get",
    "issues/list-events",
    "issues/list-labels-for-repo",
    "issues/list-labels-on-issue",
    "issues/add-labels",
    "issues/remove-label",
    "issues/list-comments",
    "issues/create-comment",
    "issues/delete-comment",
)
WEBHOOKS = (
    "ping",
    *(f"label-{action}" for action in ("created", "edited", "deleted")),
    *(
        f"issues-{action}"
        for action in ("opened", "edited", "labeled", "unlabeled", "closed", "deleted", "transferred")
    ),
    *(f"pull-request-{action}" for action in ("opened", "edited", "labeled", "unlabeled", "closed")),
)
_ANNOTATIONS = ("title", "description", "example", "examples", "discriminator", "x-github-breaking-changes")


def github_schemas() -> Path:
    """A JSON file with "operations" by their id, "webhooks" by event and action, and the schema of an "error"."""
    return cached("github-schemas", Path(__file__).read_text(), _fetch) / "schemas.json"


def _fetch(folder: Path) -> None:
    api, webhooks = _download(API_PACKAGE), _download(WEBHOOKS_PACKAGE)
    schemas = {
        "operations": {
            operation["operationId"]: {"method": method.upper(), "path": path, **_trim(operation, api)}
            for path, methods in api["paths"].items()
            for method, operation in methods.items()
            if operation["operationId"] in OPERATIONS
        },
        "webhooks": {name: _trim(webhooks["webhooks"][name]["post"], webhooks) for name in WEBHOOKS},
        "error": _plain(api["components"]["schemas"]["basic-error"], api),
    }
    folder.mkdir()
    (folder / "schemas.json").write_text(json.dumps(schemas))


def _download(package: str) -> Any:
    """The package's OpenAPI document for github.com."""
    with tempfile.TemporaryDirectory() as temporary:
        npm_package(package, folder := Path(temporary) / "package")
        return json.loads((folder / "generated/api.github.com.json").read_bytes())


def _trim(operation: dict[str, Any], document: Any) -> dict[str, Any]:
    def body(message: Any) -> Any:
        return _plain(
            _resolve(message, document).get("content", {}).get("application/json", {}).get("schema"), document
        )

    return {
        "parameters": _plain(operation.get("parameters", []), document),
        "body": body(operation.get("requestBody", {})),
        "answers": {status: body(answer) for status, answer in operation["responses"].items()},
    }


def _resolve(node: Any, document: Any) -> Any:
    while "$ref" in node:
        _, section, kind, name = node["$ref"].split("/")
        node = document[section][kind][name]
    return node


def _plain(node: Any, document: Any) -> Any:
    """Without references and annotations, and with OpenAPI 3.0's `nullable` said in JSON Schema's terms."""
    if isinstance(node, list):
        return [_plain(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    plain = {
        key: {name: _plain(field, document) for name, field in value.items()}
        if key == "properties"
        else _plain(value, document)
        for key, value in _resolve(node, document).items()
        if key not in _ANNOTATIONS
    }
    return {"anyOf": [plain, {"type": "null"}]} if plain.pop("nullable", False) else plain

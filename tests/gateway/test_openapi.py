import subprocess
import sys
from pathlib import Path

HOOKS = """
import schemathesis

@schemathesis.serializer("application/x-ndjson")
def as_it_is(context, value):
    return value if isinstance(value, bytes) else str(value).encode()

# The document calls a tag a string, as generated clients expect, and says in words that a number is taken too.
@schemathesis.hook
def before_load_schema(context, document):
    nodes = [document]
    for node in nodes:
        if isinstance(node, dict) and "A number is read as it is typed." in str(node.get("description")):
            node["type"] = ["string", "number"]
        nodes += node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
"""
CONFIGURATION = """
hooks = "hooks.py"
request-timeout = 120  # the first question to /answer loads spaCy

[parameters]
"path.site" = "fuzzed"
"query.strict" = "false"  # or a body that the schema allows may be refused

[checks.positive_data_acceptance]
expected-statuses = ["2xx", "404", "409"]

# A name needs a visible character, which a schema cannot say.
[[operations]]
include-tag = "moderation"
checks.positive_data_acceptance.expected-statuses = ["2xx", "404", "409", "422"]

# To PUT, PATCH and DELETE, this path is the post "{id}/suggestions".
[[operations]]
include-operation-id = "get_result"
phases.coverage.unexpected-methods = ["POST"]

# Whatever is sent as JSON Lines is a string, and its bad lines are reported with a 202.
[[operations]]
include-operation-id = "send_posts"
checks.negative_data_rejection.enabled = false
"""


def test_schemathesis_finds_no_error_and_no_departure_from_the_document(locked, tmp_path):
    key = locked.make_key("fuzzed")
    locked.site("fuzzed", key).teach()
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    (tmp_path / "hooks.py").write_text(HOOKS)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{locked.url}/openapi.json"]
    options = ["--seed=1", "--max-examples=20", "--phases=examples,coverage,fuzzing", "--no-color"]
    run = subprocess.run(
        [*command, *options, f"--header=Authorization: Bearer {key}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "unexpected error" not in locked.log.read_text()

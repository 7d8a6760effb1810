"""What a program sees of Tagstream, as plain JSON values."""

import inspect
import json
import pkgutil
import uuid
from contextlib import chdir
from pathlib import Path

import click
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from standardwebhooks import Webhook

from tagstream import errors, messages_pb2
from tagstream_services.api import Site
from tagstream_services.cli import tagstream
from tagstream_services.kafka.settings import KafkaSettings
from tests.release import client
from tests.release.client import QUESTION, SECRET, Receiver, invoke, lines, parsed, run
from tests.release.compare import growing, shape

SAMPLE = parsed((Path(__file__).parents[2] / "examples/sample.jsonl").read_text("utf-8"))
TEXT = "Why is my sourdough bread so dense?"

_PROTOCOLS = {"__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__"}

# In this order, and under /v1/sites/SITE unless the path starts with two slashes.
_REQUESTS = {
    "suggest on a new site": ("POST /suggest", {"text": TEXT}),
    "put a post": ("PUT /posts/1", {"text": TEXT, "tags": ["bread", "yeast"], "created_at": "2024-05-17T09:30:00Z"}),
    "put an untagged post": ("PUT /posts/2", {"text": "Dense bread", "version": 3}),
    "put a post without text": ("PUT /posts/3", {"tags": ["bread"]}),
    "put a post with bad tags": ("PUT /posts/3", {"text": TEXT, "tags": "bread"}),
    "put a post with a bad version": ("PUT /posts/3", {"text": TEXT, "version": -1}),
    "put a post with another id": ("PUT /posts/3", {"id": "4", "text": TEXT}),
    "send posts, one of them bad": ("POST /posts", lines([{"id": "5", "text": "Rye bread"}, {"id": "6"}])),
    "delete a post": ("DELETE /posts/7?version=2", None),
    "delete with a bad version": ("DELETE /posts/7?version=x", None),
    "get a result": ("GET /posts/2/suggestions", None),
    "get an abstention": ("GET /posts/1/suggestions", None),
    "get a deleted post's result": ("GET /posts/7/suggestions", None),
    "suggest": ("POST /suggest", {"text": TEXT, "limit": 3, "tags": ["yeast"], "explain": True}),
    "suggest without words": ("POST /suggest", {"text": "?!"}),
    "suggest for unknown words": ("POST /suggest", {"text": "zebra"}),
    "suggest for a long text": ("POST /suggest", {"text": "a" * 4001}),
    "suggest with a bad limit": ("POST /suggest", {"text": TEXT, "limit": 0}),
    "suggest with bad JSON": ("POST /suggest", "{"),
    "suggest with a large body": ("POST /suggest", " " * (2**20 + 1)),
    "suggest with the wrong method": ("GET /suggest", None),
    "preflight": ("OPTIONS /suggest", None),
    "answer": ("POST /answer", QUESTION),
    "answer without passages": ("POST /answer", {"id": "q", "question": "Who?"}),
    "get the site": ("GET ", None),
    "get a badly named site": ("GET //v1/sites/-", None),
    "block": ("PUT /moderation/blocked/spam", None),
    "alias": ("PUT /moderation/aliases/loaf", {"target": "bread"}),
    "alias in a chain": ("PUT /moderation/aliases/bun", {"target": "loaf"}),
    "alias without a target": ("PUT /moderation/aliases/bun", {}),
    "get the rules": ("GET /moderation", None),
    "unblock": ("DELETE /moderation/blocked/spam", None),
    "unalias": ("DELETE /moderation/aliases/loaf", None),
    "an unknown route": ("GET /unknown", None),
    **{path: (f"GET /{path}", None) for path in ("/", "/tag-box.js", "/dashboard", "/healthz", "/readyz", "/metrics")},
}


def commands(command=tagstream, name="tagstream", parent=None):
    """Each command's flags by their spelling, and its arguments by their place."""
    context = click.Context(command, parent, **command.context_settings)
    parameters = command.get_params(context)
    arguments = [one for one in parameters if isinstance(one, click.Argument)]
    named = {f"argument {n}": _parameter(one) | {"name": one.name} for n, one in enumerate(arguments, 1)}
    for option in (one for one in parameters if isinstance(one, click.Option)):
        named |= dict.fromkeys(option.opts + option.secondary_opts, _parameter(option))
    found = {name: named | {"required": sorted(one.opts[0] for one in parameters if one.required)}}
    if isinstance(command, click.Group):
        for part in command.list_commands(context):
            found |= commands(command.get_command(context, part), f"{name} {part}", context)
    return found


def _parameter(parameter):
    info = parameter.to_info_dict()
    kind, variables, default = info["type"], info["envvar"] or [], info["default"]
    found = {
        "type": "flag" if info.get("is_flag") else kind["name"].lower(),
        "default": str(default) if isinstance(default, Path) else default,
        "multiple": info["multiple"] or info["nargs"] != 1,
    }
    if variables:
        found["variables"] = growing([variables] if isinstance(variables, str) else variables)
    if "choices" in kind:
        found["choices"] = growing(kind["choices"])
    if "min" in kind:
        found["range"] = [kind["min"], kind["max"]]
    return found


def messages():
    file = FileDescriptorProto.FromString(messages_pb2.DESCRIPTOR.serialized_pb)
    found = {"package": file.package}
    for message in file.message_type:
        found[message.name] = {str(field.number): _field(field) for field in message.field}
    return found | {enum.name: {str(value.number): value.name for value in enum.value} for enum in file.enum_type}


def _field(field):
    """As a .proto file declares it."""
    label = "repeated " * (field.label == Field.LABEL_REPEATED) + "optional " * field.proto3_optional
    oneof = "oneof " * (field.HasField("oneof_index") and not field.proto3_optional)
    return f"{oneof}{label}{field.type_name or Field.Type.Name(field.type).removeprefix('TYPE_').lower()} {field.name}"


def python(folder):
    """The public names where programs import them, their signatures, and what they return."""
    names = {
        name.partition(":")[2]: pkgutil.resolve_name(name)
        for name in (
            "tagstream.suggestions:Suggestion",
            "tagstream.suggestions:Suggestions",
            "tagstream.answers.questions:answer_to_json",
            "tagstream.answers.questions:question_from_json",
            "tagstream_services.answerer:Answerer",
        )
    }
    answerer, question = names["Answerer"](), names["question_from_json"](QUESTION, "music")
    [answer] = answerer([question])
    with Site(state=folder / "state") as site:
        learned, suggestions = site.learn(SAMPLE[:30]), site.suggest(TEXT, explain=True)
        returned = {
            "Site.learn": shape(learned),
            "Site.status": shape(site.status()),
            "Site.suggest": type(suggestions) is names["Suggestions"],
            "Site.suggest_many": [type(one) is names["Suggestions"] for one in site.suggest_many([TEXT, ""])],
            "Suggestions": shape({name: getattr(suggestions, name) for name in ("tags", "confidences")}),
            "Suggestions[0]": type(suggestions[0]) is names["Suggestion"],
            "Suggestions.to_json": shape(suggestions.to_json(), site.suggest("").to_json()),
            "Suggestion, unpacked": [shape(part) for part in suggestions[0]],
            "question_from_json": question.DESCRIPTOR.full_name,
            "Answerer": answer.DESCRIPTOR.full_name,
            "answer_to_json": shape(names["answer_to_json"](answer)),
        }
    failures = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type) and name[0] != "_"}
    return {
        "Site": _signature(Site) | _members(site),
        "Suggestions": _members(suggestions),  # its constructor takes private fields
        "Suggestion": _signature(names["Suggestion"]) | _members(suggestions[0]),
        "KafkaSettings": _signature(KafkaSettings) | _members(KafkaSettings("127.0.0.1:9092")),
        "Answerer": _signature(names["Answerer"]) | _members(answerer),
        "question_from_json": _signature(names["question_from_json"]),
        "answer_to_json": _signature(names["answer_to_json"]),
        "errors": {name: growing(base.__name__ for base in kind.__mro__[1:]) for name, kind in failures.items()},
        "returned": returned,
    }


def _signature(function):
    """Without annotations, which name internal types. A parameter that goes by keyword alone has no place."""
    parameters, found = inspect.signature(function).parameters.values(), {}
    for place, one in enumerate(parameters):
        found[one.name] = (
            ({} if one.kind is one.KEYWORD_ONLY else {"place": place})
            | ({} if one.kind is one.POSITIONAL_ONLY else {"by keyword": True})
            | ({} if one.default is one.empty else {"default": repr(one.default)})
        )
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    required = [one.name for one in parameters if one.default is one.empty and one.kind not in variadic]
    return {"parameters": found, "required": required}


def _members(instance):
    found = {}
    for name in dir(instance):
        if name in _PROTOCOLS or not name.startswith("_"):
            member = getattr(instance, name)
            called_by_name = inspect.ismethod(member) and (name == "__call__" or name not in _PROTOCOLS)
            found[name] = _signature(member) if called_by_name else True
    return {"members": found}


def outputs(folder):
    """The exit status of commands, and the shape of each JSON line that they print."""
    posts, found = [{"id": "1", "text": TEXT}, {"id": "2", "text": ""}], {}

    def note(command, *arguments, input=None):
        result = invoke(*command.split(), *arguments, input=input)
        shapes = {f"line {n}": shape(line) for n, line in enumerate(parsed(result.stdout), 1)}
        found[command] = {"exit status": result.exit_code, "lines": len(shapes)} | shapes

    with chdir(folder):
        note("status --json --state nowhere")
        note("replay - --json", input=lines([*SAMPLE[:100], {"id": "bad"}]))
        found["rejects.jsonl"] = shape(parsed(Path("rejects.jsonl").read_text()))
        note("suggest --json --explain", TEXT)
        note("suggest --json", "?!")
        note("suggest --input -", input=lines([*posts, {"id": "bad"}]))
        note("suggest --input - --explain", input=lines(posts))
        note("suggest --no-such-flag")
        run("tags", "block", "spam")
        run("tags", "alias", "loaf", "bread")
        note("tags rules --json")
        note("webhook show --json")
        run("rebuild", "start", "-", "--word-classes", "all", input=lines(SAMPLE[:100]))
        note("rebuild compare - --json", input=lines(SAMPLE[100:]))
        note("status --json")
        note("answer --input -", input=lines([QUESTION, QUESTION | {"passages": []}, {"id": "bad"}]))
    return found


def server(served):
    """The answers of an embedded server, the requests that it makes to a webhook, and its metrics after both."""
    site = f"site-{uuid.uuid4().hex[:8]}"
    answers = {}
    with Receiver() as receiver:
        for name, (line, body) in _REQUESTS.items():
            method, path = line.split(" ")
            url = path[1:] if path.startswith("//") else f"/v1/sites/{site}{path}"
            content = json.dumps(body) if isinstance(body, dict) else body
            answers[name] = answer_to(served.http.request(method, url, content=content))
            if len(answers) == 1:  # the site is new for the first request alone
                served.run("webhook", "set", receiver.url, "--secret", SECRET, "--site", site)
        subjects = ("suggestions.ready 1", "suggestions.ready 2", "suggestions.deleted 7", "answer.ready q")
        receiver.wait_for(*subjects)
        late = {"tagstream_model_posts", "tagstream_model_tags", "tagstream_deliveries_total"}
        metrics = client.metrics(served.ports, late)
        served.run("webhook", "remove", "--site", site)
    calls = {call.subject: call for call in receiver.calls}
    return {"answers": answers, "webhook": {name: _request(calls[name]) for name in subjects}, "metrics": metrics}


def answer_to(response):
    kind = response.headers["content-type"].partition(";")[0] if response.content else "no body"
    found = {"status": response.status_code, "content type": kind}
    if kind.endswith("json"):
        body = response.json()
        found |= {"body": shape(body)} | {name: body[name] for name in ("field", "abstention") if name in body}
    return found


def _request(call):
    Webhook(SECRET).verify(call.content, call.headers)
    return {
        "headers": growing(name for name in call.headers if name.startswith("webhook-")),
        "content type": call.headers["content-type"],
        "user agent": call.headers["user-agent"],
        "body": shape(call.body),
    }

"""The comparison allows additions, and names what was removed or changed."""

import json
from copy import deepcopy

import click
import pytest

from tests.release.compare import assert_kept, changes, contract, shape
from tests.release.record import RECORDED
from tests.release.surface import commands

OPENAPI = json.loads((RECORDED / "0.1.0-ad2eac7/openapi.json").read_text("utf-8"))
SUGGEST = "/v1/sites/{site}/suggest"


def option(flag="--tagger", choices=("lexicon", "spacy"), **settings):
    return click.Option([flag], **{"type": click.Choice(choices), "default": "lexicon", "envvar": "TAGGER"} | settings)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ([option(choices=("lexicon", "spacy", "other"), help="Other words."), click.Option(["--new"])], []),
        ([option("--parser")], ["run > --tagger: is gone"]),
        ([option(default="spacy")], ["run > --tagger > default: was 'lexicon', is now 'spacy'"]),
        ([option(choices=["lexicon"])], ["run > --tagger > choices > spacy: is gone"]),
        ([option(envvar="PARSER")], ["run > --tagger > variables > TAGGER: is gone"]),
        ([option(), click.Argument(["file"])], ["run > required: was [], is now ['file']"]),
    ],
)
def test_a_changed_command(parameters, expected):
    old, new = (commands(click.Command("run", params=params), "run") for params in ([option()], parameters))
    assert list(changes(old, new)) == expected


def sent(document):
    return document["paths"][SUGGEST]["post"]["requestBody"]["content"]["application/json"]["schema"]


def received(document):
    return document["components"]["schemas"]["Suggestion"]


def test_an_openapi_document_may_gain_routes_and_fields_and_change_its_wording():
    new = deepcopy(OPENAPI)
    new["paths"]["/new"] = new["paths"]["/healthz"]
    for schema in sent(new), received(new):
        schema["properties"]["new"] = {"type": "string"}
        schema["title"] = schema["description"] = "Other words"
    received(new)["required"].append("new")
    sent(new)["required"].remove("text")
    sent(new)["properties"]["text"] = {"anyOf": [sent(new)["properties"]["text"], {"type": "null"}]}
    assert list(changes(contract(OPENAPI), contract(new))) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new["paths"].pop("/healthz"), "paths > /healthz: is gone"),
        (lambda new: new["paths"][SUGGEST]["post"].update(operationId="ask"), "was 'suggest', is now 'ask'"),
        (lambda new: new["paths"][SUGGEST]["post"]["responses"].pop("429"), "responses > 429: is gone"),
        (lambda new: sent(new)["required"].append("limit"), r"required: was \['text'\]"),
        (lambda new: sent(new)["properties"]["text"].update(minLength=1), "text > rules: .* is now .*minLength=1"),
        (lambda new: received(new)["required"].remove("tag"), "suggest > post .* required > tag: is gone"),
        (lambda new: received(new)["properties"]["tag"].update(type="integer"), "tag > rules: .*type=integer"),
    ],
)
def test_a_changed_openapi_document(change, message):
    change(new := deepcopy(OPENAPI))
    with pytest.raises(AssertionError, match=message):
        assert_kept(contract(OPENAPI), contract(new))


def test_a_renamed_schema():
    new = json.loads(json.dumps(OPENAPI).replace("SiteSize", "Size"))
    assert "schemas > SiteSize: is gone" in changes(contract(OPENAPI), contract(new))


def test_a_changed_json_shape():
    old = shape({"id": "1", "rows": [{"share": None}, {"share": 0.5}]})
    assert list(changes(old, shape({"id": "2", "rows": [{"share": 1.0, "new": 1}], "new": 1}))) == []
    assert list(changes(old, shape({"id": 1, "rows": [{"part": 0.5}]}))) == [
        "id: was 'string', is now 'integer'",
        "rows > [] > share: is gone",
    ]

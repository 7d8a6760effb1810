import json
import re
from html import unescape

from jsonschema import validate

from tagstream_services.gateway.api_docs import api_docs_page


def test_every_route_is_described_with_an_example_that_fits_its_schema(served):
    document, page = served.http.get("/openapi.json").json(), served.http.get("/docs").text
    articles = dict(re.findall(r'<article id="(\w+)"(.+?)</article>', page, re.DOTALL))
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    assert sorted(articles) == sorted(operation["operationId"] for operation in operations)
    for operation in operations:
        if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
            example = re.search("--json '(.+)'", unescape(articles[operation["operationId"]]))[1]
            validate(json.loads(example), body["schema"] | {"components": document["components"]})
    assert "<code>suggestions[].confidence</code>" in articles["suggest"]


def test_descriptions_stay_text_apart_from_their_code(served):
    document = served.http.get("/openapi.json").json()
    document["paths"]["/healthz"]["get"]["description"] = "<b> and `<i>`"
    assert "&lt;b&gt; and <code>&lt;i&gt;</code>" in api_docs_page(document)

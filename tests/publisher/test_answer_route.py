"""`POST /v1/sites/{site}/answer`, on the embedded runtime."""

import pytest
from fastapi.testclient import TestClient

from tagstream.answers import parsing
from tagstream_services.answerer.step import shared_answerer
from tagstream_services.gateway.app import create_app
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.gateway.state import Gateway
from tagstream_services.pipeline import PIPELINE
from tagstream_services.publisher.sender import WebhookSender
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import Context
from tagstream_services.sites.webhooks import set_webhook
from tests.kafka.pipeline import eventually
from tests.publisher.receiver import SECRET

QUESTION = {"id": "7", "question": "When was Mozart born?", "passages": ["Mozart was born in 1756."]}


def ask(store, question, **settings):
    app = create_app(Gateway(EmbeddedRuntime(PIPELINE, Context(store)), GatewaySettings(**settings)))
    return TestClient(app, base_url="http://localhost").post("/v1/sites/music/answer", json=question)


def test_the_answer_is_returned_and_pushed(sqlite, receiver):
    set_webhook(sqlite, "music", receiver.url, SECRET)
    answer = ask(sqlite, QUESTION).json()
    assert (answer["answer"], answer["start"], answer["end"]) == ("1756", 19, 23)
    with WebhookSender(sqlite):
        (call,) = eventually(lambda: receiver.taken)
    assert (call.type, call.data) == ("answer.ready", answer | {"site": "music"})


@pytest.mark.parametrize(
    "fault", [{"id": None}, {"question": " "}, {"question": "a" * 1001}, {"passages": ["a" * 200_001]}]
)
def test_a_refusal_names_the_field(sqlite, fault):
    response = ask(sqlite, QUESTION | fault)
    assert (response.status_code, [response.json()["field"]]) == (422, list(fault))


def test_it_needs_a_key(sqlite):
    assert ask(sqlite, QUESTION, require_keys=True).status_code == 401


def test_a_missing_model_is_named(sqlite, monkeypatch, tmp_path):
    response = ask(sqlite, QUESTION, answer_model=tmp_path / "absent.json")
    assert (response.status_code, "--answer-model" in response.json()["detail"]) == (503, True)
    monkeypatch.setattr(parsing, "MODEL", "en_absent_model")
    shared_answerer.cache_clear()
    response = ask(sqlite, QUESTION)
    assert (response.status_code, "en_absent_model is missing" in response.json()["detail"]) == (503, True)

import pytest

from tagstream.answers.features import extract_features
from tagstream.answers.parsing import Parser
from tagstream.answers.questions import question_from_json


@pytest.fixture(scope="session")
def parser():
    return Parser()


@pytest.fixture(scope="session")
def question():
    return lambda text, *passages: question_from_json({"id": "1", "question": text, "passages": [*passages]}, "site")


@pytest.fixture(scope="session")
def features_of(parser, question):
    return lambda *texts: extract_features(question(*texts), parser)

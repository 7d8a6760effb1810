import pytest

from tagstream.answers.parsing import Parser
from tagstream.answers.questions import question_from_json
from tagstream.answers.reading import read


@pytest.fixture(scope="session")
def parser():
    return Parser()


@pytest.fixture(scope="session")
def question():
    return lambda text, *passages: question_from_json({"id": "1", "question": text, "passages": [*passages]}, "site")


@pytest.fixture(scope="session")
def reading(parser, question):
    return lambda *texts: read(question(*texts), parser)

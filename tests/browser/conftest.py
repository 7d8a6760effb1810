import pytest

from tests.browser.forum import running_forum


@pytest.fixture(scope="session")
def forum(locked, tmp_path_factory):
    with running_forum(locked, tmp_path_factory.mktemp("forum")) as running:
        yield running

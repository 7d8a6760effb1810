import pytest

from tests.kafka.pipeline import TOY, Pipeline, fresh_settings


@pytest.fixture(scope="session")
def toy_pipeline(kafka, tmp_path_factory):
    with Pipeline(tmp_path_factory.mktemp("toys"), fresh_settings(kafka), TOY) as running:
        running.start()
        yield running


@pytest.fixture
def toys(toy_pipeline):
    """The runtime with the steps of `toy_services`. What an earlier test stopped is running again."""
    for server in (toy_pipeline.redis, *toy_pipeline.instances[:4]):
        if not server.running:
            server.start()
    return toy_pipeline

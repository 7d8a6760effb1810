import pytest

from tests.kafka.pipeline import TOY, Pipeline, fresh_settings


@pytest.fixture(scope="module")
def toy_processes(kafka, tmp_path_factory):
    with Pipeline(tmp_path_factory.mktemp("toys"), fresh_settings(kafka), TOY) as running:
        running.start()
        yield running


@pytest.fixture
def toys(toy_processes):
    """The runtime with the steps of `toy_pipeline`. What an earlier test stopped is running again."""
    for server in (toy_processes.redis, *toy_processes.instances[:4]):
        if not server.running:
            server.start()
    return toy_processes

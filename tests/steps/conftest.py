import pytest

from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.deployment import Deployment


@pytest.fixture
def runtime(tmp_path):
    with Deployment(tmp_path).open(PIPELINE) as runtime:
        yield runtime

import pytest

from tagstream_services.operations import rebuild


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_grace(monkeypatch):
    """For tests in which nothing is in flight when a model is dropped."""
    monkeypatch.setattr(rebuild, "_GRACE_SECONDS", 0)

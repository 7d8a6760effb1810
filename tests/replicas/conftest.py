import pytest

from tagstream_services.sites import model_copy, replica
from tests.stores.conftest import closed_later, open_store, store  # noqa: F401


@pytest.fixture(autouse=True)
def own_snapshots(monkeypatch, tmp_path):
    monkeypatch.setenv("TAGSTREAM_SNAPSHOTS", str(tmp_path / "snapshots"))


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """A site of a few dozen posts is treated as a large one, and nothing waits for its time."""
    for module in "sites.model_copy", "sites.replica", "operations.erasure":
        monkeypatch.setattr(f"tagstream_services.{module}.SNAPSHOT_FROM", 20)
    monkeypatch.setattr(model_copy, "_FEWEST_CHANGES", 30)
    monkeypatch.setattr(replica, "REFIT_SECONDS", 0)
    monkeypatch.setattr("tagstream.stores.ledger_follower.PAGE", 16)

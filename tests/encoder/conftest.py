import huggingface_hub
import pytest

from tagstream.text import encoder
from tagstream.text.posts import shared_analyzer
from tests.encoder.models import ONNX, downloaded


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def forget_models(monkeypatch):
    """Call it to be like a new process, which has loaded no model."""

    def forget():
        monkeypatch.setattr(encoder, "_loaded", {})
        shared_analyzer.cache_clear()

    return forget


@pytest.fixture
def hub_calls(monkeypatch):
    """The ONNX model is cached, and the hub cannot be reached. This lists the attempts."""
    downloaded(ONNX)
    calls = []

    def unreachable(name, *_, **__):
        calls.append(name)
        raise ConnectionError("no network")

    monkeypatch.setattr(huggingface_hub, "model_info", unreachable)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    return calls

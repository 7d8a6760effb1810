import re
import shutil
import sys
from pathlib import Path

import huggingface_hub
import pytest

from tagstream.errors import InvalidSetting
from tagstream.text.encoder import load_encoder, pin_encoder
from tests.encoder.models import ONNX, SAFETENSORS, config_of, downloaded, model_folder, write_json


def test_a_pinned_model_loads_from_the_cache_without_asking_the_hub(hub_calls, forget_models):
    forget_models()
    assert re.fullmatch("[0-9a-f]{40}:[0-9a-f]{16}", version := downloaded(ONNX).version)
    assert load_encoder(ONNX, version)(["bread"]).any()
    assert hub_calls == []


def test_a_cached_model_can_be_pinned_without_the_network(hub_calls):
    assert pin_encoder(ONNX) == (ONNX, downloaded(ONNX).version)


@pytest.mark.parametrize(("name", "version"), [("nobody/nothing", ""), (ONNX, f"{'0' * 40}:{'0' * 16}")])
def test_no_other_model_takes_the_place_of_a_missing_one(hub_calls, name, version):
    with pytest.raises(InvalidSetting, match=r"cannot be downloaded \(no network\): check the name"):
        load_encoder(name, version)


def test_cached_files_that_differ_from_the_pinned_ones_are_refused():
    with pytest.raises(InvalidSetting, match="are not those that were chosen: delete"):
        load_encoder(ONNX, f"{downloaded(ONNX).folder.name}:{'0' * 16}")


def test_only_descriptions_and_one_file_of_weights_are_downloaded(monkeypatch):
    model, asked = downloaded(ONNX), set()
    offered = ["config.json", "tokenizer.json", "modeling.py", "pytorch_model.bin", "onnx/model.onnx"]
    info = huggingface_hub.ModelInfo(
        id=ONNX, siblings=[{"rfilename": file} for file in [*offered, "onnx/model_quantized.onnx"]]
    )
    monkeypatch.setattr(huggingface_hub, "model_info", lambda *_, **__: info)
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda _, file, **__: asked.add(file) or model.folder / file
    )
    pin_encoder(ONNX)
    assert asked == {"config.json", "tokenizer.json", "onnx/model_quantized.onnx"}


def test_a_folder_is_pinned_by_its_absolute_path_and_the_files_that_are_read(tmp_path):
    name, version = pin_encoder(model_folder("model"))
    assert name == str(tmp_path.resolve() / "model")
    Path("model/README.md").write_text("Notes")
    assert pin_encoder("model") == (name, version)

    write_json(Path("model/1_Pooling/config.json"), {"pooling_mode_cls_token": True})
    with pytest.raises(InvalidSetting, match=r"have changed since it was chosen: .*rebuild start --encoder"):
        load_encoder(name, version)
    shutil.rmtree("model")
    with pytest.raises(InvalidSetting, match="is not a folder: put the model back"):
        load_encoder(name, version)


def test_a_folder_does_not_hide_a_pinned_hub_model_of_its_name(forget_models):
    version = downloaded(ONNX).version
    Path(ONNX).mkdir(parents=True)
    forget_models()
    assert load_encoder(ONNX, version)(["bread"]).any()


@pytest.mark.parametrize(
    ("name", "message"), [("./absent", "is not a folder"), (".", "lacks config.json"), ("a/b/c", "neither a folder")]
)
def test_a_name_that_means_no_model(name, message):
    with pytest.raises(InvalidSetting, match=message):
        load_encoder(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"model_type": "mpnet"}, "architecture mpnet.*onnx/model.onnx"), ({"hidden_act": "relu"}, "hidden_act is relu")],
)
def test_an_unsupported_architecture_is_named(change, message):
    with pytest.raises(InvalidSetting, match=message):
        load_encoder(model_folder("model", SAFETENSORS, config=config_of(SAFETENSORS) | change))


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"modules": [{"type": "sentence_transformers.models.Dense"}]}, "Dense module is not supported"),
        ({"modules": [{"type": "sentence_transformers.models.Pooling"}]}, "lacks 1_Pooling/config.json"),
        ({"pooling": {"pooling_mode_median": True}}, "names no known pooling"),
    ],
)
def test_a_model_that_would_be_pooled_wrongly_is_refused(written, message):
    with pytest.raises(InvalidSetting, match=message):
        load_encoder(model_folder("model", **written))


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "onnx/model_quantized.onnx"])
def test_a_damaged_file_is_one_line(file):
    (path := Path(model_folder("model"), file)).unlink()
    path.write_text("junk")
    with pytest.raises(InvalidSetting, match=r"\Aencoder \S+model cannot be (read|run).*\Z"):
        load_encoder("model")


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InvalidSetting, match=r"not installed \(onnxruntime\).*\[encoder\]"):
        load_encoder(ONNX)

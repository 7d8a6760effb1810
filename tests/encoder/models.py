"""The real models that the tests run, and folders made of their files."""

import json
from functools import cache
from pathlib import Path

from tagstream.text.encoder.files import find_model

ONNX = "Xenova/all-MiniLM-L6-v2"
SAFETENSORS = "sentence-transformers/all-MiniLM-L6-v2"


@cache
def downloaded(name):
    return find_model(name, "")


def model_folder(folder, name=ONNX, **written):
    """Links to the model's files. Each keyword is a JSON file to write instead: `config`, `modules` or `pooling`."""
    model, folder = downloaded(name), Path(folder)
    for file in "config.json", "tokenizer.json", model.weights.relative_to(model.folder):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).symlink_to(model.folder / file)
    for file, content in written.items():
        write_json(folder / ("1_Pooling/config.json" if file == "pooling" else f"{file}.json"), content)
    return str(folder)


def write_json(path, content):
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)  # or a link would lead into the cache
    path.write_text(json.dumps(content))


def config_of(name):
    return json.loads((downloaded(name).folder / "config.json").read_text())

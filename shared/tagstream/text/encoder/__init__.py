"""Sentence encoders, which turn a text into a vector of its meaning.

They need the optional install `tagstream[encoder]`, whose packages are imported only when an encoder is asked for.
"""

import os
import threading
from collections.abc import Callable, Sequence
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from tagstream.errors import InvalidSetting
from tagstream.text.encoder.files import ModelFiles, find_model

Encoder = Callable[[Sequence[str]], NDArray[np.int8]]

_PACKAGES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")
_loaded: dict[tuple[str, str], Encoder] = {}
_loading = threading.Lock()


def load_encoder(name: str, version: str = "") -> Encoder:
    """Loads the model of this hub name or folder, once in a process. It may have to be downloaded.

    The encoder is thread-safe. It gives a row for each text: the unit vector times 20 √dimensions, rounded and clipped
    to ±127. A row does not depend on the other texts, but may differ a little between kinds of processor.

    Raises `InvalidSetting` if the model cannot be found or run, or is not the `version` that `pin_encoder` gave.
    """
    with _loading:
        if (name, version) in _loaded:
            return _loaded[name, version]
        files = _find(name, version)
        if (files.name, files.version) not in _loaded:
            # Otherwise onnxruntime reports its use to its maker. It reads this when it is imported.
            os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
            from tagstream.text.encoder.inference import SentenceEncoder

            _loaded[files.name, files.version] = SentenceEncoder(files)
        return _loaded[files.name, files.version]


def pin_encoder(name: str) -> tuple[str, str]:
    """The name and version by which any process loads the model that `name` means now, or none.

    A folder's name becomes absolute. Raises `InvalidSetting` if the model cannot be found.
    """
    files = _find(name, "")
    return files.name, files.version


def _find(name: str, version: str) -> ModelFiles:
    if missing := [package for package in _PACKAGES if not find_spec(package)]:
        raise InvalidSetting(
            f"encoder {name} needs packages that are not installed ({', '.join(missing)}):"
            " install Tagstream with its extra, as in `pip install '.[encoder]'`"
        )
    return find_model(name, version)

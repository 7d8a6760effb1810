"""Finding an encoder's files, in a folder or through the Hugging Face Hub, and telling one version from another.

A folder's version is `sha256:DIGEST`, and a hub model's is `COMMIT:DIGEST`. The digest covers the files that are read.
It also shows, without the network, whether the hub's cache holds all of them.
"""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from tagstream.errors import InvalidSetting

CONFIG, TOKENIZER, SAFETENSORS = "config.json", "tokenizer.json", "model.safetensors"
MODULES, POOLING, SENTENCE_CONFIG = "modules.json", "1_Pooling/config.json", "sentence_bert_config.json"
# Only these are ever downloaded or opened, and none holds code. Stored versions depend on both lists and their order.
_DESCRIPTIONS = (CONFIG, TOKENIZER, MODULES, POOLING, SENTENCE_CONFIG)
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", SAFETENSORS, "onnx/model.onnx", "model.onnx")
_HUB_TIMEOUT = 10  # seconds


class ModelFiles(NamedTuple):
    name: str
    version: str
    folder: Path
    weights: Path


def full_name(name: str) -> str:
    """A folder's absolute path, or else the hub name as it is. A folder is preferred to a hub model of its name."""
    # Unlike `Path`'s methods, these raise nothing for an unknown user or a name that is too long.
    is_folder = name.startswith(("/", ".", "~")) or os.path.isdir(name)  # noqa: PTH112
    return os.path.realpath(os.path.expanduser(name)) if is_folder else name  # noqa: PTH111


def find_model(name: str, version: str) -> ModelFiles:
    """With a version, the name must be a full one. Raises `InvalidSetting`."""
    try:
        name = name if version else full_name(name)
        return _in_folder(name, version) if Path(name).is_absolute() else _on_hub(name, version)
    except (OSError, ValueError) as error:
        raise InvalidSetting(f"encoder {name} cannot be read: {first_line(error)}") from error


def read_json(folder: Path, file: str) -> Any:
    """Empty if there is no such file."""
    try:
        return orjson.loads(path.read_bytes()) if (path := folder / file).is_file() else {}
    except orjson.JSONDecodeError as error:
        raise ValueError(f"{file} is not JSON ({error})") from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def _in_folder(name: str, version: str) -> ModelFiles:
    if not (folder := Path(name)).is_dir():
        cure = "put the model back there" if version else "name a model's folder, or a model on the hub as OWNER/NAME"
        raise InvalidSetting(f"encoder {name} is not a folder: {cure}")
    files = _describe(name, "sha256", folder)
    if version and files.version != version:
        raise InvalidSetting(
            f"the files of encoder {name} have changed since it was chosen:"
            f" put the earlier ones back, or learn the posts again with `tagstream rebuild start --encoder {name}`"
        )
    return files


def _on_hub(name: str, version: str) -> ModelFiles:
    from httpx import HTTPError
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError, RevisionNotFoundError

    commit = version.partition(":")[0] or None
    if version and (cached := _cached(name, commit)) and cached.version == version:
        return cached
    try:
        files = _download(name, commit)
    except (HFValidationError, RepositoryNotFoundError, RevisionNotFoundError) as error:
        raise InvalidSetting(
            f"encoder {name}{f' at commit {commit}' if commit else ''} is neither a folder nor a model that the"
            " Hugging Face Hub offers: check the name, and set HF_TOKEN if the model is private or gated"
        ) from error
    except (HTTPError, OSError) as error:
        if not version and (cached := _cached(name, None)):
            return cached
        raise InvalidSetting(
            f"encoder {name} is not a folder, is not in the Hugging Face cache, and cannot be downloaded"
            f" ({first_line(error)}): check the name and the network, or set HF_HOME to a cache that has it"
        ) from error
    if version and files.version != version:
        raise InvalidSetting(
            f"the cached files of encoder {name} are not those that were chosen:"
            f" delete {files.folder.parents[1]} to download them again,"
            f" or learn the posts again with `tagstream rebuild start --encoder {name}`"
        )
    return files


def _cached(name: str, commit: str | None) -> ModelFiles | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(InvalidSetting, ValueError):
        if isinstance(config := try_to_load_from_cache(name, CONFIG, revision=commit), str):
            return _describe(name, (folder := Path(config).parent).name, folder)
    return None


def _download(name: str, commit: str | None) -> ModelFiles:
    from huggingface_hub import hf_hub_download, model_info

    offered = {file.rfilename for file in model_info(name, revision=commit, timeout=_HUB_TIMEOUT).siblings or ()}
    _check_complete(name, offered)
    # Asking for the main branch by name records its commit in the cache, for a later call without the network.
    folder = Path(hf_hub_download(name, CONFIG, revision=commit)).parent
    for file in _files_to_read(name, folder, offered):
        hf_hub_download(name, file, revision=folder.name)
    return _describe(name, folder.name, folder)


def _describe(name: str, origin: str, folder: Path) -> ModelFiles:
    present = {file for file in _DESCRIPTIONS + _WEIGHTS if (folder / file).is_file()}
    _check_complete(name, present)
    digest = hashlib.sha256()
    for file in (files := _files_to_read(name, folder, present)):
        with (folder / file).open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return ModelFiles(name, f"{origin}:{digest.hexdigest()[:16]}", folder, folder / files[-1])


def _check_complete(name: str, files: Collection[str]) -> None:
    missing = [file for file in (CONFIG, TOKENIZER) if file not in files]
    if not any(file in files for file in _WEIGHTS):
        missing.append(f"weights ({SAFETENSORS} or onnx/model.onnx)")
    if missing:
        raise InvalidSetting(f"encoder {name} lacks {' and '.join(missing)}: name a sentence encoder that has them")


def _files_to_read(name: str, folder: Path, offered: Collection[str]) -> list[str]:
    """The weights come last: the fastest kind that can be run."""
    config = read_json(folder, CONFIG)
    kind = config.get("model_type") if isinstance(config, dict) else None
    weights = [file for file in _WEIGHTS if file in offered and (file != SAFETENSORS or kind == "bert")]
    if not weights:
        raise InvalidSetting(
            f"encoder {name} has the architecture {kind}, and only bert can be run from {SAFETENSORS}:"
            " name a copy that has onnx/model.onnx, or another model"
        )
    return [*(file for file in _DESCRIPTIONS if file in offered), weights[0]]

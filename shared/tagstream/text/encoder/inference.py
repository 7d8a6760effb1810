"""Running an encoder: tokens, the network, pooling and quantisation."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from tagstream.errors import InvalidSetting
from tagstream.text.encoder import files
from tagstream.text.encoder.files import ModelFiles, first_line, read_json

Floats = NDArray[np.float32]
Network = Callable[[NDArray[np.int64]], Floats]  # from one text's tokens to a vector for each

MAX_TOKENS = 128
_MAX_CHARACTERS = 32 * MAX_TOKENS  # bounds the tokenizer's work
_SCALE = 20  # the root mean square of a vector's components
_MODULES = {"Transformer", "Pooling", "Normalize"}
_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls_token": lambda states: states[0],
    "max_tokens": lambda states: states.max(axis=0),
    "mean_tokens": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean_tokens": lambda states: np.average(states, axis=0, weights=np.arange(1, len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}


class SentenceEncoder:
    """Thread-safe. Each text runs alone, since a quantised network's rounding depends on its whole batch."""

    def __init__(self, model: ModelFiles) -> None:
        try:
            options = read_json(model.folder, files.SENTENCE_CONFIG)
            self._lowers = bool(options.get("do_lower_case"))
            tokenizer = Tokenizer.from_file(model.folder / files.TOKENIZER)
            tokenizer.padding = None
            tokenizer.truncation = Truncation(max_length=min(options.get("max_seq_length") or MAX_TOKENS, MAX_TOKENS))
            self._tokenizer, self._poolings = tokenizer.compile(), _poolings(model.folder)
            self._network = (_bert_network if model.weights.name == files.SAFETENSORS else _onnx_network)(model)
            self._dimensions = len(self._vector("a " * MAX_TOKENS))
        except Exception as error:  # the errors of onnxruntime and safetensors have no narrower base
            raise InvalidSetting(
                f"encoder {model.name} cannot be run ({first_line(error)}): replace its files, or name another model"
            ) from error

    def __call__(self, texts: Sequence[str]) -> NDArray[np.int8]:
        if len(texts) < 2 or (count := _thread_count()) == 1:
            vectors = list(map(self._vector, texts))
        else:
            with ThreadPoolExecutor(count, "encoder") as threads:
                vectors = list(threads.map(self._vector, texts))
        return np.array(vectors, np.int8).reshape(len(texts), self._dimensions)

    def _vector(self, text: str) -> NDArray[np.int8]:
        text = (
            text[:_MAX_CHARACTERS].strip().encode(errors="replace").decode()
        )  # the tokenizer refuses a lone surrogate
        tokens = self._tokenizer.encode(text.lower() if self._lowers else text).ids
        states = self._network(np.array([tokens or [0]], np.int64))
        vector = np.concatenate([pool(states) for pool in self._poolings])
        scale = _SCALE / max(float(np.sqrt(np.square(vector).mean())), 1e-12)
        quantised: NDArray[np.int8] = np.clip(np.rint(vector * scale), -127, 127).astype(np.int8)
        return quantised


def _thread_count() -> int:
    """`OMP_NUM_THREADS`, or else the processors that this process may use."""
    if (given := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _poolings(folder: Path) -> list[Callable[[Floats], Floats]]:
    """Those that the model asks for, whose results are joined. A model that does not say gets the mean."""
    for module in read_json(folder, files.MODULES):
        if (kind := module["type"].rpartition(".")[2]) not in _MODULES:
            raise ValueError(f"its {kind} module is not supported")
        if kind == "Pooling" and not (folder / files.POOLING).is_file():
            raise ValueError(f"it lacks {files.POOLING}")
    if not (config := read_json(folder, files.POOLING)):
        return [_POOLINGS["mean_tokens"]]
    if poolings := [pool for mode, pool in _POOLINGS.items() if config.get(f"pooling_mode_{mode}")]:
        return poolings
    raise ValueError(f"{files.POOLING} names no known pooling")


def _onnx_network(model: ModelFiles) -> Network:
    # Given as bytes, so that the graph cannot read weights from other files, which the version does not cover.
    session = _session(model.weights.read_bytes())
    names = {given.name for given in session.get_inputs()}
    outputs = [output.name for output in session.get_outputs() if len(output.shape) == 3][:1]
    if not outputs:
        raise ValueError("its graph gives no vector for each token")

    def run(tokens: NDArray[np.int64]) -> Floats:
        inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        return np.asarray(
            session.run(outputs, {name: inputs[name] for name in names & inputs.keys()})[0][0], np.float32
        )

    return run


def _bert_network(model: ModelFiles) -> Network:
    from tagstream.text.encoder.bert import bert_graph

    graph, words = bert_graph(model.weights, read_json(model.folder, files.CONFIG))
    session = _session(graph)
    return lambda tokens: session.run(None, {"words": words[tokens].astype(np.float32)})[0][0]


def _session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # an error is raised, and need not be printed too
    slower = ["SkipLayerNormFusion"]  # what it makes takes several times as long as the two operators that it joins
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=slower)

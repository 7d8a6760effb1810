"""Builds the ONNX graph of a BERT model from its weights, for models that are published without one.

The graph reads one text, with no padding. Its matrices are quantised to 8 bits, and it uses onnxruntime's fused
operators, both for speed.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

_FUSED = "com.microsoft"
_WORDS = "embeddings.word_embeddings.weight"
_LARGEST_WEIGHT = 63  # with all 8 bits, the sums overflow on x86 processors that lack VNNI
_ROWS_AT_ONCE = 8192
_REQUIRED = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}


def bert_graph(weights: Path, config: Mapping[str, Any]) -> tuple[bytes, NDArray[np.float16]]:
    """The serialised graph, and the table of word vectors. The graph's input `words` is a text's rows of that table.

    Raises `ValueError` for a variant of BERT that the graph would compute wrongly.
    """
    for option, required in _REQUIRED.items():
        if config.get(option, required) != required:
            raise ValueError(f"its {option} is {config[option]}, and only {required} is supported")
    with safe_open(weights, framework="numpy") as tensors:
        graph = _Graph(tensors, config)
        states = graph.embeddings()
        for layer in range(config["num_hidden_layers"]):
            states = graph.layer(states, f"encoder.layer.{layer}")
        # Outside the graph the table is held once, and not three times while the graph loads.
        return graph.serialized(states), graph.word_vectors()


class _Graph:
    """Each method that adds nodes returns the name of their output."""

    def __init__(self, tensors: Any, config: Mapping[str, Any]) -> None:
        self._tensors, self._config = tensors, config
        self._prefix = "" if _WORDS in set(tensors.keys()) else "bert."
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def tensor(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._tensors.get_tensor(self._prefix + name), np.float32)

    def word_vectors(self) -> NDArray[np.float16]:
        """Read in parts, since a multilingual table takes hundreds of megabytes."""
        stored = self._tensors.get_slice(self._prefix + _WORDS)
        table = np.empty(stored.get_shape(), np.float16)
        for start in range(0, len(table), _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, len(table)))
            table[rows] = stored[rows]
        return table

    def embeddings(self) -> str:
        positions = self.tensor("embeddings.position_embeddings.weight")
        positions = positions + self.tensor("embeddings.token_type_embeddings.weight")[0]
        length = self._node("Shape", "words", start=1, end=2)
        used = self._node("Slice", positions[None], np.array([0]), length, np.array([1]))
        return self._normalized_sum("words", used, "embeddings")

    def layer(self, states: str, name: str) -> str:
        attended = self._dense(self._attention(states, f"{name}.attention.self"), f"{name}.attention.output.dense")
        states = self._normalized_sum(attended, states, f"{name}.attention.output")
        inner = self._node("Gelu", self._dense(states, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._normalized_sum(self._dense(inner, f"{name}.output.dense"), states, f"{name}.output")

    def serialized(self, output: str) -> bytes:
        shape: list[int | str] = [1, "tokens", self._config["hidden_size"]]
        words, states = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("words", output))
        graph = helper.make_graph(self._nodes, "bert", [words], [states], self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return bytes(helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())

    def _attention(self, states: str, name: str) -> str:
        size, heads = self._config["hidden_size"], self._config["num_attention_heads"]

        def by_head(part: str, axes: list[int]) -> str:
            split = self._node("Reshape", self._dense(states, f"{name}.{part}"), np.array([-1, heads, size // heads]))
            return self._node("Transpose", split, perm=axes)

        queries, keys, values = by_head("query", [1, 0, 2]), by_head("key", [1, 2, 0]), by_head("value", [1, 0, 2])
        scores = self._node("FusedMatMul", queries, keys, domain=_FUSED, alpha=(size // heads) ** -0.5)
        mixed = self._node("MatMul", self._node("Softmax", scores), values)
        return self._node("Reshape", self._node("Transpose", mixed, perm=[1, 0, 2]), np.array([1, -1, size]))

    def _dense(self, states: str, name: str) -> str:
        matrix = self.tensor(f"{name}.weight").T
        scales = np.maximum(np.abs(matrix).max(axis=0), np.float32(1e-12)) / np.float32(_LARGEST_WEIGHT)
        quantised, bias = np.rint(matrix / scales).astype(np.int8), self.tensor(f"{name}.bias")
        return self._node("DynamicQuantizeMatMul", states, quantised, scales, "", bias, domain=_FUSED)

    def _normalized_sum(self, first: str, second: str, name: str) -> str:
        scale, bias = self.tensor(f"{name}.LayerNorm.weight"), self.tensor(f"{name}.LayerNorm.bias")
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        return self._node("LayerNormalization", self._node("Add", first, second), scale, bias, epsilon=epsilon)

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self._nodes.append(helper.make_node(operator, names, [output := f"node{len(self._nodes)}"], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, name := f"constant{len(self._constants)}"))
        return name

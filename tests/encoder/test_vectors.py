from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tagstream.text.encoder import load_encoder
from tests.encoder.models import ONNX, SAFETENSORS, downloaded, model_folder

TEXTS = [
    "Why is my sourdough so dense?",
    "My loaf of bread did not rise",
    "Tuning the PID loop of a quadcopter\nIt oscillates in roll as soon as I raise the throttle.",
    "naïve 東京 🙂",
    "Sharpening a very dull knife with a whetstone. " * 30,
]


def loaded(name):
    return load_encoder(name, downloaded(name).version)


def cosines(first, second):
    first, second = (rows / np.linalg.norm(rows.astype(float), axis=1, keepdims=True) for rows in (first, second))
    return first @ second.T


@pytest.fixture(params=[ONNX, SAFETENSORS])
def encoder(request):
    return loaded(request.param)


def test_rows_are_scaled_unit_vectors_that_lie_close_for_close_meanings(encoder):
    vectors = encoder(TEXTS)
    assert (vectors.dtype, vectors.shape, encoder([]).shape) == (np.int8, (5, 384), (0, 384))
    assert np.linalg.norm(vectors.astype(float), axis=1) == pytest.approx(20 * 384**0.5, rel=0.01)
    assert cosines(vectors, vectors)[0, 1] > cosines(vectors, vectors)[0, 2] + 0.1


def test_a_vector_depends_on_neither_its_batch_nor_the_threads(encoder, monkeypatch):
    alone = np.concatenate([encoder([text]) for text in TEXTS])
    assert np.array_equal(encoder(TEXTS[::-1]), alone[::-1])
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    with ThreadPoolExecutor(3) as callers:
        assert all(np.array_equal(vectors, alone) for vectors in callers.map(encoder, [TEXTS] * 3))


def test_the_graph_built_from_weights_agrees_with_the_published_graph():
    assert cosines(loaded(ONNX)(TEXTS), loaded(SAFETENSORS)(TEXTS)).diagonal().min() > 0.97


def test_only_the_first_128_tokens_are_read():
    short, other_end, full, longer = loaded(ONNX)(
        ["bread " * 125 + "oven", "bread " * 125 + "robot", "bread " * 126, "bread " * 126 + "robot " * 200_000]
    )
    assert not np.array_equal(short, other_end)
    assert np.array_equal(full, longer)


def test_any_text_has_a_vector(encoder):
    assert encoder(["", " \n", "\0", "\ud83d", "[SEP]", "x" * 100_000]).any(axis=1).all()


@pytest.mark.parametrize(("mode", "is_mean"), [("mean_tokens", True), ("cls_token", False), ("max_tokens", False)])
def test_the_model_chooses_its_pooling(mode, is_mean):
    folder = model_folder("model", pooling={"pooling_mode_mean_tokens": False, f"pooling_mode_{mode}": True})
    assert np.array_equal(load_encoder(folder)(TEXTS[:2]), loaded(ONNX)(TEXTS[:2])) == is_mean


def test_the_model_may_ask_for_fewer_tokens():
    first, second = load_encoder(model_folder("model", sentence_bert_config={"max_seq_length": 4}))(["a b c", "a b d"])
    assert np.array_equal(first, second)

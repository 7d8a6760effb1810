import numpy as np
import pytest

from tagstream.decision import chosen, classifier
from tagstream.decision.classifier import CandidateFeatures, MetaClassifier, TrainingBatch, shipped_weights
from tagstream.decision.network import Network, forward, gradient, sigmoid
from tagstream.errors import DamagedState
from tagstream.model.evidence.base import WIDTH
from tagstream.model.features import FEATURE_LIST, FEATURES


def test_the_logits_are_those_of_plain_arithmetic():
    random, network = np.random.default_rng(0), Network(5, 7, 3)
    layers, features = network.layers(random.normal(0, 0.5, network.size)), random.integers(0, 60, (4, 6, 5), np.uint8)
    inputs = (features - layers.centre) / 32
    first = inputs @ layers.own + inputs.max(axis=1, keepdims=True) @ layers.pooled + layers.first_bias
    second = first.clip(0) @ layers.second + layers.second_bias
    assert np.allclose(forward(layers, features).logits, second.clip(0) @ layers.last + layers.last_bias, atol=1e-5)


@pytest.mark.parametrize("posts", [0, 1, 9])
def test_confidences_are_those_of_the_network_that_is_trained(posts):
    random = np.random.default_rng(posts)
    meta = MetaClassifier(random.normal(0, 0.1, classifier.NETWORK.size).astype(np.float32))
    meta._biases[:] = random.normal(0, 1, len(meta._biases))
    present = np.arange(WIDTH) < np.array([WIDTH, 0, 1, 7, *[WIDTH] * 5])[:posts, None]
    features = random.integers(0, 40, (posts, WIDTH, len(FEATURES)), np.uint8)
    features[:, :, ::3] = features[:, :1, ::3]  # those that all of a post's candidates share
    features[-1:, 0, :2] = 255
    features *= present[..., None]
    hashes = random.integers(2**32, size=present.shape, dtype=np.uint32)
    logits = forward(classifier.NETWORK.layers(meta.weights), features).logits
    logits += meta._biases[hashes % len(meta._biases)]
    found = meta.confidences(CandidateFeatures(features, hashes, present))
    assert found.shape == present.shape
    assert np.allclose(found, sigmoid(logits) * present, atol=1e-5)


def test_the_gradient_is_that_of_the_log_loss():
    random, network = np.random.default_rng(0), Network(5, 7, 3)
    weights = random.normal(0, 0.5, network.size)
    features, right = random.integers(0, 60, (4, 6, 5), np.uint8), random.random((4, 6)) < 0.3

    def loss(at):
        logits = forward(network.layers(at), features).logits
        return np.logaddexp(0, np.where(right, -logits, logits)).sum()

    done = forward(network.layers(weights), features)
    found = gradient(network.layers(weights), done, sigmoid(done.logits) - right)
    expected = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in np.eye(network.size) * 1e-6]
    assert np.allclose(found[5:], expected[5:], atol=1e-4)
    assert not found[:5].any()  # the centre


def test_the_shipped_weights_fit_the_features():
    assert len(shipped_weights("decider", FEATURE_LIST)) == classifier.NETWORK.size
    assert len(shipped_weights("chosen", chosen.FEATURE_LIST)) == chosen.NETWORK.size


def test_shipped_weights_for_another_feature_list_are_named_with_the_remedy():
    with pytest.raises(DamagedState, match=f"decider.*{FEATURE_LIST}.*0123abcd.*make weights"):
        shipped_weights("decider", "0123abcd")


def training_batch(posts, seed):
    """A candidate is right with a chance that its first feature gives."""
    random = np.random.default_rng(seed)
    features = random.integers(0, 100, (posts, WIDTH, len(FEATURES)), np.uint8)
    right = random.random((posts, WIDTH)) < (features[..., 0] / 100) ** 4
    hashes = random.integers(50, size=right.shape, dtype=np.uint32)
    return TrainingBatch(features, hashes, np.ones_like(right), right, right.sum(axis=1))


@pytest.fixture(scope="module")
def trained():
    learner = MetaClassifier()
    learner.learn(training_batch(40_000, 0))
    return learner


def test_confidences_become_calibrated_on_a_site_unlike_any_other(trained):
    test = training_batch(500, 1)
    truth = (test.features[..., 0] / 100) ** 4
    assert np.abs(MetaClassifier().confidences(CandidateFeatures(*test[:3])) - truth).mean() > 0.12
    assert np.abs(trained.confidences(CandidateFeatures(*test[:3])) - truth).mean() < 0.06


def test_the_default_cut_is_near_the_best_for_f1(trained):
    test = training_batch(2000, 1)
    confidences = trained.confidences(CandidateFeatures(*test[:3]))

    def f1(cut):
        return 2 * (test.labels & (confidences >= cut)).sum() / (test.labels.sum() + (confidences >= cut).sum())

    assert f1(trained.threshold("f1")) > max(map(f1, np.linspace(0.05, 0.95, 19))) - 0.01 > f1(0.6)


def test_a_posts_confidences_do_not_depend_on_its_batch(trained):
    cases = CandidateFeatures(*training_batch(150, 1)[:3])
    singly = [
        trained.confidences(CandidateFeatures(*(column[post, None] for column in cases)))[0] for post in range(150)
    ]
    assert np.allclose(trained.confidences(cases), singly, atol=1e-5)


def test_costs_set_the_cut(trained):
    assert trained.threshold(3.0) == 0.25
    assert trained.threshold("counts") == pytest.approx(training_batch(2000, 1).labels.mean(), abs=0.01)


def test_batching_makes_no_difference():
    whole, in_parts, posts = MetaClassifier(), MetaClassifier(), training_batch(100, 0)
    whole.learn(posts)
    for start in range(0, 100, 7):
        in_parts.learn(TrainingBatch(*(column[start : start + 7] for column in posts)))
    assert not np.array_equal(whole.state, MetaClassifier().state)
    assert np.array_equal(whole.state, in_parts.state)


def test_the_state_is_stored_as_little_endian_floats(trained):
    assert np.array_equal(np.frombuffer(trained.serialize(trained.state), "<f4"), trained.state)
    assert np.array_equal(MetaClassifier.from_bytes(trained.serialize(trained.state)).state, trained.state)


@pytest.mark.parametrize("size", [0, 3, 4])
def test_weights_of_another_size_are_refused(trained, size):
    with pytest.raises(DamagedState, match=f"weights have {size} bytes, not {len(trained.serialize(trained.state))}"):
        MetaClassifier.from_bytes(bytes(size))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_weights_that_are_not_finite_are_refused(trained, value):
    with pytest.raises(DamagedState, match="not finite"):
        MetaClassifier.from_bytes(trained.serialize(trained.state)[:-4] + np.array(value, "<f4").tobytes())

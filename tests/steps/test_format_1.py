"""What the steps make of format 1's weights, messages and terms. tests/release opens whole recorded states."""

import numpy as np

from tagstream.decision.classifier import NETWORK, MetaClassifier, shipped_weights
from tagstream.decision.network import Network, forward, sigmoid
from tagstream.messages_pb2 import Entry, Tags
from tagstream.model.features import FEATURE_LIST, FEATURES, FORMAT_1_FEATURE_LIST
from tagstream_services.decider.step import Decider
from tagstream_services.runtime.batches import CandidateBatch
from tagstream_services.sites.weights import StoredWeights, read_weights, write_weights
from tests.steps.posts import MODEL, candidates_for, post, process, random_posts, run

OLD_FEATURES = 55
OLD_WEIGHTS = shipped_weights("decider-format-1", FORMAT_1_FEATURE_LIST)


def test_stored_weights_keep_the_sites_biases_and_are_replaced_at_the_first_training(runtime):
    kept = np.linspace(0, 1, len(MetaClassifier().state) - NETWORK.size, dtype=np.float32)
    write_weights(runtime.store, MODEL, old := StoredWeights(MetaClassifier.serialize(np.append(OLD_WEIGHTS, kept))))
    assert np.array_equal(old.classifier("a").state, np.append(MetaClassifier().weights, kept))

    process(runtime, random_posts(0, 100))
    decider = Decider(runtime.context, MODEL)
    run(decider, candidates_for(runtime.context, random_posts(1, 100)))
    decider.sync()
    new = read_weights(runtime.store, MODEL)
    assert new.feature_list == FEATURE_LIST
    assert np.median(new.classifier("a").state[NETWORK.size :] - kept) == 0


def test_candidates_in_flight_get_the_confidences_of_format_1s_network(runtime):
    process(runtime, random_posts(0, 100))
    (message,) = candidates_for(runtime.context, random_posts(1, 1)).to_messages()
    features = np.frombuffer(message.features, np.uint8).reshape(-1, len(FEATURES))[:, :OLD_FEATURES].copy()
    message.features, message.feature_list = features.tobytes(), ""
    (result,) = run(Decider(runtime.context, MODEL), CandidateBatch.from_messages([message])).results

    chances = sigmoid(forward(Network(OLD_FEATURES, 64, 32).layers(OLD_WEIGHTS), features[None]).logits[0])
    assert result.suggestions[0].tag == message.tags[chances.argmax()]
    assert np.isclose(result.suggestions[0].confidence, chances.max(), atol=1e-3)


def test_stored_terms_with_accents_match_words_without(runtime):
    runtime.store.write(entries={MODEL: [Entry(id="1", terms="jalapeño", tags=Tags(names=["peppers"]))]})
    results = process(runtime, [post(2, "jalapeno", None), post(3, "Jalapeño", None)])
    assert [result.suggestions[0].tag for result in results] == ["peppers"] * 2

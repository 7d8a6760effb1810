"""Programs written against any release keep working, and what they stored opens whole."""

import json

import pytest

from tests.release import states, stores, surface
from tests.release.compare import assert_kept, contract
from tests.release.record import RECORDED

RELEASES = sorted(folder for folder in RECORDED.iterdir() if folder.is_dir())
STATES = [release / store for release in RELEASES for store in stores.STORES]
CONFIDENCE_TOLERANCE = 0.25  # a release with more evidence has other weights
LEAST_CONFIDENCE = 0.5  # less likely tags may give way to others

LIFTED_REFUSAL = "alias in a chain"  # 0.1.0 answered 409, so that no tag could be renamed twice
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def load(path):
    return json.loads(path.read_text("utf-8"))


@pytest.fixture(scope="module")
def server(served):
    return surface.server(served)


@each_release
def test_commands_keep_their_arguments_and_flags(release):
    assert_kept(load(release / "commands.json"), surface.commands())


@each_release
def test_commands_keep_their_json_and_exit_status(release, tmp_path):
    assert_kept(load(release / "outputs.json"), surface.outputs(tmp_path))


@each_release
def test_messages_keep_their_fields(release):
    assert_kept(load(release / "messages.json"), surface.messages())


@each_release
def test_python_names_keep_their_signatures_and_results(release, tmp_path):
    assert_kept(load(release / "python.json"), surface.python(tmp_path))


@each_release
def test_the_openapi_document_keeps_its_contract(release, served):
    assert_kept(contract(load(release / "openapi.json")), contract(served.http.get("/openapi.json").json()))


@each_release
@pytest.mark.parametrize("part", ["answers", "webhook", "metrics"])
def test_the_server_keeps_its(part, release, server):
    released = load(release / "server.json")[part]
    if part == "answers":
        assert server[part][LIFTED_REFUSAL]["status"] == 204
        del released[LIFTED_REFUSAL]
    assert_kept(released, server[part])


@pytest.fixture(scope="module", params=STATES, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def recorded(request):
    """The folder of one release's state in one store."""
    return request.param


@pytest.fixture(scope="module")
def given(recorded):
    return load(recorded / "given.json")


@pytest.fixture(scope="module")
def seen(recorded):
    return load(recorded / "seen.json")


@pytest.fixture(scope="module")
def place(recorded, request, tmp_path_factory):
    kafka = request.getfixturevalue("kafka") if recorded.name == "redis" else None
    with stores.empty(recorded.name, tmp_path_factory.mktemp("restored"), kafka, recorded.parent.name) as place:
        place.restore(recorded)
        yield place


@pytest.fixture(scope="module")
def opened(place, given):
    return states.read(place, given)


@pytest.fixture(scope="module")
def imported(recorded, given, place, tmp_path_factory):
    """For each site, where its export went and under which name: to an empty folder, and beside the restored state."""
    folder, copies = stores.Embedded(tmp_path_factory.mktemp("imported")), []
    for site in given["texts"]:
        for target, name in (folder, site), (place, f"{site}-copy"):
            target.run("import", recorded / f"{site}.jsonl.gz", "--site", name)
            copies.append((site, target, name))
    return copies


@pytest.fixture(scope="module")
def resumed(place, given, opened):
    """It changes the state, so `opened` comes first."""
    return states.resume(place, given)


def test_a_state_shows_the_same_status_rules_keys_and_webhook(seen, opened):
    assert_kept(seen["stored"], opened["stored"])


def test_an_export_gives_the_same_status_and_rules(seen, imported):
    for site, target, name in imported:
        stored = seen["stored"][site]
        status = {key: value for key, value in stored["status"].items() if key != "standby"} | {"site": name}
        assert_kept({name: {"status": status, "rules": stored["rules"]}}, {name: states.model(target, name)})


def test_states_and_exports_suggest_the_same_likely_tags_with_close_confidences(seen, given, opened, imported):
    now = list(opened["suggestions"].items())
    now += [(site, states.suggestions(target, name, given["texts"][site])) for site, target, name in imported]
    for model, answers in now:
        for text, tags in seen["suggestions"][model].items():
            old = {tag: confidence for tag, confidence in tags.items() if confidence >= LEAST_CONFIDENCE}
            assert next(iter(answers[text])) in old, f"{model}: {text}"
            new = {tag: answers[text].get(tag, 0) for tag in old}
            assert new == pytest.approx(old, abs=CONFIDENCE_TOLERANCE), f"{model}: {text}"


def test_servers_on_a_state_keep_its_keys_results_and_deliveries_and_go_on_learning(seen, resumed):
    """On Kafka, each service also handles just the messages that it had not read, and keeps its group and metrics."""
    assert_kept(seen["resumed"], resumed)

"""A site with an encoder, through the command line."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tagstream.errors import InvalidSetting
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.sqlite import SqliteStore
from tagstream.text.settings import with_defaults
from tagstream_services.api import Site
from tagstream_services.sites.settings import ensure_text_settings
from tests.encoder.models import ONNX, downloaded, model_folder, write_json
from tests.replay.commands import posts, run, status, write


def replay(rows, *options, state="s"):
    run("replay", write("posts.jsonl", rows), "--state", state, *options)


def encoder_of(state="s"):
    return (shown := status(state))["encoder"], shown.get("encoder_version")


def stored_vectors(state):
    with closing(SqliteStore(Path(state))) as store:
        entries = store.entries(ModelId("default"), [str(number) for number in range(200)])
    return {post: entry.vector for post, entry in entries.items() if entry.vector}


def test_tags_are_suggested_by_meaning_and_without_the_network(hub_calls, forget_models):
    replay(posts(60), "--encoder", ONNX)
    assert encoder_of() == (ONNX, downloaded(ONNX).version)
    assert f"encoder version {downloaded(ONNX).version}" in run("status", "--state", "s").stdout
    hub_calls.clear()
    forget_models()
    replay(posts(3, 60), "--encoder", ONNX)
    replay(posts(63), state="plain")
    with Site(state="s") as site, Site(state="plain") as plain:
        assert site.suggest(new_words := "Honing a blunt razor edge").tags[0] == "knives"
        assert plain.suggest(new_words).tags == []
    assert hub_calls == []


def test_edits_and_deletions_are_unlearned_exactly(hub_calls):
    kept = [post | {"body": f"<p>More about number {post['id']}</p>"} for post in posts(12)]
    earlier = [post | {"body": "Another body"} for post in kept[:4]]
    replay(posts(5, 100) + earlier, "--encoder", ONNX)
    replay(kept[::-1] + [{"id": post["id"], "deleted": True} for post in posts(5, 100)])
    replay(kept, "--encoder", ONNX, state="clean")
    assert status()["fingerprint"] == status("clean")["fingerprint"]
    assert stored_vectors("s") == stored_vectors("clean")
    assert [len(vector) for vector in stored_vectors("s").values()] == [384] * 12


def test_a_relative_folder_works_from_elsewhere_until_it_changes(tmp_path, monkeypatch, forget_models):
    replay(posts(9), "--encoder", model_folder("model"))
    monkeypatch.chdir("model/onnx")
    forget_models()
    assert "coffee" in run("suggest", "Espresso", "--state", tmp_path / "s").stdout

    monkeypatch.chdir(tmp_path)
    _, version = encoder_of()
    write_json(Path("model/1_Pooling/config.json"), {"pooling_mode_cls_token": True})
    forget_models()
    for command in ["suggest", "Espresso"], ["replay", "posts.jsonl", "--encoder", "model"]:
        with pytest.raises(InvalidSetting, match="have changed since it was chosen"):
            run(*command, "--state", "s")
    run("rebuild", "start", "posts.jsonl", "--encoder", "model", "--state", "s")
    run("rebuild", "switch", "--state", "s")
    assert encoder_of()[1] not in (version, None)
    assert "coffee" in run("suggest", "Espresso", "--state", "s").stdout


def test_the_encoder_changes_freely_until_a_post_is_learned_and_then_by_a_rebuild(hub_calls):
    run("configure", "--encoder", ONNX, "--state", "s")
    run("configure", "--language", "de", "--state", "s")
    assert encoder_of()[0] == ONNX
    run("configure", "--encoder", "none", "--state", "s")
    assert encoder_of() == ("none", None)

    replay(posts(6))
    with pytest.raises(InvalidSetting, match=r"with encoder none, not some/other: .*tagstream rebuild"):
        run("configure", "--encoder", "some/other", "--state", "s")
    assert "some/other" not in hub_calls
    assert f"encoder {ONNX}" in run("rebuild", "start", "posts.jsonl", "--encoder", ONNX, "--state", "s").stdout
    run("rebuild", "switch", "--state", "s")
    with pytest.raises(InvalidSetting, match=f"with encoder {ONNX}, not none"):
        replay(posts(6), "--encoder", "none")


@pytest.mark.parametrize("name", ["./absent", "nobody/nothing", "unusable", "\udcff"])
def test_an_unusable_encoder_stores_nothing(hub_calls, name):
    model_folder("unusable", pooling={"pooling_mode_median": True})
    with pytest.raises(InvalidSetting, match="encoder"):
        replay(posts(3), "--encoder", name)
    with closing(SqliteStore(Path("s"))) as store:
        assert not store.sites()


def test_an_import_brings_the_encoder_of_its_export_or_none(hub_calls):
    replay(posts(6), "--encoder", ONNX)
    replay(posts(6), state="plain")
    for state in "s", "plain":
        run("export", f"{state}.jsonl.gz", "--state", state)
        run("configure", "--encoder", model_folder(f"{state}-model"), "--state", f"{state}-copy")
        run("import", f"{state}.jsonl.gz", "--state", f"{state}-copy")
        assert status(f"{state}-copy") == status(state)


def test_a_service_s_default_encoder_is_stored_with_its_version(hub_calls):
    with closing(SqliteStore(Path("s"))) as store:
        stored = ensure_text_settings(store, ModelId("new"), with_defaults(TextSettings(encoder=ONNX)))
    assert (stored.language, stored.encoder, stored.encoder_version) == ("en", ONNX, downloaded(ONNX).version)


def test_a_site_without_an_encoder_imports_none_of_its_packages():
    replay(posts(6))
    program = """
import sys
from tagstream_services.cli import tagstream
tagstream(["suggest", "Espresso", "--state", "s"], standalone_mode=False)
print(sys.modules.keys() & {"huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers"})
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "coffee" in printed
    assert printed.endswith("set()\n")

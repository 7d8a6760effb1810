"""The generated code is current, and messages that an earlier release wrote still mean the same."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict

from tagstream import messages_pb2

ROOT = Path(__file__).parents[1]
# Lines are only ever added to this file: topics and stores hold such bytes.
SAMPLES = [json.loads(line) for line in (ROOT / "tests/fixtures/messages.jsonl").read_text("utf-8").splitlines()]


def test_generated_code_is_current(tmp_path):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iproto", f"--python_out={tmp_path}", f"--pyi_out={tmp_path}"]
    subprocess.run([*protoc, "proto/tagstream/messages.proto", "proto/tagstream/blocks.proto"], cwd=ROOT, check=True)
    for name in (f"tagstream/{file}_pb2.{kind}" for file in ("messages", "blocks") for kind in ("py", "pyi")):
        assert (ROOT / "shared" / name).read_bytes() == (tmp_path / name).read_bytes(), "run `make proto`"


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["message"])
def test_a_stored_message_keeps_its_meaning(sample):
    message = getattr(messages_pb2, sample["message"]).FromString(bytes.fromhex(sample["hex"]))
    assert MessageToDict(message, preserving_proto_field_name=True) == sample["fields"]


def test_each_message_has_a_stored_sample():
    assert {sample["message"] for sample in SAMPLES} == set(messages_pb2.DESCRIPTOR.message_types_by_name)

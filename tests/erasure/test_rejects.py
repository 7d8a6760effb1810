"""Rejects files are private, and lose the rows of erased posts."""

import socket
from pathlib import Path

import pytest

from tagstream.readers import BadRow, RejectsFile
from tagstream.readers.rejects import ValueFinder, remove_rows
from tests.erasure.planted import OTHERS, PLANTED, WORDS, words_under
from tests.replay.commands import figures, run, write

ERASE = "erase", "--author", "zqwriter", "--yes", "--state", "s"


def mode(name):
    return Path(name).stat().st_mode & 0o777


def test_a_new_file_and_those_before_it_are_private_and_the_input_is_left_alone():
    for name in ("rejects.jsonl", "rejects-2.jsonl"):
        Path(write(name, [OTHERS[0], "{broken"])).chmod(0o644)
    run("replay", "rejects-2.jsonl", "--state", "s")
    assert list(map(mode, ["rejects.jsonl", "rejects-2.jsonl", "rejects-3.jsonl"])) == [0o600, 0o644, 0o600]


@pytest.mark.parametrize(
    ("row", "found"),
    [
        ('{"author": "Zo\\u00eb O\'Neil", "text": ', True),
        ('<row OwnerDisplayName="Zo&#235; O&apos;Neil" />', True),
        ("12\tZoë O'Neil\tflat bread", True),
        ('{"url": "https:\\/\\/example.org\\/7"}', True),
        ('{"author": "Zoë", "url": "https://example.org/71", "text": "\\ud83d"}', False),
    ],
)
def test_a_value_is_found_however_its_format_escapes_it(row, found):
    assert ValueFinder(["Zoë O'Neil", "https://example.org/7", ""])(row) == found


def test_a_replay_goes_on_appending_and_foreign_lines_stay():
    with RejectsFile(path := Path("rejects.jsonl"), "-") as rejects:
        rejects.add(BadRow(1, "bad", "gone"))
        path.write_bytes(path.read_bytes() + b"a note\n")
        remove_rows(path, lambda _: True)
        rejects.add(BadRow(2, "bad", "kept"))
    assert path.read_bytes() == b'a note\n{"line":2,"reason":"bad","content":"kept"}\n'


def test_a_file_out_of_reach_is_named_and_can_be_given(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(socket, "gethostname", lambda: "laptop")
        run("replay", write("posts.jsonl", [OTHERS[0], PLANTED | {"version": "soon"}]), "--state", "s")
    Path("rejects.jsonl").rename("moved.jsonl")
    (sentence,) = figures(*ERASE)["remaining"]
    assert "rejects.jsonl' is on laptop" in sentence
    assert words_under("moved.jsonl") == WORDS
    run(*ERASE, "--rejects", "moved.jsonl")
    assert words_under("moved.jsonl") == set()

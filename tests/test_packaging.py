"""The wheel is the whole product: it needs nothing from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib.metadata import Distribution
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "unpacked")
    return folder / "unpacked"


def files(folder):
    paths = folder.glob("tagstream*/**/*")
    return {path.relative_to(folder) for path in paths if path.is_file() and "__pycache__" not in path.parts}


def test_the_wheel_holds_each_module_and_data_file(unpacked):
    sources = files(ROOT / "shared") | files(ROOT / "services")
    assert {".tsv", ".lua", ".html", ".typed"} <= {path.suffix for path in sources}
    assert sources - files(unpacked) == set()


def test_the_wheel_s_notices_name_each_data_file(unpacked):
    notices = next(unpacked.glob("*.dist-info/licenses/NOTICES.md")).read_text(encoding="utf-8")
    code = {".py", ".pyi", ".typed", ".lua", ".html", ".css", ".js", ".svg"}
    data = [path for path in files(unpacked) if path.suffix not in code and not path.parts[0].endswith(".dist-info")]
    assert data
    assert [path for path in data if f"/{path.stem}." not in notices] == []


def lend_compiled_kernels(unpacked):
    """They are valid for sources with the same time stamps, and `make install` has shown that they compile."""
    for ours in {index.parents[1] for index in (ROOT / "shared").rglob("*.nbi")}:
        theirs = unpacked / ours.relative_to(ROOT / "shared")
        shutil.copytree(ours / "__pycache__", theirs / "__pycache__", ignore=shutil.ignore_patterns("*.pyc"))
        for source in theirs.glob("*.py"):
            shutil.copystat(ours / source.name, source)


def test_replay_and_suggest_work_outside_the_checkout(unpacked, tmp_path):
    lend_compiled_kernels(unpacked)
    [command] = Distribution.at(next(unpacked.glob("*.dist-info"))).entry_points.select(name="tagstream")
    program = f"from {command.module} import {command.attr} as main; main()"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TAGSTREAM_")}
    environment["PYTHONPATH"] = os.pathsep.join([str(unpacked), sysconfig.get_path("purelib")])

    def tagstream(*arguments):
        # -S skips the .pth file through which the editable install reaches the checkout.
        line = [sys.executable, "-S", "-c", program, *arguments, "--state", "state"]
        done = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    tagstream("replay", ROOT / "examples/sample.jsonl")
    assert "baking" in tagstream("suggest", "Why is my sourdough bread so dense?")

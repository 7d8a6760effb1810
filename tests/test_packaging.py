"""The wheel is the whole product: it needs nothing from the checkout."""

import os
import platform
import runpy
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from contextlib import nullcontext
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


@pytest.fixture(scope="module")
def read_only(unpacked, tmp_path_factory):
    """An installation with compiled kernels, to which nothing can be written."""
    folder = shutil.copytree(unpacked, tmp_path_factory.mktemp("read-only") / "unpacked")
    lend_compiled_kernels(folder)
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    yield folder
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)


def run_python(installation, folder, program, *arguments, **variables):
    """As a user with no writable home. Root gives up its right to ignore file modes."""
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"] * (os.geteuid() == 0)
    paths = os.pathsep.join([str(installation), sysconfig.get_path("purelib")])
    inherited = {name: value for name, value in os.environ.items() if name in ("PATH", "LD_LIBRARY_PATH")}
    environment = inherited | {"PYTHONPATH": paths, "HOME": str(installation)} | variables
    # -S skips the .pth file through which the editable install reaches the checkout.
    line = [*as_user, sys.executable, "-S", "-c", program, *arguments]
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_replay_and_suggest_work_outside_the_checkout_with_read_only_kernels(read_only, tmp_path):
    [command] = Distribution.at(next(read_only.glob("*.dist-info"))).entry_points.select(name="tagstream")
    program = f"from {command.module} import {command.attr} as main; main()"

    def tagstream(*arguments):
        done = run_python(read_only, tmp_path, program, *arguments, "--state", "state")
        assert "ompil" not in done.stderr
        return done.stdout

    tagstream("replay", ROOT / "examples/sample.jsonl")
    assert "baking" in tagstream("suggest", "Why is my sourdough bread so dense?")


# Two small kernels stand for all, which take a minute. The uid has no entry in the list of users.
COMPILE = """
import os, pwd
pwd.getpwuid = {}.__getitem__
if not os.environ["HOME"]:
    del os.environ["HOME"]
from tagstream.model.tables.arrays import at
print(at(True), at(2.0), sum(at.stats.cache_hits.values()))
"""


@pytest.mark.parametrize("variables", [{"HOME": ""}, {"NUMBA_CACHE_DIR": "/dev/null/cache"}], ids=str)
def test_with_no_writable_cache_kernels_compile_in_memory_and_one_line_says_so(read_only, tmp_path, variables):
    done = run_python(read_only, tmp_path, COMPILE, **variables)
    [line] = done.stderr.splitlines()
    assert (done.stdout, "set NUMBA_CACHE_DIR" in line, list(tmp_path.iterdir())) == ("1 2 0\n", True, [])


def test_a_given_cache_is_filled_then_read_though_read_only_and_passed_over_if_unreadable(read_only, tmp_path):
    def run():
        done = run_python(read_only, tmp_path, COMPILE, NUMBA_CACHE_DIR=str(tmp_path))
        return done.stdout, len(done.stderr.splitlines())

    assert run() == ("1 2 0\n", 0)
    [index] = tmp_path.rglob("*.nbi")
    index.parent.chmod(0o555)
    assert run() == ("1 2 2\n", 0)
    index.parent.chmod(0o755)
    index.chmod(0)
    assert run() == ("1 2 0\n", 1)


@pytest.mark.parametrize(
    ("version", "system", "machine", "refusal"),
    [
        ((3, 11), "Linux", "x86_64", None),
        ((3, 14), "Linux", "aarch64", None),
        ((3, 12), "Darwin", "arm64", None),
        ((3, 10), "Linux", "x86_64", "needs Python 3.11 to 3.14, and this is 3.10"),
        ((3, 15), "Linux", "x86_64", "needs Python 3.11 to 3.14, and this is 3.15"),
        ((3, 12), "Darwin", "x86_64", "this Python is for Darwin x86_64"),
        ((3, 12), "Linux", "armv7l", "this Python is for Linux armv7l"),
        ((3, 12), "musl", "x86_64", "needs glibc 2.28"),
    ],
)
def test_make_refuses_a_python_for_which_there_are_no_wheels(monkeypatch, version, system, machine, refusal):
    monkeypatch.setattr(platform, "python_version_tuple", lambda: (*map(str, version), "0"))
    monkeypatch.setattr(platform, "system", lambda: system.replace("musl", "Linux"))
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.28") if system == "Linux" else ("", ""))
    with pytest.raises(SystemExit, match=refusal) if refusal else nullcontext():
        runpy.run_path(ROOT / "scripts/check_python.py", run_name="__main__")

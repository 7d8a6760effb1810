"""Record a release: `python -m tests.release.record [COMMIT]`. The checkout's product must be that of COMMIT."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from deploy.local import KafkaServer
from tests.gateway.served import Served
from tests.release import states, stores, surface

RECORDED = Path(__file__).with_name("recorded")

_PRODUCT = ("shared", "services", "proto", "pyproject.toml", "requirements.lock")
_WIDTH = 200


def record(folder, scratch):
    def new(name):
        (scratch / name).mkdir()
        return scratch / name

    with Served(new("served")) as served:
        _save(folder / "openapi.json", served.http.get("/openapi.json").json())
        _save(folder / "server.json", surface.server(served))
    _save(folder / "commands.json", surface.commands())
    _save(folder / "outputs.json", surface.outputs(new("outputs")))
    _save(folder / "messages.json", surface.messages())
    _save(folder / "python.json", surface.python(new("python")))
    for store in stores.STORES:
        (recorded := folder / store).mkdir()
        with _empty(store, new(f"{store}-written"), folder.name) as place:
            given = states.write(place, recorded)
            seen = states.read(place, given)
        with _empty(store, new(f"{store}-restored"), folder.name) as place:
            place.restore(recorded)
            assert states.read(place, given) == seen, f"the {store} state was not saved whole"
            seen["resumed"] = states.resume(place, given)
        _save(recorded / "given.json", given)
        _save(recorded / "seen.json", seen)


@contextmanager
def _empty(store, scratch, release):
    with ExitStack() as stack:
        kafka = stack.enter_context(KafkaServer(scratch / "kafka")).address if store == "redis" else None
        yield stack.enter_context(stores.empty(store, scratch, kafka, release))


def _save(path, value):
    path.write_text(_json(value) + "\n", "utf-8")


def _json(value, indent=""):
    """Indented, but with each short object on one line."""
    line = json.dumps(value, ensure_ascii=False)
    if len(line) <= _WIDTH or not isinstance(value, dict):
        return line
    inner = indent + " "
    rows = (f"{inner}{json.dumps(key, ensure_ascii=False)}: {_json(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def _git(*arguments):
    root = Path(__file__).parents[2]
    return subprocess.run(["git", *arguments], cwd=root, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def main(commit="HEAD"):
    name = f"{version('tagstream')}-{_git('rev-parse', '--short=7', commit)}"
    if (RECORDED / name).exists():
        sys.exit(f"{name} is recorded already, and a record is never written again.")
    if _git("diff", "--name-only", commit, "--", *_PRODUCT) or _git("status", "--porcelain", "--", *_PRODUCT):
        sys.exit(f"The product differs from {commit}: check that commit out, or commit the changes.")
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, name)).mkdir()
        record(folder, Path(scratch))
        shutil.copytree(folder, RECORDED / name)
    print(f"Recorded {RECORDED / name}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Fetches programs on first use into a per-user cache, which all checkouts share."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import ssl
import subprocess
import sys
import tarfile
import tempfile
import warnings
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler
from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12
from rattler.package_streaming import download_and_extract

from deploy.local.process import LaunchError, tail

CHANNEL = "conda-forge"
KAFKA_POM = Path(__file__).with_name("pom.xml")


def cache_folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("TAGSTREAM_CACHE") or user_cache / "tagstream").resolve()


def redis_server() -> Path:
    return conda_environment("redis", ["redis-server 8.*"]) / "bin/redis-server"


def prometheus() -> Path:
    return conda_environment("prometheus", ["prometheus >=2.34"]) / "bin/prometheus"


def promtool() -> Path:
    """The one on the PATH, or else Debian's: conda-forge's Prometheus comes without it."""
    if found := shutil.which("promtool"):
        return Path(found)
    if not shutil.which("apt-get"):
        raise LaunchError("promtool is not on the PATH. It comes with Prometheus's own downloads.")
    return cached("promtool", "prometheus", lambda folder: unpack_debs(["prometheus"], folder)) / "usr/bin/promtool"


def nginx() -> Path:
    return conda_environment("nginx", ["nginx >=1.25"]) / "bin/nginx"


def gitea() -> Path:
    return conda_environment("gitea", ["gitea 1.25.*"]) / "bin/gitea"


def docker_compose() -> Path:
    """It reads a compose file without Docker, and needs an engine for all else."""
    return conda_environment("compose", ["docker-compose 5.*"]) / "bin/docker-compose"


def java() -> Path:
    return _java_environment() / "lib/jvm/bin/java"


def kafka_jars() -> Path:
    def fetch(folder: Path) -> None:
        run(
            "Fetching Kafka",
            [
                _java_environment() / "bin/mvn",
                "--batch-mode",
                "--quiet",
                "--strict-checksums",
                f"--file={KAFKA_POM}",
                f"-Dmaven.repo.local={cache_folder() / 'maven'}",
                f"-DoutputDirectory={folder}",
                "-DincludeScope=runtime",
                *_trust_options(),
                "dependency:copy-dependencies",
            ],
            JAVA_HOME=str(java().parents[1]),
        )

    return cached("kafka", KAFKA_POM.read_text(), fetch)


def spacy_model(name: str) -> Path:
    """A folder whose contents belong in site-packages. It holds the model alone, without conda's own spaCy."""
    spec = f"spacy-model-{name} 3.8.*"

    async def extract(folder: Path) -> None:
        model = next(record for record in await _solve([spec]) if rattler.MatchSpec(spec).matches(record))
        await download_and_extract(rattler.Client(), model.url, folder, model.sha256)

    return _from_conda(name, [spec], extract) / "site-packages"


def run(purpose: str, command: Sequence[str | Path], *, folder: Path | None = None, **variables: str) -> None:
    """Run a command to its end, and show its output only if it fails."""
    result = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    if result.returncode:
        raise LaunchError(f"{purpose} failed:\n{tail(result.stdout + result.stderr)}")


def unpack_debs(packages: Sequence[str], folder: Path) -> None:
    """apt downloads the packages and what the machine lacks for them. Nothing outside `folder` changes."""
    apt, purpose = folder / "apt", f"Fetching {packages[0]}"
    for part in ("lists/partial", "archives/partial"):
        (apt / part).mkdir(parents=True)
    options = (f"Dir::State::lists={apt / 'lists'}", f"Dir::Cache={apt}", "Debug::NoLocking=1")
    apt_get = ["apt-get", "--yes", *(f"--option={option}" for option in options)]
    run(purpose, [*apt_get, "update"])
    run(purpose, [*apt_get, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages])
    for package in apt.glob("archives/*.deb"):
        run(purpose, ["dpkg-deb", "--extract", package, folder])
    shutil.rmtree(apt)


def npm_package(package: str, folder: Path) -> None:
    """Unpack a package's files into a new `folder`. `npm pack` runs none of its code."""
    npm = Path(shutil.which("npm") or conda_environment("node", ["nodejs 22.*"]) / "bin/npm")
    path = os.pathsep.join([str(npm.parent), *os.get_exec_path()])  # where npm finds its node
    with tempfile.TemporaryDirectory() as temporary:
        downloads = Path(temporary)
        run(f"Fetching {package}", [npm, "pack", "--ignore-scripts", package], folder=downloads, PATH=path)
        with tarfile.open(next(downloads.glob("*.tgz"))) as archive:
            archive.extractall(downloads, filter="data")
        shutil.move(downloads / "package", folder)


def _java_environment() -> Path:
    return conda_environment("java", ["openjdk 21.*", "maven 3.9.*"])


def conda_environment(name: str, specs: Sequence[str]) -> Path:
    async def install(folder: Path) -> None:
        await rattler.install(await _solve(specs), folder, cache_dir=cache_folder() / "conda", show_progress=False)

    return _from_conda(name, specs, install)


async def _solve(specs: Sequence[str]) -> list[rattler.RepoDataRecord]:
    gateway = rattler.Gateway(cache_dir=cache_folder() / "conda-index")
    return await rattler.solve([CHANNEL], specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect())


def _from_conda(name: str, specs: Sequence[str], fill: Callable[[Path], Coroutine[None, None, None]]) -> Path:
    def fetch(folder: Path) -> None:
        try:
            with ThreadPoolExecutor() as thread:  # in a browser test, this thread already runs an event loop
                thread.submit(asyncio.run, fill(folder)).result()
        except Exception as error:  # rattler's errors share no base class
            raise LaunchError(f"Could not fetch {name} from {CHANNEL}: {' '.join(str(error).split())}") from error

    return cached(name, "\n".join(specs), fetch)


def _trust_options() -> list[str]:
    """Make Java trust the authorities that this machine trusts: its own list lacks a company's proxy or mirror."""
    authorities = ssl.create_default_context().get_ca_certs(binary_form=True)
    if not authorities:
        return []
    with warnings.catch_warnings(action="ignore"):  # some old roots have a serial number of zero
        certificates = [pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(der), None) for der in authorities]
    store = cache_folder() / "authorities.p12"
    store.write_bytes(pkcs12.serialize_java_truststore(certificates, NoEncryption()))
    return [f"-Djavax.net.ssl.trustStore={store}", "-Djavax.net.ssl.trustStorePassword="]


def cached(name: str, recipe: str, fetch: Callable[[Path], None]) -> Path:
    """The folder that `fetch` filled. A changed recipe gets a new folder, and an interrupted fetch starts over."""
    folder = cache_folder() / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    complete = folder / ".complete"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Fetching {name} into {folder} (first use only)", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            fetch(folder)
            complete.touch()
    return folder

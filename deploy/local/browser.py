"""Chromium, Firefox and the axe accessibility checker for the browser tests, found or fetched without root."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from deploy.local.programs import cached, npm_package, run, unpack_debs

_CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome", "chromium-headless-shell")
_FONTS = "fonts-dejavu-core"


@dataclass(frozen=True)
class Browser:
    program: Path | None  # `None` is Playwright's own build
    variables: dict[str, str] = field(default_factory=dict)


def chromium() -> Browser:
    """The one that CHROMIUM names or that is on the PATH, or else Debian's, or else Playwright's."""
    if found := os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _CHROMIUM_NAMES)), None):
        return Browser(Path(found))
    if not _is_debian():
        run("Fetching Chromium", [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"])
        return Browser(None)
    return _from_debian("chromium", ["chromium-headless-shell", "chromium-common"], "chromium/chromium-headless-shell")


def firefox() -> Browser:
    """The one that FIREFOX names, or else Debian's, or else Playwright's."""
    if found := os.environ.get("FIREFOX"):
        return Browser(Path(found))
    if not _is_debian():
        run("Fetching Firefox", [sys.executable, "-m", "playwright", "install", "firefox"])
        return Browser(None)
    return _from_debian("firefox", ["firefox-esr"], "firefox-esr/firefox-esr")


def axe() -> Path:
    """The script that defines `axe` in a page."""
    return cached("axe", package := "axe-core@4.14.1", lambda folder: npm_package(package, folder)) / "axe.min.js"


def _is_debian() -> bool:
    release = Path("/etc/os-release")
    return release.exists() and "ID=debian" in release.read_text().splitlines()


def _from_debian(name: str, packages: Sequence[str], program: str) -> Browser:
    def unpack(folder: Path) -> None:
        unpack_debs([*packages, _FONTS], folder)
        (folder / "fonts.conf").write_text(
            '<fontconfig><include ignore_missing="yes">/etc/fonts/fonts.conf</include>'
            '<dir prefix="relative">usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>'
        )

    folder = cached(name, "\n".join([*packages, _FONTS]), unpack)
    libraries = [path for pattern in ("usr/lib/*", "usr/lib/*/pulseaudio", "lib/*") for path in folder.glob(pattern)]
    variables = {"LD_LIBRARY_PATH": ":".join(map(str, libraries)), "FONTCONFIG_FILE": str(folder / "fonts.conf")}
    return Browser(folder / "usr/lib" / program, variables)

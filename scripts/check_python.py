"""Refuse, in one line, a Python for which the pinned dependencies have no wheels. It runs on any Python 3."""

import platform
import sys

OLDEST, NEWEST = (3, 11), (3, 14)
OLDEST_GLIBC = (2, 28)
MACHINES = {"Linux x86_64", "Linux aarch64", "Darwin arm64"}


def main() -> None:
    major, minor, _ = platform.python_version_tuple()
    if not OLDEST <= (int(major), int(minor)) <= NEWEST:
        sys.exit(f"Tagstream needs Python 3.{OLDEST[1]} to 3.{NEWEST[1]}, and this is {major}.{minor}: set PYTHON=...")
    machine = f"{platform.system()} {platform.machine()}"
    if machine not in MACHINES:
        sys.exit(f"Tagstream needs Linux on x86-64 or Arm64, or macOS on Apple silicon: this Python is for {machine}.")
    library, version = platform.libc_ver()
    if platform.system() == "Linux" and (library != "glibc" or tuple(map(int, version.split(".")[:2])) < OLDEST_GLIBC):
        sys.exit(f"On Linux, Tagstream needs glibc 2.{OLDEST_GLIBC[1]} or newer: numba has no wheels for this system.")


if __name__ == "__main__":
    main()

"""Reads and writes the files of cgroups and resctrl. A failed write's OSError names the file."""

import contextlib
import os
import re
from pathlib import Path

from groningen.processes.tree import start_ticks

_GROUP_NAME = re.compile(r"groningen-(\d+)-(\d+)-.+")


def read(path: Path) -> str:
    """Return the file's stripped text, or "" if this kernel has no such file."""
    try:
        return path.read_text().strip()
    except FileNotFoundError:
        return ""


def numbers(path: Path) -> list[int]:
    return [int(word) for word in read(path).split()]


def counter(path: Path, name: str) -> int:
    """Return the named counter from a file of "name number" lines, or 0 if it is absent."""
    words = read(path).split()
    return int(words[words.index(name) + 1]) if name in words else 0


def write(path: Path, value: object) -> None:
    try:
        with path.open("wb", buffering=0) as file:
            file.write(f"{value}\n".encode())
    except OSError as error:
        raise OSError(error.errno, f"can't write {value} to {path}: {error.strerror}") from None


def make_group(path: Path) -> None:
    try:
        path.mkdir()
    except OSError as error:
        raise OSError(error.errno, f"can't create {path}: {error.strerror}") from None


def remove_group(path: Path) -> None:
    if path.exists():
        path.rmdir()


def group_name(suffix: object) -> str:
    """Return a cgroup or resctrl group name that identifies this process, for later clean-up."""
    return f"groningen-{os.getpid()}-{start_ticks(os.getpid())}-{suffix}"


def remove_abandoned(parent: Path) -> None:
    for path in parent.glob("groningen-*"):
        match = _GROUP_NAME.fullmatch(path.name)
        if match and not 0 < int(match[2]) == start_ticks(int(match[1])):
            with contextlib.suppress(OSError):
                remove_group(path)

"""Tells which of the paths that a run writes can't be written by a second copy of it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

# HotSpot names each file there by its pid.
_COUNTERS = re.compile(r"/tmp/hsperfdata_[^/]+(/\d+)?")
_KERNEL = re.compile(r"/proc/|/dev/(?!shm/)")
# Java's temporary files have a random 64-bit number, which is longer than a time in milliseconds.
_RANDOM_NUMBER = re.compile(r"(?<!\d)(?!20\d\d[01]\d[0-3]\d[0-2])\d{15,20}(?!\d)")
# A cache names a file by a hash of its content, which every copy shares.
_HASH = re.compile(r"[0-9a-f]{32}")
_RANDOM_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
# What mkstemp(3) puts in place of XXXXXX, unless that happens to look like a word or a number.
_MKSTEMP_ENDING = re.compile(r"(?![A-Z]?[a-z]*\d*$)(?![A-Z]+$)[A-Za-z0-9]{6}$")
_OTHERS_ACCESS = 0o077


class PrivatePaths:
    def __init__(
        self, own_folder: Path, temporary_folders: Iterable[str], port: int, given_text: str
    ) -> None:
        """Begin with the trial's own folder.

        `port` is a server's own port, or 0. `given_text` has the command and its variables.
        """
        self._roots = {own_folder.resolve()}
        self._temporary = {Path(each).resolve() for each in temporary_folders}
        self._port = str(port) if port else None
        self._given_text = given_text

    def note_creation(
        self, path: Path, exclusive_mode: int | None = None, *, is_folder: bool = False
    ) -> None:
        """Make a path that is about to be created private, if it is temporary and random.

        `exclusive_mode` has its permissions, if the call fails where the path exists.
        """
        if path.parent not in self._temporary or os.path.lexists(path):
            return
        patterns = [_RANDOM_UUID]
        if exclusive_mode is not None and not exclusive_mode & _OTHERS_ACCESS:
            patterns += [_RANDOM_NUMBER, _MKSTEMP_ENDING]
        elif exclusive_mode is not None and not is_folder:
            patterns.append(_RANDOM_NUMBER)
        found = (match[0] for each in patterns if (match := each.search(path.name)))
        if any(each not in self._given_text for each in found) and not _HASH.search(path.name):
            self._roots.add(path)

    def __contains__(self, path: Path) -> bool:
        text = str(path)
        if is_the_kernels(text) or _COUNTERS.fullmatch(text):
            return True
        is_in_root = not self._roots.isdisjoint((path, *path.parents))
        return is_in_root or self._port in re.findall(r"\d+", text)


def is_the_kernels(path: str) -> bool:
    """Return whether a path is a device or a part of /proc, and so holds no program's data."""
    return bool(_KERNEL.match(path))

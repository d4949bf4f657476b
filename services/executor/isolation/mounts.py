"""Finds where this process's cgroups and resctrl are mounted. `root` stands for /."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from groningen.services.executor.isolation.kernel_files import read

UNIFIED = ""
V1_CONTROLLERS = ("cpu", "cpuacct", "cpuset", "memory")


class Mount(NamedTuple):
    folder: Path
    # The path within the file system that is mounted there.
    top: str
    options: list[str]


def mounts_of(kind: str, root: Path) -> Iterator[Mount]:
    # The names of other mounts may not be valid UTF-8.
    for line in (root / "proc/self/mountinfo").read_text(errors="replace").splitlines():
        where, what = (part.split(" ") for part in line.split(" - ", 1))
        if what[0] == kind:
            yield Mount(root / where[4].lstrip("/"), where[3], what[2].split(","))


def own_cgroups(root: Path) -> dict[str, Path]:
    """Return this process's cgroup folders, keyed by v1 controller, and by UNIFIED for v2."""
    paths: dict[str, PurePath] = {}
    for line in read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), PurePath(path))
    found = [(UNIFIED, mount) for mount in mounts_of("cgroup2", root)]
    for mount in mounts_of("cgroup", root):
        found += [(name, mount) for name in V1_CONTROLLERS if name in mount.options]
    return {
        name: mount.folder / paths[name].relative_to(mount.top)
        for name, mount in found
        if name in paths and paths[name].is_relative_to(mount.top)
    }

"""Reads the host's CPUs, NUMA nodes and mounts from /sys and /proc. `root` stands for /."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from groningen.allocation import Cpu, CpuTime, Platform
from groningen.processes.cpu_lists import parse_list
from groningen.services.executor.isolation.kernel_files import read

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")

UNIFIED = ""
V1_CONTROLLERS = ("cpu", "cpuacct", "cpuset", "memory")


def read_platform(root: Path, usable: Collection[int]) -> Platform:
    system = root / "sys/devices/system"
    node_of = {
        cpu: int(folder.name.removeprefix("node"))
        for folder in system.glob("node/node[0-9]*")
        for cpu in parse_list(read(folder / "cpulist"))
    }
    cpus = {}
    for number in sorted(usable):
        folder = system / f"cpu/cpu{number}/topology"
        cpus[number] = Cpu(
            core=min(parse_list(read(folder / "thread_siblings_list")), default=number),
            node=node_of.get(number, 0),
            socket=int(read(folder / "physical_package_id") or 0),
        )
    nodes = re.search(r"^Mems_allowed_list:(.*)", read(root / "proc/self/status"), re.M)
    return Platform(len(cpu_times(root)), cpus, parse_list(nodes[1] if nodes else "0"))


def cpu_times(root: Path) -> dict[int, CpuTime]:
    """Return each CPU's busy and stolen time since boot."""
    # Interrupt time is left out, since a task's own network traffic causes interrupts too.
    times = {}
    for number, rest in re.findall(r"^cpu(\d+) (.*)", read(root / "proc/stat"), re.M):
        user, nice, system, _, _, _, _, steal = map(int, rest.split()[:8])
        times[int(number)] = CpuTime(
            (user + nice + system) / _TICKS_PER_SECOND, steal / _TICKS_PER_SECOND
        )
    return times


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

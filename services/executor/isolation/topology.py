"""Reads the host's CPUs and NUMA nodes from /sys and /proc. `root` stands for /."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from groningen.allocation import Cpu, CpuTime, Platform
from groningen.processes.cpu_lists import parse_list
from groningen.services.executor.isolation.kernel_files import read

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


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

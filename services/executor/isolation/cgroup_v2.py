import contextlib
import errno
import os
from pathlib import Path

from groningen.allocation import Allocations, Measurements
from groningen.processes.cpu_lists import format_list, parse_list
from groningen.services.executor.isolation import kernel_files
from groningen.services.executor.isolation.cgroup import PERIOD_MICROSECONDS, Cgroup
from groningen.services.executor.isolation.mounts import UNIFIED

# Maps v1's default of 1024 shares to v2's default weight of 100.
_SHARES_PER_WEIGHT = 1024 / 100
_MAX_WEIGHT = 10_000


class CgroupV2(Cgroup):
    """A v2 cgroup. It uses CPU affinity if it has no cpuset, which systemd withholds from users."""

    def measure(self) -> Measurements:
        stat = self._file("cpu.stat")
        outer_stat = stat.parent.parent / stat.name
        return Measurements(
            cpu_seconds=kernel_files.counter(stat, "usage_usec") / 1e6,
            memory_bytes=int(self._text("memory.current")),
            has_reached_memory_limit=self._memory_events("max") > 0,
            throttled_seconds=kernel_files.counter(stat, "throttled_usec") / 1e6,
            outer_throttled_seconds=kernel_files.counter(outer_stat, "throttled_usec") / 1e6,
            cpu_stall_seconds=self._stall_seconds("cpu"),
            memory_stall_seconds=self._stall_seconds("memory"),
        )

    def thread_ids(self) -> list[int]:
        return kernel_files.numbers(self._file("cgroup.threads"))

    def cpus(self) -> frozenset[int]:
        return self.affinity or parse_list(self._text("cpuset.cpus"))

    def memory_limit(self) -> int | None:
        limit = self._text("memory.max")
        return None if limit == "max" else int(limit)

    def was_killed_at_limit(self) -> bool:
        return self._memory_events("oom") > 0 and self._memory_events("oom_kill") > 0

    def _initialise(self) -> None:
        if self._file("cpuset.cpus").exists():
            self._set("cpuset.mems", format_list(self._platform.nodes))
            self._set("cpuset.cpus", format_list(self._platform.cpus))
        else:
            self.affinity = frozenset(self._platform.cpus)

    def _read_quota(self) -> tuple[int | None, int]:
        quota, period = self._text("cpu.max").split()
        return None if quota == "max" else int(quota), int(period)

    def _write_quota(self, microseconds: int | None) -> None:
        self._set("cpu.max", f"{microseconds or 'max'} {PERIOD_MICROSECONDS}")

    def _read_shares(self) -> float:
        return int(self._text("cpu.weight")) * _SHARES_PER_WEIGHT

    def _write_shares(self, shares: int) -> None:
        self._set("cpu.weight", min(_MAX_WEIGHT, max(1, round(shares / _SHARES_PER_WEIGHT))))

    def _write_memory_limit(self, limit: int | None) -> None:
        if self._file("memory.swap.max").exists():
            self._set("memory.swap.max", 0 if limit else "max")
        self._set("memory.max", limit or "max")

    def _read_cpuset(self) -> Allocations:
        cpuset: Allocations = {"cpuset_cpus": format_list(self.cpus())}
        if not self.affinity:
            cpuset |= {"cpuset_mems": self._text("cpuset.mems"), "cpuset_memory_migrate": True}
        return cpuset

    def _write_cpuset(self, changes: Allocations) -> None:
        if changes.get("cpuset_memory_migrate") is False:
            raise OSError(errno.ENOTSUP, "cpuset_memory_migrate can't be False on cgroup v2")
        if "cpuset_mems" in changes:
            self._set("cpuset.mems", changes["cpuset_mems"])
        if "cpuset_cpus" in changes and self.affinity:
            self.affinity = parse_list(changes["cpuset_cpus"])
            for thread in self.thread_ids():
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread, self.affinity)
        elif "cpuset_cpus" in changes:
            self._set("cpuset.cpus", changes["cpuset_cpus"])

    def _memory_events(self, name: str) -> int:
        return kernel_files.counter(self._file("memory.events"), name)

    def _file(self, name: str) -> Path:
        return self._folders[UNIFIED] / name

    def _text(self, name: str) -> str:
        return self._file(name).read_text().strip()

    def _set(self, name: str, value: object) -> None:
        kernel_files.write(self._file(name), value)

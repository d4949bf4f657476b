"""A task's cgroup under cgroup v1: a folder for each controller, and a v2 folder for pressure."""

from pathlib import Path

from groningen.allocation import Allocations, Measurements
from groningen.processes.cpu_lists import format_list, parse_list
from groningen.services.executor.isolation import kernel_files
from groningen.services.executor.isolation.cgroup import PERIOD_MICROSECONDS, Cgroup

# An absent limit reads as the largest multiple of the page size.
_UNLIMITED_BYTES = 1 << 62
# Memory is charged in batches, so use can stop a little short of the limit.
_FULL_SHARE = 0.97


class CgroupV1(Cgroup):
    def measure(self) -> Measurements:
        stat = self._file("cpu.stat")
        outer_stat = stat.parent.parent / stat.name
        return Measurements(
            cpu_seconds=self._number("cpuacct.usage") / 1e9,
            memory_bytes=self._number("memory.usage_in_bytes"),
            has_reached_memory_limit=self._has_reached_limit(),
            throttled_seconds=kernel_files.counter(stat, "throttled_time") / 1e9,
            outer_throttled_seconds=kernel_files.counter(outer_stat, "throttled_time") / 1e9,
            cpu_stall_seconds=self._stall_seconds("cpu"),
            memory_stall_seconds=self._stall_seconds("memory"),
        )

    def thread_ids(self) -> list[int]:
        return kernel_files.numbers(self._folders["cpu"] / "tasks")

    def cpus(self) -> frozenset[int]:
        return parse_list(kernel_files.read(self._file("cpuset.cpus")))

    def memory_limit(self) -> int | None:
        limit = self._number("memory.limit_in_bytes")
        return limit if limit < _UNLIMITED_BYTES else None

    def was_killed_at_limit(self) -> bool:
        kill_count = kernel_files.counter(self._file("memory.oom_control"), "oom_kill")
        return kill_count > 0 and self._has_reached_limit()

    def _has_reached_limit(self) -> bool:
        peak = self._number("memory.max_usage_in_bytes")
        return peak >= _FULL_SHARE * self._number("memory.limit_in_bytes")

    def _initialise(self) -> None:
        # A new cpuset is empty, and can't be joined.
        self._set("cpuset.mems", format_list(self._platform.nodes))
        self._set("cpuset.cpus", format_list(self._platform.cpus))
        # This setting is inherited, and with the OOM killer off a task would hang at its limit.
        self._set("memory.oom_control", 0)

    def _read_quota(self) -> tuple[int | None, int]:
        quota = self._number("cpu.cfs_quota_us")
        return quota if quota > 0 else None, self._number("cpu.cfs_period_us")

    def _write_quota(self, microseconds: int | None) -> None:
        self._set("cpu.cfs_period_us", PERIOD_MICROSECONDS)
        self._set("cpu.cfs_quota_us", microseconds or -1)

    def _read_shares(self) -> float:
        return self._number("cpu.shares")

    def _write_shares(self, shares: int) -> None:
        self._set("cpu.shares", shares)

    def _write_memory_limit(self, limit: int | None) -> None:
        with_swap = "memory.memsw.limit_in_bytes"
        if not self._file(with_swap).exists():
            self._set("memory.swappiness", 0)
            self._set("memory.limit_in_bytes", limit or -1)
            return
        # The kernel never lets the limit with swap be lower than the limit without.
        for name, value in (
            (with_swap, None),
            ("memory.limit_in_bytes", limit),
            (with_swap, limit),
        ):
            self._set(name, value or -1)

    def _read_cpuset(self) -> Allocations:
        return {
            "cpuset_cpus": format_list(self.cpus()),
            "cpuset_mems": kernel_files.read(self._file("cpuset.mems")),
            "cpuset_memory_migrate": bool(self._number("cpuset.memory_migrate")),
        }

    def _write_cpuset(self, changes: Allocations) -> None:
        # Set this first, so that pages follow a change of nodes in the same round.
        if "cpuset_memory_migrate" in changes:
            self._set("cpuset.memory_migrate", int(changes["cpuset_memory_migrate"]))
        if "cpuset_mems" in changes:
            self._set("cpuset.mems", changes["cpuset_mems"])
        if "cpuset_cpus" in changes:
            self._set("cpuset.cpus", changes["cpuset_cpus"])

    def _file(self, name: str) -> Path:
        return self._folders[name.partition(".")[0]] / name

    def _number(self, name: str) -> int:
        return int(self._file(name).read_text())

    def _set(self, name: str, value: object) -> None:
        kernel_files.write(self._file(name), value)

import abc
import contextlib
import errno
import os
import re
import signal
import time
from collections.abc import Mapping
from pathlib import Path

from groningen.allocation import Allocations, Measurements, Platform
from groningen.processes.cpu_lists import format_list, parse_list
from groningen.services.executor.isolation import kernel_files
from groningen.services.executor.isolation.topology import UNIFIED

# The CFS period that Docker and Kubernetes use.
_PERIOD_MICROSECONDS = 100_000
_MIN_QUOTA_MICROSECONDS = 1000
_SHARES_UNIT = 1000
_MIN_SHARES = 2
_REMOVAL_SECONDS = 2

# An absent limit reads as the largest multiple of the page size.
_UNLIMITED_BYTES = 1 << 62
# Memory is charged in batches, so use can stop a little short of the limit.
_FULL_SHARE = 0.97

# Maps v1's default of 1024 shares to v2's default weight of 100.
_SHARES_PER_WEIGHT = 1024 / 100
_MAX_WEIGHT = 10_000


class Cgroup(abc.ABC):
    """One task's cgroup, for setting limits and reading usage. Methods block and raise OSError."""

    def __init__(self, folders: Mapping[str, Path], platform: Platform) -> None:
        # Without a cpuset controller, the CPU affinity that a joining process must set for itself.
        self.affinity: frozenset[int] = frozenset()
        self._folders = folders
        self._platform = platform
        self._distinct = list(dict.fromkeys(folders.values()))

    def create(self) -> None:
        for folder in self._distinct:
            kernel_files.make_group(folder)
        self._initialise()
        if not self.affinity:
            # Under v1 a new cpuset is empty, and can't be joined.
            self._set("cpuset.mems", format_list(self._platform.nodes))
            self._set("cpuset.cpus", format_list(self._platform.cpus))

    def joining_files(self) -> list[Path]:
        """Return the files to which a process writes its pid to join this cgroup."""
        return [folder / "cgroup.procs" for folder in self._distinct]

    def pids(self) -> list[int]:
        return kernel_files.numbers(self.joining_files()[0])

    def cpus(self) -> frozenset[int]:
        return self.affinity or parse_list(self._text("cpuset.cpus"))

    def read(self) -> Allocations:
        quota, period = self._read_quota()
        allocations: Allocations = {
            "cpu_quota": quota / period / self._platform.cpu_count if quota else 1.0,
            "cpu_shares": self._read_shares() / _SHARES_UNIT,
            "memory_limit": self.memory_limit(),
            "cpuset_cpus": format_list(self.cpus()),
        }
        if not self.affinity:
            allocations["cpuset_mems"] = self._text("cpuset.mems")
            allocations["cpuset_memory_migrate"] = self._read_memory_migrate()
        return allocations

    def write(self, changes: Allocations) -> None:
        if (share := changes.get("cpu_quota")) is not None:
            # Rounded first, or 1/49 of 49 CPUs would be a microsecond short of one.
            quota = int(round(share * _PERIOD_MICROSECONDS * self._platform.cpu_count, 3))
            self._write_quota(max(_MIN_QUOTA_MICROSECONDS, quota) if share < 1 else None)
        if "cpu_shares" in changes:
            self._write_shares(max(_MIN_SHARES, int(changes["cpu_shares"] * _SHARES_UNIT)))
        if "memory_limit" in changes:
            self._write_memory_limit(changes["memory_limit"])
        # Set this first, so that pages follow a change of nodes in the same round.
        if "cpuset_memory_migrate" in changes:
            self._write_memory_migrate(changes["cpuset_memory_migrate"])
        if "cpuset_mems" in changes:
            self._set("cpuset.mems", changes["cpuset_mems"])
        if "cpuset_cpus" in changes and self.affinity:
            self.affinity = parse_list(changes["cpuset_cpus"])
            for thread in self.thread_ids():
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread, self.affinity)
        elif "cpuset_cpus" in changes:
            self._set("cpuset.cpus", changes["cpuset_cpus"])

    def remove(self) -> None:
        """Remove the cgroup, killing any processes that are still in it."""
        deadline = time.monotonic() + _REMOVAL_SECONDS
        while True:
            try:
                for folder in reversed(self._distinct):
                    kernel_files.remove_group(folder)
                return
            except OSError as error:
                if error.errno != errno.EBUSY or time.monotonic() > deadline:
                    raise
            # A process in another PID namespace is listed as 0.
            for pid in filter(None, self.pids()):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.01)

    def _file(self, name: str) -> Path:
        controller = name.partition(".")[0]
        return self._folders[controller if controller in self._folders else UNIFIED] / name

    def _text(self, name: str) -> str:
        return self._file(name).read_text().strip()

    def _set(self, name: str, value: object) -> None:
        kernel_files.write(self._file(name), value)

    def _stall_seconds(self, resource: str) -> float:
        try:
            text = kernel_files.read(self._folders[UNIFIED] / f"{resource}.pressure")
        except (KeyError, OSError):
            return 0
        match = re.search(r"^full .*total=(\d+)", text, re.M)
        return int(match[1]) / 1e6 if match else 0

    @abc.abstractmethod
    def measure(self) -> Measurements:
        """Read the usage counters. `outer_throttled_seconds` is the parent's lifetime total."""

    @abc.abstractmethod
    def thread_ids(self) -> list[int]: ...

    @abc.abstractmethod
    def memory_limit(self) -> int | None: ...

    @abc.abstractmethod
    def was_killed_at_limit(self) -> bool:
        """Return whether a process was killed at this cgroup's own memory limit, not a parent's."""

    @abc.abstractmethod
    def _initialise(self) -> None: ...

    @abc.abstractmethod
    def _read_quota(self) -> tuple[int | None, int]:
        """Return the CPU quota, or None if unlimited, and its period, in microseconds."""

    @abc.abstractmethod
    def _write_quota(self, microseconds: int | None) -> None: ...

    @abc.abstractmethod
    def _read_shares(self) -> float:
        """Return the CPU weight, on the scale of cgroup v1's cpu.shares."""

    @abc.abstractmethod
    def _write_shares(self, shares: int) -> None: ...

    @abc.abstractmethod
    def _write_memory_limit(self, limit: int | None) -> None:
        """Set the memory limit, or lift it if None. A limited task gets no swap."""

    @abc.abstractmethod
    def _read_memory_migrate(self) -> bool: ...

    @abc.abstractmethod
    def _write_memory_migrate(self, migrates: bool) -> None: ...


class CgroupV1(Cgroup):
    """A v1 cgroup. It has a folder for each controller, and a v2 folder for pressure figures."""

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
        # This setting is inherited, and with the OOM killer off a task would hang at its limit.
        self._set("memory.oom_control", 0)

    def _read_quota(self) -> tuple[int | None, int]:
        quota = self._number("cpu.cfs_quota_us")
        return quota if quota > 0 else None, self._number("cpu.cfs_period_us")

    def _write_quota(self, microseconds: int | None) -> None:
        self._set("cpu.cfs_period_us", _PERIOD_MICROSECONDS)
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
        self._set(with_swap, -1)
        self._set("memory.limit_in_bytes", limit or -1)
        self._set(with_swap, limit or -1)

    def _read_memory_migrate(self) -> bool:
        return bool(self._number("cpuset.memory_migrate"))

    def _write_memory_migrate(self, migrates: bool) -> None:
        self._set("cpuset.memory_migrate", int(migrates))

    def _number(self, name: str) -> int:
        return int(self._text(name))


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

    def memory_limit(self) -> int | None:
        limit = self._text("memory.max")
        return None if limit == "max" else int(limit)

    def was_killed_at_limit(self) -> bool:
        return self._memory_events("oom") > 0 and self._memory_events("oom_kill") > 0

    def _initialise(self) -> None:
        if not self._file("cpuset.cpus").exists():
            self.affinity = frozenset(self._platform.cpus)

    def _read_quota(self) -> tuple[int | None, int]:
        quota, period = self._text("cpu.max").split()
        return None if quota == "max" else int(quota), int(period)

    def _write_quota(self, microseconds: int | None) -> None:
        self._set("cpu.max", f"{microseconds or 'max'} {_PERIOD_MICROSECONDS}")

    def _read_shares(self) -> float:
        return int(self._text("cpu.weight")) * _SHARES_PER_WEIGHT

    def _write_shares(self, shares: int) -> None:
        self._set("cpu.weight", min(_MAX_WEIGHT, max(1, round(shares / _SHARES_PER_WEIGHT))))

    def _write_memory_limit(self, limit: int | None) -> None:
        if self._file("memory.swap.max").exists():
            self._set("memory.swap.max", 0 if limit else "max")
        self._set("memory.max", limit or "max")

    def _read_memory_migrate(self) -> bool:
        return True

    def _write_memory_migrate(self, migrates: bool) -> None:
        if not migrates:
            raise OSError(errno.ENOTSUP, "cpuset_memory_migrate can't be False on cgroup v2")

    def _memory_events(self, name: str) -> int:
        return kernel_files.counter(self._file("memory.events"), name)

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
from groningen.services.executor.isolation import kernel_files
from groningen.services.executor.isolation.mounts import UNIFIED

# The CFS period that Docker and Kubernetes use.
PERIOD_MICROSECONDS = 100_000
_MIN_QUOTA_MICROSECONDS = 1000
_SHARES_UNIT = 1000
_MIN_SHARES = 2
_REMOVAL_SECONDS = 2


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

    def joining_files(self) -> list[Path]:
        """Return the files to which a process writes its pid to join this cgroup."""
        return [folder / "cgroup.procs" for folder in self._distinct]

    def pids(self) -> list[int]:
        return kernel_files.numbers(self.joining_files()[0])

    def read(self) -> Allocations:
        quota, period = self._read_quota()
        return {
            "cpu_quota": quota / period / self._platform.cpu_count if quota else 1.0,
            "cpu_shares": self._read_shares() / _SHARES_UNIT,
            "memory_limit": self.memory_limit(),
            **self._read_cpuset(),
        }

    def write(self, changes: Allocations) -> None:
        if (share := changes.get("cpu_quota")) is not None:
            # Rounded first, or 1/49 of 49 CPUs would be a microsecond short of one.
            quota = int(round(share * PERIOD_MICROSECONDS * self._platform.cpu_count, 3))
            self._write_quota(max(_MIN_QUOTA_MICROSECONDS, quota) if share < 1 else None)
        if "cpu_shares" in changes:
            self._write_shares(max(_MIN_SHARES, int(changes["cpu_shares"] * _SHARES_UNIT)))
        if "memory_limit" in changes:
            self._write_memory_limit(changes["memory_limit"])
        self._write_cpuset(changes)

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

    def _stall_seconds(self, resource: str) -> float:
        try:
            text = kernel_files.read(self._folders[UNIFIED] / f"{resource}.pressure")
        except (KeyError, OSError):
            return 0
        match = re.search(r"^full .*total=(\d+)", text, re.M)
        return int(match[1]) / 1e6 if match else 0

    @abc.abstractmethod
    def measure(self) -> Measurements:
        """Read the cgroup's counters.

        The outer throttling is the parent cgroup's lifetime total.
        """

    @abc.abstractmethod
    def thread_ids(self) -> list[int]: ...

    @abc.abstractmethod
    def cpus(self) -> frozenset[int]: ...

    @abc.abstractmethod
    def memory_limit(self) -> int | None: ...

    @abc.abstractmethod
    def was_killed_at_limit(self) -> bool:
        """Tell whether a process was killed at this cgroup's own memory limit, not a parent's."""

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
    def _read_cpuset(self) -> Allocations: ...

    @abc.abstractmethod
    def _write_cpuset(self, changes: Allocations) -> None: ...

import contextlib
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from groningen.allocation import Allocations, Anomaly, Measurements, TaskData
from groningen.processes.kept import Confinement
from groningen.services.executor.isolation.cgroup import Cgroup
from groningen.services.executor.isolation.reports import one_line
from groningen.services.executor.isolation.topology import cpu_times

# Allows for the executor's threads being spread unevenly over its CPUs.
_UNEVENNESS = 2


class Meter:
    """Measures one task between `start` and `stop`. Its methods may be called on any thread."""

    def __init__(self, cgroup: Cgroup, root: Path) -> None:
        # Each function returns the CPU time so far of one of the task's load commands.
        self.loads: list[Callable[[], float]] = []
        self._cgroup = cgroup
        self._root = root
        self._lock = threading.Lock()
        self._is_running = False
        self._latest = Measurements()
        self._busy_seconds = 0.0

    def start(self) -> None:
        with self._lock:
            self._started, self._executor_started = time.monotonic(), time.process_time()
            self._outer_throttled = self._cgroup.measure().outer_throttled_seconds
            self._times = cpu_times(self._root)
            self._is_running = True

    def stop(self) -> None:
        self.read()
        self._is_running = False

    def read(self) -> Measurements:
        with self._lock:
            if self._is_running:
                self._latest = self._measure()
            return self._latest

    def _measure(self) -> Measurements:
        # Accumulate the differences, since the task's CPUs can change between readings.
        before, now = self._times, cpu_times(self._root)
        cpus = self._cgroup.cpus().intersection(before, now)
        own, self._times = self._cgroup.measure(), now
        self._busy_seconds += sum(now[n].busy_seconds - before[n].busy_seconds for n in cpus)
        stolen = sum(now[n].steal_seconds - before[n].steal_seconds for n in cpus)
        share = min(1, _UNEVENNESS * len(cpus) / len(os.sched_getaffinity(0)))
        executor = share * (time.process_time() - self._executor_started)
        return replace(
            own,
            seconds=time.monotonic() - self._started,
            outer_throttled_seconds=own.outer_throttled_seconds - self._outer_throttled,
            steal_seconds=self._latest.steal_seconds + stolen,
            foreign_cpu_seconds=max(0, self._busy_seconds - own.cpu_seconds),
            overhead_cpu_seconds=executor + sum(load() for load in self.loads),
        )


@dataclass(eq=False)
class Task:
    pipeline_id: str
    trial_number: int
    cpu_count: float
    memory_bytes: int
    cgroup: Cgroup
    meter: Meter
    phase: Literal["starting", "running", "ended"] = "starting"
    confinement: Confinement = field(default_factory=Confinement)
    # The values last read back from the kernel.
    allocations: Allocations = field(default_factory=lambda: Allocations())
    anomaly: Anomaly | None = None
    # The memory limit, if the kernel killed one of the task's processes for reaching it.
    fatal_limit_bytes: int | None = None

    @property
    def id(self) -> str:
        return f"{self.pipeline_id}-{self.trial_number}"

    @property
    def disturbance(self) -> str:
        return one_line(self.anomaly.reason) if self.anomaly else ""

    def data(self) -> TaskData:
        return TaskData(
            self.pipeline_id,
            self.trial_number,
            self.cpu_count,
            self.memory_bytes,
            self.phase,
            self.meter.read(),
            self.allocations,
        )

    def note(self, anomaly: Anomaly | None) -> None:
        """Record or clear the allocator's finding of interference, unless a final one is stored."""
        if self.anomaly is None or self.anomaly.is_provisional:
            self.anomaly = anomaly

    def end(self) -> None:
        self.phase = "ended"
        with contextlib.suppress(OSError):
            self.meter.stop()
            if self.cgroup.was_killed_at_limit():
                self.fatal_limit_bytes = self.cgroup.memory_limit()

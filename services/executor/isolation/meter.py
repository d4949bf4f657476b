import os
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from groningen.allocation import CpuTime, Measurements
from groningen.services.executor.isolation.cgroup import Cgroup

# Allows for the executor's threads being spread unevenly over its CPUs.
_UNEVENNESS = 2


class Meter:
    """Measures one task between `start` and `stop`. Its methods may be called on any thread."""

    def __init__(self, cgroup: Cgroup, cpu_times: Callable[[], Mapping[int, CpuTime]]) -> None:
        # Each function returns the CPU time so far of one of the task's load commands.
        self.loads: list[Callable[[], float]] = []
        self._cgroup = cgroup
        self._cpu_times = cpu_times
        self._lock = threading.Lock()
        self._is_running = False
        self._latest = Measurements()
        self._busy_seconds = 0.0

    def start(self) -> None:
        with self._lock:
            self._started, self._executor_started = time.monotonic(), time.process_time()
            self._outer_throttled = self._cgroup.measure().outer_throttled_seconds
            self._times = self._cpu_times()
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
        before, now = self._times, self._cpu_times()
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

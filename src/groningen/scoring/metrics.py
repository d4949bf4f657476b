"""The metrics of a trial. For every one, less is better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from groningen.jvm.flags import HEAP
from groningen.jvm.sizes import megabytes
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.trial_pb2 import Trial

Metrics = Mapping[str, float]

WALL_TIME = "wall_time"
CPU_TIME = "cpu_time"
PEAK_MEMORY = "peak_memory"
LATENCY = "latency"
PAUSE_P99 = "pause_p99"
PAUSE_TOTAL = "pause_total"
MAX_HEAP = "max_heap"

SECONDS = "seconds"
BYTES = "bytes"

# Nobody notices less, so going from 1 ms to 0.01 ms is no hundredfold gain.
_UNNOTICED_SECONDS = 0.010
# The resolution of a GC log. It stands in for zero, so that no pauses is the best score.
SMALLEST_VALUE = 1e-6


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str

    def format(self, value: float) -> str:
        if self.unit == BYTES:
            return megabytes(value)
        if value >= 1:
            return f"{value:,.2f} s"
        return f"{value * 1000:.{0 if value >= 0.1 else 1 if value >= 0.001 else 2}f} ms"


METRICS = {
    WALL_TIME: Metric("wall time", SECONDS),
    CPU_TIME: Metric("CPU time", SECONDS),
    PEAK_MEMORY: Metric("peak memory", BYTES),
    MAX_HEAP: Metric("maximum heap", BYTES),
    LATENCY: Metric("latency", SECONDS),
    PAUSE_P99: Metric("p99 pause", SECONDS),
    "pause_max": Metric("longest pause", SECONDS),
    PAUSE_TOTAL: Metric("total pause", SECONDS),
    "stall_total": Metric("total stall", SECONDS),
}


def measure(trial: Trial) -> dict[str, float]:
    """Every metric of a trial whose logs have been extracted. Of several runs the worst counts."""
    heaps = [int(run.effective_flags[HEAP]) for run in trial.execution.runs if run.tuned]
    return _so_far(trial) | {MAX_HEAP: max(heaps)}


def lower_bounds(trial: Trial) -> dict[str, float]:
    """Of a trial that was cut off. Memory can pass its cutoff before anything else has shown."""
    if trial.execution.detail == PEAK_MEMORY:
        return {PEAK_MEMORY: trial.execution.peak_memory_bytes}
    return {name: value for name, value in _so_far(trial).items() if value}


def _so_far(trial: Trial) -> dict[str, float]:
    execution, logs = trial.execution, list(trial.gc_summaries.values()) or [GcSummary()]
    return {
        WALL_TIME: execution.wall_seconds,
        CPU_TIME: execution.cpu_seconds,
        PEAK_MEMORY: execution.peak_memory_bytes,
        LATENCY: max(log.interruption_p99_seconds for log in logs) + _UNNOTICED_SECONDS,
        PAUSE_P99: max(log.pause_p99_seconds for log in logs),
        "pause_max": max(log.pause_max_seconds for log in logs),
        PAUSE_TOTAL: sum(log.pause_total_seconds for log in logs),
        "stall_total": sum(log.stall_total_seconds for log in logs),
    }


def log_of(metrics: Metrics, name: str) -> float:
    return math.log(max(metrics[name], SMALLEST_VALUE))

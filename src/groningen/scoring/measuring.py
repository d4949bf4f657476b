"""Computes a trial's metrics from its raw measurements."""

from collections.abc import Sequence

from groningen.hotspot.flags import HEAP
from groningen.scoring import metrics as m
from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.trial_pb2 import Trial, Window

# This is added to latency, so that going from 1 ms to 0.01 ms isn't a hundredfold gain.
_LATENCY_OFFSET_SECONDS = 0.010


def measure(trial: Trial) -> dict[str, float]:
    """Return every metric of a trial whose GC logs have been parsed.

    If it had several JVM runs, totals are summed and every other metric takes the worst run.
    """
    execution, logs = trial.execution, measured_logs(trial)
    heaps = [int(run.effective_flags[HEAP]) for run in execution.runs if run.tuned]
    is_server = execution.HasField("window")
    found = window_metrics(execution.window, logs) if is_server else _batch_metrics(trial)
    return found | {m.MAX_HEAP: max(heaps)}


def measured_logs(trial: Trial) -> list[GcSummary]:
    """Return a trial's GC summaries. For a server, they cover only the measured window."""
    if not trial.execution.HasField("window"):
        return list(trial.gc_summaries.values())
    log = trial.gc_summaries.get(trial.execution.window.run_number)
    return [log.window] if log else []


def stopped_seconds(logs: Sequence[GcSummary]) -> float:
    return sum(
        log.pause_total_seconds + log.stall_total_seconds + log.pacing_total_seconds for log in logs
    )


def window_metrics(window: Window, logs: Sequence[GcSummary]) -> dict[str, float]:
    """Return the metrics of a server's window. Those that the server reports override ours."""
    load = (window.cpu_seconds + stopped_seconds(logs)) / window.seconds
    found = pause_metrics(logs) | {
        m.TIME_TO_READY: window.ready_seconds,
        m.PEAK_MEMORY: window.peak_memory_bytes,
        m.CPU_LOAD: load,
    }
    if rate := window.metrics.get(m.REQUEST_RATE):
        found[m.REQUEST_COST] = load / rate
    return found | dict(window.metrics)


def pause_metrics(logs: Sequence[GcSummary]) -> dict[str, float]:
    logs = logs or [GcSummary()]
    return {
        m.LATENCY: max(log.interruption_p99_seconds for log in logs) + _LATENCY_OFFSET_SECONDS,
        m.PAUSE_P99: max(log.pause_p99_seconds for log in logs),
        m.PAUSE_MAX: max(log.pause_max_seconds for log in logs),
        m.PAUSE_TOTAL: sum(log.pause_total_seconds for log in logs),
        m.STALL_TOTAL: sum(log.stall_total_seconds for log in logs),
    }


def _batch_metrics(trial: Trial) -> dict[str, float]:
    return pause_metrics(measured_logs(trial)) | {
        m.WALL_TIME: trial.execution.wall_seconds,
        m.CPU_TIME: trial.execution.cpu_seconds,
        m.PEAK_MEMORY: trial.execution.peak_memory_bytes,
    }

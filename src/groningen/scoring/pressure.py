"""Measures how hard the garbage collector had to work, from a trial's GC logs."""

from groningen.scoring.measuring import measured_logs, stopped_seconds
from groningen.v1.hypothesizer_pb2 import GcPressure
from groningen.v1.trial_pb2 import Trial

# A program that GC stops for this share of its time would gain from a larger heap.
BUSY_SHARE = 0.10
# Stalls are summed over threads, so they can come to more than the whole run.
_MAX_STOPPED_SHARE = 0.9


def pressure_of(trial: Trial) -> GcPressure:
    pressure, logs = GcPressure(), measured_logs(trial)
    for log in logs:
        if log.allocation_bytes_per_second > pressure.allocation_bytes_per_second:
            pressure.allocation_bytes_per_second = log.allocation_bytes_per_second
            pressure.promotion_bytes_per_second = log.promotion_bytes_per_second
    if stopped := stopped_seconds(logs):
        seconds = trial.execution.window.seconds or trial.execution.wall_seconds
        pressure.stopped_share = min(stopped / max(seconds, stopped), _MAX_STOPPED_SHARE)
    return pressure

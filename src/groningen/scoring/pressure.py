"""How hard the collector had to work, from a trial's GC logs."""

from groningen.v1.hypothesizer_pb2 import GcPressure
from groningen.v1.trial_pb2 import Trial

# Stopped for this share of its time, a program would gain from more room.
BUSY_SHARE = 0.10
# Stopped for less than this, it has room to spare.
IDLE_SHARE = 0.03
# Stalls are summed over threads, so they can come to more than the whole run.
_MOST_STOPPED_SHARE = 0.9


def pressure_of(trial: Trial) -> GcPressure:
    pressure, stopped_seconds = GcPressure(), 0.0
    for log in trial.gc_summaries.values():
        stopped_seconds += log.pause_total_seconds + log.stall_total_seconds
        stopped_seconds += log.pacing_total_seconds
        pressure.distress_count += (
            log.full_collection_count
            - log.explicit_full_collection_count
            + log.stall_count
            + log.degenerated_collection_count
            + log.evacuation_failure_count
        )
        if log.allocation_bytes_per_second > pressure.allocation_bytes_per_second:
            pressure.allocation_bytes_per_second = log.allocation_bytes_per_second
            pressure.promotion_bytes_per_second = log.promotion_bytes_per_second
    if stopped_seconds:
        share = stopped_seconds / max(trial.execution.wall_seconds, stopped_seconds)
        pressure.stopped_share = min(share, _MOST_STOPPED_SHARE)
    return pressure

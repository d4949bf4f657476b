"""Derives metrics of the garbage collector's workload from a trial's GC logs."""

from groningen.gclog import peak_live_set
from groningen.scoring import metrics as m
from groningen.scoring.measuring import measured_logs
from groningen.v1.trial_pb2 import Trial


def gc_work(trial: Trial) -> dict[str, float]:
    """Return the live set, allocation and promotion metrics that the trial's GC logs show.

    Allocation is per run for a batch job, and per request for a server.
    """
    logs, execution, work = measured_logs(trial), trial.execution, {}
    if live_set := max(map(peak_live_set, logs), default=0):
        work[m.LIVE_SET] = float(live_set)
        work[m.PROMOTION_RATE] = max(log.promotion_bytes_per_second for log in logs)
    if not execution.HasField("window"):
        if allocated := sum(log.allocated_bytes for log in logs):
            work |= {m.ALLOCATION: allocated, m.ALLOCATION_RATE: allocated / execution.wall_seconds}
    elif rate := sum(log.allocation_bytes_per_second for log in logs):
        work[m.ALLOCATION_RATE] = rate
        if requests := execution.window.metrics.get(m.REQUEST_RATE):
            work[m.ALLOCATION] = rate / requests
    return work

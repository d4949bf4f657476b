"""Estimates a program's live set from its GC logs. The lowest allowed heap is a multiple of it."""

from collections.abc import Iterable, Sequence

from groningen.v1.gc_pb2 import GcSummary
from groningen.v1.trial_pb2 import Trial

# With fewer collections than this, a run may well have had none near its peak.
_WELL_SAMPLED_COUNT = 10
# If the heap never grew beyond this many times what a collection left, no large peak went unseen.
_CLOSELY_SAMPLED_RATIO = 1.5
# Runs on the same flags leave different amounts of garbage, though they do the same work.
_SAME_SIZE_RATIO = 1.5


def largest_live_set(trials: Iterable[Trial], reference_arm_id: str) -> int:
    """Return the largest live set, in bytes, of these trials' runs, or 0 if none ever collected.

    A collection of the whole heap measures the live set, but only at that moment. Other collections
    give an upper bound, and the tightest bound may come from a run that held little data. So the
    bound is raised by as much as the runs of the reference arm differ in size.
    """
    trials = [each for each in trials if each.gc_summaries]
    complete = [each for each in trials if each.validity.metrics]
    bound = _tightest_bound([_largest_run(each) for each in complete])
    alike = [_largest_run(each) for each in complete if each.arm_id == reference_arm_id]
    logs = (log for each in trials for log in each.gc_summaries.values())
    return max(measured_live_set(logs), bound + _difference_in_size(alike))


def measured_live_set(logs: Iterable[GcSummary]) -> int:
    """Return the most live bytes that any collection of the whole heap found."""
    return max((log.measured_live_set_bytes for log in logs), default=0)


def _largest_run(trial: Trial) -> GcSummary:
    return max(trial.gc_summaries.values(), key=lambda log: log.heap_after_max_bytes)


def _tightest_bound(logs: Sequence[GcSummary]) -> int:
    """Return the lowest upper bound on the live set, in bytes, that any of the runs gives.

    A run's bound is its highest heap use after a collection, which includes old garbage but can
    miss a peak between collections. So runs that collected often enough to show any peak are
    preferred, unless another run's heap never held as much.
    """
    needed = min(max((log.collection_count for log in logs), default=0), _WELL_SAMPLED_COUNT)
    logs = [log for log in logs if log.collection_count >= needed]
    bounds = [
        (e.heap_after_max_bytes, max(e.heap_before_max_bytes, e.heap_after_max_bytes)) for e in logs
    ]
    close = [left for left, used in bounds if used <= _CLOSELY_SAMPLED_RATIO * left]
    if not close:
        return min((left for left, _ in bounds), default=0)
    return min(*close, *(used for _, used in bounds))


def _difference_in_size(logs: Sequence[GcSummary]) -> int:
    """Return the range of the runs' peak heap use after GC, in bytes, or 0 if they are alike.

    The result is capped by how much more the largest run allocated.
    """
    collected = (log for log in logs if log.collection_count)
    logs = sorted(collected, key=lambda log: log.heap_after_max_bytes)
    if not logs or logs[-1].heap_after_max_bytes < _SAME_SIZE_RATIO * logs[0].heap_after_max_bytes:
        return 0
    held = logs[-1].heap_after_max_bytes - logs[0].heap_after_max_bytes
    return max(0, min(held, logs[-1].allocated_bytes - logs[0].allocated_bytes))


def keeps_growing(logs: Sequence[GcSummary]) -> bool:
    """Return whether the live set kept growing within at least two runs, and most that show it."""
    # A server's start-up says nothing either way.
    showing = [
        log
        for log in logs
        if (log.window if log.HasField("window") else log).estimated_live_set_bytes
    ]
    return sum(log.live_set_growing for log in showing) > max(1, len(showing) / 2)

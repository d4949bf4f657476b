"""Checks that a run did the same work as the baseline's runs."""

import statistics
from collections.abc import Iterator, Sequence

from groningen.hotspot.flags import RENEW_ARCHIVE
from groningen.reasons import make_reason
from groningen.scoring.same_output import lost_line, output_difference
from groningen.sizes import MIB
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import Execution, Trial

# On any collector, the same work allocates at least this share of what the baseline does.
_MIN_ALLOCATION_SHARE = 0.8
# With smaller object headers or references, the share can be this low.
_MIN_SHARE_IN_ANOTHER_LAYOUT = 0.5
_MAX_ALLOCATION_FACTOR = 2.5
_ALLOCATION_RESOLUTION = 16 * MIB
_LAYOUT_SWITCHES = ("UseZGC", "UseCompressedOops", "UseCompactObjectHeaders")
# Runs of the same work on the same flags stay above these shares of one another.
_MIN_OWN_ALLOCATION_SHARE = 0.9
_MIN_MEMORY_SHARE = 0.85
_MIN_CPU_SHARE = 0.7
_MIN_WALL_SHARE = 0.5
# Below these shares, a run counts as doing less work even if its output is the same.
_CLEAR_MEMORY_SHARE = 0.65
_CLEAR_CPU_SHARE = 0.4
_CLEAR_CPU_SECONDS = 0.3


def new_exception(baselines: Sequence[Execution], execution: Execution) -> str:
    """Return the first line of an uncaught exception whose class no baseline run had, or ""."""
    known = {name for each in baselines for name in each.work.uncaught_exceptions}
    found = sorted(execution.work.uncaught_exceptions.items())
    return next((line or name for name, line in found if name not in known), "")


def work_difference(baselines: Sequence[Trial], trial: Trial) -> Reason | None:
    """Return how a batch job's run departs from what is stable in the baseline's, or None."""
    executions = [each.execution for each in baselines]
    found = visible_difference(executions, trial.execution)
    return found or _allocation_difference(baselines, trial)


def visible_difference(baselines: Sequence[Execution], execution: Execution) -> Reason | None:
    """Return how a run's status or output departs from the baseline's stable parts, or None."""
    found = list(_visible_differences(baselines, execution))
    return make_reason("DIFFERENCES", parts=found) if found else None


def shortfall(baselines: Sequence[Trial], trial: Trial) -> Reason | None:
    """Return how a later run of the baseline did less than the earlier ones, or None.

    A difference counts only if the run also allocated less or used less memory. Otherwise it
    shows just that the baseline is less stable than it seemed.
    """
    allocated, min_allocated = _allocated(trial), min(map(_allocated, baselines))
    min_memory = min(each.execution.peak_memory_bytes for each in baselines)
    is_less = (
        0 < allocated < _MIN_OWN_ALLOCATION_SHARE * min_allocated
        or trial.execution.peak_memory_bytes < _MIN_MEMORY_SHARE * min_memory
    )
    return work_difference(baselines, trial) if is_less else None


def shortfall_after_first(first: Execution, later: Sequence[Execution]) -> Reason | None:
    """Return how all later runs of a command did less work than its first run, or None."""
    memory = max(each.peak_memory_bytes for each in later)
    first_cpu, cpu = _user_seconds(first), max(map(_user_seconds, later))
    wall = max(each.wall_seconds for each in later)
    has_less_memory = memory < _MIN_MEMORY_SHARE * first.peak_memory_bytes
    has_less_cpu = cpu < _MIN_CPU_SHARE * first_cpu
    figures = make_reason(
        "FIRST_RUN_USED_MORE",
        first_seconds=first_cpu,
        first_bytes=first.peak_memory_bytes,
        later_seconds=cpu,
        later_bytes=memory,
    )
    is_less = has_less_memory or has_less_cpu or wall < _MIN_WALL_SHARE * first.wall_seconds
    if is_less and (visible := printed_differently(first, later)):
        return make_reason("DIFFERENCES", parts=[figures, visible])
    is_clear = has_less_cpu and memory < _CLEAR_MEMORY_SHARE * first.peak_memory_bytes
    is_clear |= cpu < min(_CLEAR_CPU_SHARE * first_cpu, first_cpu - _CLEAR_CPU_SECONDS)
    # A first run that writes a class archive costs more, though the program does the same work.
    return figures if is_clear and not any(RENEW_ARCHIVE in e.flags for e in first.runs) else None


def printed_differently(first: Execution, later: Sequence[Execution]) -> Reason | None:
    """Return how a first run's output or status differs from that of later ones, or None."""
    if not all(each.work.HasField("stdout") for each in (first, *later)):
        return None
    lost = lost_line(first.work.stdout, [each.work.stdout for each in later])
    lost = lost or lost_line(first.work.stderr, [each.work.stderr for each in later])
    found = next(_visible_differences(later, first), None)
    return lost or (found and make_reason("FIRST_RUN_DIFFERS", difference=found))


def _user_seconds(execution: Execution) -> float:
    """Return a run's user CPU time. System time is left out, as cold caches inflate it."""
    return execution.cpu_seconds - execution.system_seconds


def _visible_differences(baselines: Sequence[Execution], execution: Execution) -> Iterator[Reason]:
    statuses = {each.exit_status for each in baselines}
    if len(statuses) == 1 and execution.exit_status not in statuses:
        yield make_reason(
            "EXIT_STATUS_DIFFERS", status=execution.exit_status, usual_status=min(statuses)
        )
    if not (read := [each for each in baselines if each.work.HasField("stdout")])[1:]:
        return
    seconds = statistics.median(each.wall_seconds for each in read), execution.wall_seconds
    for stream in ("stdout", "stderr"):
        usual = [getattr(each.work, stream) for each in read]
        if found := output_difference(usual, getattr(execution.work, stream), *seconds):
            yield found


def _allocated(trial: Trial) -> int:
    return sum(log.allocated_bytes for log in trial.gc_summaries.values())


def _object_layout(trial: Trial) -> tuple[bool, ...]:
    """Return the switches that decide how large the tuned JVM's objects are."""
    tuned = [run.effective_flags for run in trial.execution.runs if run.tuned]
    return tuple(any(each.get(name) == "true" for each in tuned) for name in _LAYOUT_SWITCHES)


def _allocation_difference(baselines: Sequence[Trial], trial: Trial) -> Reason | None:
    usual, own = sorted(map(_allocated, baselines)), _allocated(trial)
    if not (usual[0] and own):
        return None
    spread = usual[-1] / usual[0]
    is_same_layout = _object_layout(trial) == _object_layout(baselines[0])
    share = _MIN_ALLOCATION_SHARE if is_same_layout else _MIN_SHARE_IN_ANOTHER_LAYOUT
    low = share * usual[0] / spread - _ALLOCATION_RESOLUTION
    high = _MAX_ALLOCATION_FACTOR * usual[-1] * spread + 4 * _ALLOCATION_RESOLUTION
    if low <= own <= high:
        return None
    return make_reason(
        "ALLOCATION_DIFFERS", allocated_bytes=own, usual_bytes=statistics.median(usual)
    )

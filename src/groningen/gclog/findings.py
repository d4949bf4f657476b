from collections.abc import Iterator

from groningen.quantities import count, duration, size
from groningen.v1.gc_pb2 import Collector, GcFinding, GcSummary

_HIGH_PAUSED_FRACTION = 0.05
_LONG_PAUSE_SECONDS = 1.0
_SLOW_SAFEPOINT_SECONDS = 0.1
_HIGH_PACING_FRACTION = 0.01
_HIGH_HUMONGOUS_FRACTION = 0.1
_CROWDED_HEAP_FRACTION = 0.7
# A heap is far too large at this many times its live set, if the excess is worth saving.
_OVERSIZED_FACTOR = 6
_AMPLE_FACTOR = 3
_MIN_EXCESS_BYTES = 256 * 1024**2

_Findings = Iterator[tuple[str, str]]


def find_problems(summary: GcSummary) -> list[GcFinding]:
    """Return the problems that the summary shows, starting with any defects of the log itself."""
    checks = (_check_log, _check_collections, _check_heap, _check_stalls, _check_pauses)
    return [GcFinding(code=code, message=text) for check in checks for code, text in check(summary)]


def _check_log(log: GcSummary) -> _Findings:
    if log.unparsed_line_count:
        yield (
            "unparsed_lines",
            f"{count(log.unparsed_line_count, 'GC-like line')} couldn't be understood, "
            "so pauses may be missing from these figures.",
        )
    if log.oversized_line_count:
        yield "oversized_lines", f"Skipped {count(log.oversized_line_count, 'line')} of over 1 MiB."
    if log.missing_collection_count:
        yield (
            "missing_collections",
            f"The log's numbering skips {count(log.missing_collection_count, 'collection')}. "
            "A file of the rotated set may be missing, or lines were dropped.",
        )
    if log.collector == Collector.COLLECTOR_ZGC and log.collection_count and not log.pause_count:
        yield "pauses_not_logged", "ZGC's pauses aren't in this log. -Xlog:gc* includes them."
    if log.cut_record_count:
        yield (
            "cut_records",
            f"Left out {count(log.cut_record_count, 'record')} that the start or the end of the "
            "log cut in two.",
        )
    if log.clock_jump_count:
        yield (
            "clock_jumps",
            f"The log's clock goes back {count(log.clock_jump_count, 'time')}. Durations are "
            "unaffected; the elapsed time and the rates are approximate.",
        )


def _check_collections(log: GcSummary) -> _Findings:
    if log.out_of_memory_count:
        yield (
            "out_of_memory",
            f"The JVM ran out of heap {count(log.out_of_memory_count, 'time')}. Raise -Xmx.",
        )
    if forced := log.full_collection_count - log.explicit_full_collection_count:
        yield "full_collections", _describe_full_collections(log, forced)
    if log.explicit_full_collection_count:
        yield (
            "explicit_collections",
            f"System.gc() or a tool asked for "
            f"{count(log.explicit_full_collection_count, 'full collection')}. If the program "
            "doesn't need them, -XX:+DisableExplicitGC ignores its calls.",
        )
    failures = (
        (log.evacuation_failure_count, "evacuation failure", "G1 had no room for live objects"),
        (log.promotion_failure_count, "promotion failure", "the old generation had no room"),
        (log.concurrent_mode_failure_count, "concurrent mode failure", "CMS finished too late"),
        (log.degenerated_collection_count, "degenerated collection", "Shenandoah fell behind"),
    )
    for number, noun, meaning in failures:
        if number:
            yield (
                noun.replace(" ", "_") + "s",
                f"{count(number, noun)}: {meaning}. A larger heap usually ends these.",
            )
    if log.humongous_collection_count > _HIGH_HUMONGOUS_FRACTION * log.collection_count:
        yield (
            "humongous_allocations",
            f"Objects of half a region or more set off "
            f"{count(log.humongous_collection_count, 'pause')}. Raise -XX:G1HeapRegionSize.",
        )


def _describe_full_collections(log: GcSummary, forced: int) -> str:
    seen = f"{count(forced, 'full collection')} stopped the program"
    if forced == log.full_collection_count:
        seen += f" for {duration(log.full_collection_total_seconds)} in all"
    if any(group.kind == "full" and "Metadata" in group.cause for group in log.pause_groups):
        return f"{seen}. Metaspace set off some or all of them: raise -XX:MetaspaceSize."
    if log.collector in (Collector.COLLECTOR_SERIAL, Collector.COLLECTOR_PARALLEL):
        return (
            f"{seen}. This collector has no other way to clear the old generation: a larger heap "
            "makes them rarer, and G1 or ZGC avoids them."
        )
    return f"{seen}. The heap filled up before it could be cleared otherwise: try a larger one."


def _check_heap(log: GcSummary) -> _Findings:
    if log.live_set_growing:
        yield (
            "growing_live_set",
            f"The live set is growing, by {size(log.live_set_trend_bytes_per_second * 60)} a "
            "minute. Unless the program is still loading its data, look for a memory leak.",
        )
    heap = log.heap_limit_bytes or log.heap_capacity_max_bytes
    if heap and log.measured_live_set_bytes > _CROWDED_HEAP_FRACTION * heap:
        yield (
            "heap_too_small",
            f"Live data reached {size(log.measured_live_set_bytes)} of a {size(heap)} heap, which "
            "leaves the collector little room. Raise -Xmx to at least "
            f"{size(1.5 * log.measured_live_set_bytes)}.",
        )
    live = peak_live_set(log)
    committed = log.heap_capacity_max_bytes
    is_roomy = committed >= max(_OVERSIZED_FACTOR * live, _AMPLE_FACTOR * live + _MIN_EXCESS_BYTES)
    if live and is_roomy and not (log.live_set_growing or log.out_of_memory_count):
        yield (
            "heap_too_large",
            f"The heap is far larger than its data: {size(committed)} committed, for at most "
            f"{size(live)} that stayed live. If this log covers peak load, about "
            f"{size(_AMPLE_FACTOR * live)} would do, at the price of more frequent collections.",
        )


def _check_stalls(log: GcSummary) -> _Findings:
    if log.stall_count:
        yield (
            "allocation_stalls",
            f"{count(log.stall_count, 'allocation stall')} held threads up for "
            f"{duration(log.stall_total_seconds)} in all, and {duration(log.stall_max_seconds)} at "
            "most. Pause times don't show this. Give ZGC a larger heap or more -XX:ConcGCThreads.",
        )
    if log.pacing_total_seconds > _HIGH_PACING_FRACTION * log.elapsed_seconds:
        yield (
            "allocation_pacing",
            f"Shenandoah slowed allocating threads by {duration(log.pacing_total_seconds)} in all "
            "to keep up. Pause times don't show this. Give it a larger heap.",
        )


def _check_pauses(log: GcSummary) -> _Findings:
    if log.paused_share > _HIGH_PAUSED_FRACTION:
        yield (
            "high_pause_share",
            f"The program was paused for {log.paused_share:.1%} of the time. A larger heap or "
            "young generation makes collections rarer.",
        )
    if log.pause_max_seconds >= _LONG_PAUSE_SECONDS:
        yield (
            "long_pause",
            f"The longest pause took {duration(log.pause_max_seconds)}, enough to trip timeouts "
            "and health checks.",
        )
    if log.starved_pause_count:
        yield (
            "starved_pauses",
            f"In {count(log.starved_pause_count, 'pause')} the collector waited longer than it "
            "worked. Look for swapping, a CPU limit, a busy host or a slow log disk.",
        )
    if log.time_to_safepoint_max_seconds >= _SLOW_SAFEPOINT_SECONDS:
        yield (
            "slow_safepoint",
            f"Threads took up to {duration(log.time_to_safepoint_max_seconds)} to stop, which "
            "pause times don't show. Look for long counted loops or a starved host.",
        )


def peak_live_set(log: GcSummary) -> int:
    """Return the most data that stayed live, in bytes, erring high; 0 if nothing was collected.

    The heap after a young collection includes old garbage, so it can be far too high. It is used
    only if the log has no better estimate: the old generation was never collected, or only for
    metadata or on request, which is often just at start-up.
    """
    bound = log.estimated_live_set_bytes or log.heap_after_max_bytes
    return max(log.measured_live_set_bytes, bound)

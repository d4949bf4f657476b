import datetime
from collections.abc import Iterator, Sequence

from groningen.gclog import peak_live_set
from groningen.quantities import count, duration, size
from groningen.v1.gc_pb2 import Collector, GcRun, GcSummary, LogFormat

_COLLECTORS = {
    Collector.COLLECTOR_UNSPECIFIED: "not shown",
    Collector.COLLECTOR_SERIAL: "Serial",
    Collector.COLLECTOR_PARALLEL: "Parallel",
    Collector.COLLECTOR_CMS: "CMS",
    Collector.COLLECTOR_G1: "G1",
    Collector.COLLECTOR_ZGC: "ZGC",
    Collector.COLLECTOR_SHENANDOAH: "Shenandoah",
    Collector.COLLECTOR_EPSILON: "Epsilon",
}
_LAST_PRINTABLE_UNIX_SECONDS = 253_402_300_799

_Rows = Iterator[tuple[str, str]]


def overview(log: GcSummary) -> list[tuple[str, str]]:
    """Return a GC log's summary as (label, text) rows. An empty label continues the row above."""
    rows = [*_describe_jvm(log), *_describe_time(log), *_describe_memory(log)]
    return [(label, text) for label, text in rows if text]


def _describe_jvm(log: GcSummary) -> _Rows:
    syntax = "legacy" if log.format == LogFormat.LOG_FORMAT_LEGACY else "unified"
    yield "Collector", _COLLECTORS[log.collector]
    yield "JVM", log.java_version
    yield "Flags", " ".join(log.jvm_flags)
    span = duration(log.elapsed_seconds) if log.elapsed_seconds else "no time stamps"
    yield "Log", f"{syntax} format, {count(log.run_count, 'JVM run')}, {span}"


def _describe_time(log: GcSummary) -> _Rows:
    if log.pause_count:
        share = f", {log.paused_share:.2%} of the time" if log.elapsed_seconds else ""
        yield "Pauses", f"{log.pause_count:,}, {duration(log.pause_total_seconds)} in all{share}"
        lengths = {
            "median": log.pause_p50_seconds,
            "p90": log.pause_p90_seconds,
            "p99": log.pause_p99_seconds,
            "longest": log.pause_max_seconds,
        }
        yield "", ", ".join(f"{name} {duration(seconds)}" for name, seconds in lengths.items())
    else:
        yield "Pauses", "none"
    yield "Top phases", ", ".join(f"{p.name} {duration(p.total_seconds)}" for p in log.phases[:3])
    waits = (
        ("Allocation stalls", log.stall_count, log.stall_total_seconds),
        ("Relocation stalls", log.relocation_stall_count, log.relocation_stall_total_seconds),
        ("Safepoints", log.safepoint_count, log.safepoint_total_seconds),
    )
    for label, number, seconds in waits:
        if number:
            yield label, f"{number:,}, {duration(seconds)} in all"
    if log.pacing_total_seconds:
        yield "Pacing", f"{duration(log.pacing_total_seconds)} in all"


def _describe_memory(log: GcSummary) -> _Rows:
    def sizes(*figures: tuple[float, str]) -> str:
        return ", ".join(words.format(size(figure)) for figure, words in figures if figure >= 1)

    limit = log.heap_limit_bytes, "limit {}"
    committed = log.heap_capacity_max_bytes, "up to {} committed"
    left = log.heap_after_max_bytes, "up to {} left by a collection"
    yield "Heap", sizes(limit, committed, left)
    measured, peak = log.measured_live_set_bytes, peak_live_set(log)
    if log.estimated_live_set_bytes or peak == measured:
        bound = (peak if peak > measured else 0, "at most {} after concurrent collections")
        yield "Live set", sizes((measured, "{} measured"), bound)
    else:
        yield "Live set", f"at most {size(peak)}; the old generation wasn't collected under load"
    yield "Metaspace", sizes((log.metaspace_max_bytes, "up to {}"))
    allocated = log.allocation_bytes_per_second, "{}/s allocated"
    yield "Rates", sizes(allocated, (log.promotion_bytes_per_second, "{}/s promoted"))


def pause_rows(log: GcSummary) -> Iterator[Sequence[str]]:
    for group in log.pause_groups:
        times = map(duration, (group.total_seconds, group.max_seconds))
        yield group.kind.replace("_", " "), group.cause, f"{group.pause_count:,}", *times


def run_rows(log: GcSummary) -> Iterator[Sequence[str]]:
    for number, run in enumerate(log.runs, start=1):
        span = _start_of(run), duration(run.elapsed_seconds)
        times = map(duration, (run.pause_total_seconds, run.pause_max_seconds))
        yield str(number), _COLLECTORS[run.collector], *span, f"{run.pause_count:,}", *times


def _start_of(run: GcRun) -> str:
    if 0 < run.first_unix_seconds < _LAST_PRINTABLE_UNIX_SECONDS:
        start = datetime.datetime.fromtimestamp(run.first_unix_seconds, datetime.UTC)
        return f"{start:%Y-%m-%d %H:%M:%S}Z"
    if run.HasField("first_uptime_seconds"):
        return f"uptime {duration(run.first_uptime_seconds)}"
    return ""

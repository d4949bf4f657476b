"""Reads whole GC logs: one file, or a rotated set in any order."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from groningen import _gclog
from groningen.errors import InputError
from groningen.gclog.events import Events
from groningen.gclog.findings import find_problems
from groningen.gclog.parser import read_summary, take_events
from groningen.gclog.rotation import in_time_order
from groningen.gclog.sources import Source
from groningen.quantities import spelled_out
from groningen.v1.gc_pb2 import GcSummary

# They are all open at once, since a pipe can't be opened again after its start has been read.
MAX_FILES = 500
_MAX_NAMED_ORIGINS = 8


def summarize_files(
    paths: Sequence[Path | str],
    *,
    on_events: Callable[[Events], None] | None = None,
    on_progress: Callable[[int, int | None], None] | None = None,
) -> GcSummary:
    """Parse the GC log in `paths` and return its figures and findings. `-` is standard input.

    `on_events` gets the events, a batch at a time. `on_progress` gets the bytes read so far and
    their total, which is None for a pipe. Raises `InputError` if a file can't be read, isn't a
    HotSpot GC log, or mixes the lines of several JVMs.
    """
    parser = _gclog.Parser(keep_events=on_events is not None)
    with contextlib.ExitStack() as open_files:
        sources = _open_all(paths, open_files)
        sizes = [source.size for source in sources if source.size is not None]
        total = sum(sizes) if len(sizes) == len(sources) else None
        done = 0
        report = on_progress or (lambda done, total: None)
        for source in in_time_order(sources, lambda: report(0, total)):
            gc_lines_before = parser.gc_line_count()
            for chunk, position in source.chunks():
                parser.feed(chunk)
                _refuse_mixed_origins(parser, source)
                if on_events and parser.gc_line_count():
                    on_events(take_events(parser))
                report(done + position, total)
            done += position
            parser.end_file()
            _refuse_mixed_origins(parser, source)
            if parser.gc_line_count() == gc_lines_before:
                raise InputError(
                    f"{source.name} is not a GC log: no line in it is a HotSpot GC record. "
                    "A JVM writes one with -Xlog:gc*:file=gc.log (JDK 8: -Xloggc:gc.log)."
                )
    parser.finish()
    if on_events:
        on_events(take_events(parser))
    summary = read_summary(parser)
    summary.findings.extend(find_problems(summary))
    return summary


def read_events(paths: Sequence[Path | str]) -> Events:
    """Return every event of the GC log in `paths`, all in memory at once."""
    batches: list[Events] = []
    summarize_files(paths, on_events=batches.append)
    return Events.concatenate(batches)


def _open_all(paths: Sequence[Path | str], open_files: contextlib.ExitStack) -> list[Source]:
    if not 0 < len(paths) <= MAX_FILES:
        raise InputError(f"Name from 1 to {MAX_FILES} log files, not {len(paths)}.")
    opened = [Source(path, open_files) for path in dict.fromkeys(map(Path, paths))]
    # A file that was just rotated may be empty, and a link may name a file of the set again.
    sources = {source.identity: source for source in opened if not source.is_empty}
    if not sources:
        subject = opened[0].name if len(opened) == 1 else "Each of these files"
        raise InputError(f"{subject} is empty.")
    return list(sources.values())


def _refuse_mixed_origins(parser: _gclog.Parser, source: Source) -> None:
    if origins := [spelled_out(origin) for origin in parser.mixed_origins()]:
        more = ", ..." if len(origins) > _MAX_NAMED_ORIGINS else ""
        raise InputError(
            f"{source.name} mixes the GC logs of JVMs that ran side by side: "
            f"{', '.join(origins[:_MAX_NAMED_ORIGINS])}{more}. Read one at a time: fetch the log "
            "of one pod, service or process, or pick its lines out with grep -F."
        )

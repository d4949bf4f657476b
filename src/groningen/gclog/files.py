"""Summarizes GC log files."""

from collections.abc import Sequence
from pathlib import Path

from groningen import _gclog
from groningen.errors import InputError
from groningen.gclog.parser import read_summary
from groningen.v1.gc_pb2 import GcSummary


def summarize_files(paths: Sequence[Path]) -> GcSummary:
    """The figures of plain log files, read in the order given."""
    parser = _gclog.Parser(keep_events=False)
    for path in paths:
        try:
            with path.open("rb") as file:
                while chunk := file.read(1 << 18):
                    parser.feed(chunk)
        except OSError as error:
            raise InputError(f"Can't read {path}: {error.strerror}.") from error
        parser.end_file()
    parser.finish()
    if not parser.gc_line_count():
        raise InputError(f"{paths[0]} is not a GC log.")
    return read_summary(parser)

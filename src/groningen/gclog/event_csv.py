import csv
import math
from collections.abc import Iterable
from typing import TextIO

import numpy as np

from groningen.gclog.events import Events, Flag, Floats, Kind
from groningen.quantities import as_cell

_NOT_MEASURES = ("unix_seconds", "phase_seconds")
# How every file that `EventCsv` wrote begins.
HEADER_START = b"run,gc_id,time,kind,"


class EventCsv:
    def __init__(self, file: TextIO) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._has_header = False

    def write(self, events: Events) -> None:
        columns = _format_columns(events)
        if not self._has_header:
            self._writer.writerow(columns)
            self._has_header = True
        self._writer.writerows(zip(*columns.values(), strict=True))


def _format_columns(events: Events) -> dict[str, list[str]]:
    texts = [as_cell(text) for text in events.texts]
    kinds = [kind.name.lower() for kind in Kind]
    flags = {
        bits: " ".join(str(flag.name).lower() for flag in Flag(bits))
        for bits in np.unique(events.flags).tolist()
    }
    phases = map(
        "{}={}".format,
        (texts[name] for name in events.phase_name.tolist()),
        _numbers(events.phase_seconds),
    )
    ages = map("{}={}".format, events.age.tolist(), events.age_bytes.tolist())
    return {
        "run": [str(run) for run in events.run.tolist()],
        "gc_id": ["" if gc_id < 0 else str(gc_id) for gc_id in events.gc_id.tolist()],
        "time": _dates(events.unix_seconds),
        "kind": [kinds[kind] for kind in events.kind.tolist()],
        "is_pause": ["true" if is_pause else "false" for is_pause in events.is_pause.tolist()],
        "name": [texts[name] for name in events.name.tolist()],
        "cause": [texts[cause] for cause in events.cause.tolist()],
        "flags": [flags[bits] for bits in events.flags.tolist()],
        **{
            name: _numbers(column)
            for name, column in events.columns().items()
            if column.dtype == np.float64 and name not in _NOT_MEASURES
        },
        "phase_seconds": _join_by_event(len(events), events.phase_event.tolist(), phases),
        "age_bytes": _join_by_event(len(events), events.age_event.tolist(), ages),
    }


def _numbers(column: Floats) -> list[str]:
    """Format each number to at most nine decimals, without an exponent. NaN becomes ""."""
    return [
        "" if math.isnan(value) else f"{value:.9f}".rstrip("0").rstrip(".")
        for value in column.tolist()
    ]


def _dates(unix_seconds: Floats) -> list[str]:
    moments = np.round(unix_seconds * 1000).astype("datetime64[ms]")
    dates = np.datetime_as_string(moments, timezone="UTC").tolist()
    return ["" if date == "NaT" else date for date in dates]


def _join_by_event(event_count: int, rows: list[int], items: Iterable[str]) -> list[str]:
    cells: list[list[str]] = [[] for _ in range(event_count)]
    for row, item in zip(rows, items, strict=True):
        cells[row].append(item)
    return ["; ".join(cell) for cell in cells]

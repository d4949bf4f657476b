"""Holds traced runs as a table, with a row for each run and a column for each method."""

import itertools
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from groningen.errors import InputError
from groningen.scoring.measuring import measured_logs, stopped_seconds
from groningen.scoring.metrics import REQUEST_RATE
from groningen.v1 import trace_pb2 as pb
from groningen.v1.trace_pb2 import TraceRow, TraceTable, Tracing
from groningen.v1.trial_pb2 import Execution, Trial

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]

_TIMED = (pb.TRACING_NONE, pb.TRACING_FULL, pb.TRACING_FILTER)
MAX_RUN_COUNT = 5000
MAX_CELL_COUNT = 10_000_000


@dataclass(frozen=True)
class Table:
    methods: Sequence[str]
    # The runs' own figures. Those of their methods are in `calls` and `times`.
    runs: Sequence[TraceRow]
    calls: Floats
    times: Floats

    @classmethod
    def blank(cls, methods: Sequence[str], runs: Sequence[TraceRow]) -> Self:
        """Return a table in which every count and time is zero. Raises InputError if too large."""
        if len(runs) > MAX_RUN_COUNT or len(runs) * len(methods) > MAX_CELL_COUNT:
            raise InputError(
                f"{len(runs):,} runs of {len(methods):,} methods are too many: the limits are "
                f"{MAX_RUN_COUNT:,} runs, and {MAX_CELL_COUNT:,} runs times methods"
            )
        return cls(methods, runs, *np.zeros((2, len(runs), len(methods))))

    @classmethod
    def of_trials(cls, trials: Iterable[Trial]) -> Self:
        """Build a table of the valid traced and untraced trials. The probe gives the CPU share."""
        valid = [each for each in trials if each.validity.valid]
        kept = [each for each in valid if each.tracing in _TIMED]
        busy_share = next((_busy_share(e.execution) for e in valid if not e.tracing), 0.0)
        methods = sorted({name for each in kept for name in each.execution.recording.methods})
        table = cls.blank(methods, [_row_of(each, busy_share) for each in kept])
        for index, recording in enumerate(each.execution.recording for each in kept):
            columns = table.columns_of(recording.methods)
            table.calls[index, columns] = recording.call_counts
            table.times[index, columns] = recording.method_seconds
        return table

    @classmethod
    def of_message(cls, message: TraceTable) -> Self:
        """Build a table from a message. Raises ValueError if a row has the wrong length."""
        table = cls.blank(list(message.methods), [_bare(each) for each in message.rows])
        for index, row in enumerate(message.rows):
            table.calls[index], table.times[index] = row.call_counts, row.method_seconds
        return table

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        methods = list(dict.fromkeys(name for each in tables for name in each.methods))
        whole = cls.blank(methods, [run for each in tables for run in each.runs])
        parts = [each.with_methods(methods) for each in tables]
        np.concatenate([each.calls for each in parts], out=whole.calls)
        np.concatenate([each.times for each in parts], out=whole.times)
        return whole

    def as_message(self) -> TraceTable:
        message = TraceTable(methods=self.methods, rows=self.runs)
        for row, calls, times in zip(message.rows, self.calls, self.times, strict=True):
            row.call_counts.extend(calls)
            row.method_seconds.extend(times)
        return message

    def __len__(self) -> int:
        return len(self.runs)

    @cached_property
    def seconds(self) -> Floats:
        return np.array([run.seconds for run in self.runs])

    @cached_property
    def gc_seconds(self) -> Floats:
        return np.array([run.gc_seconds for run in self.runs])

    @cached_property
    def inputs(self) -> list[str]:
        return [run.input for run in self.runs]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.methods)}

    def columns_of(self, methods: Iterable[str]) -> Indexes:
        """Return the column indexes of the methods, skipping any that the table doesn't have."""
        return np.array([self._columns[e] for e in methods if e in self._columns], dtype=np.intp)

    def rows(self, wanted: Iterable[bool]) -> Self:
        return self.at([index for index, is_wanted in enumerate(wanted) if is_wanted])

    def at(self, places: list[int]) -> Self:
        runs = [self.runs[index] for index in places]
        return type(self)(self.methods, runs, self.calls[places], self.times[places])

    def traced_as(self, *tracings: Tracing.ValueType) -> Self:
        return self.rows(run.tracing in tracings for run in self.runs)

    def lightest(self) -> Self:
        """Return the runs that were traced with a filter, or else the fully traced runs."""
        return self.traced_as(pb.TRACING_FILTER) or self.traced_as(pb.TRACING_FULL)

    def with_methods(self, methods: Sequence[str]) -> Self:
        """Return a table with exactly these methods as columns. An unknown method gets zeros."""
        table, known = self.blank(methods, self.runs), [e in self._columns for e in methods]
        columns = self.columns_of(methods)
        table.calls[:, known] = self.calls[:, columns]
        table.times[:, known] = self.times[:, columns]
        return table

    def called(self) -> Self:
        return self.with_methods(list(itertools.compress(self.methods, self.calls.sum(axis=0))))


def _busy_share(probe: Execution) -> float:
    """Return a run's CPU time over its wall time, at most 1. For a server it is always 1."""
    return 1.0 if probe.HasField("window") else min(1.0, probe.cpu_seconds / probe.wall_seconds)


def _row_of(trial: Trial, busy_share: float) -> TraceRow:
    execution, window = trial.execution, trial.execution.window
    return TraceRow(
        input=trial.input,
        tracing=trial.tracing,
        seconds=window.cpu_seconds if execution.HasField("window") else execution.recording.seconds,
        startup_seconds=execution.recording.startup_seconds,
        gc_seconds=stopped_seconds(measured_logs(trial)),
        request_count=window.metrics.get(REQUEST_RATE, 0) * window.seconds,
        busy_share=busy_share,
        java_version=next((run.version for run in execution.runs if run.tuned), ""),
    )


def _bare(row: TraceRow) -> TraceRow:
    bare = deepcopy(row)
    bare.ClearField("call_counts")
    bare.ClearField("method_seconds")
    return bare

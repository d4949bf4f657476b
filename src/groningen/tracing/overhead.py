"""Measures the overhead of tracing, and estimates it for any subset of the methods."""

import collections
import math
import statistics
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from groningen.stats.paired import Differences
from groningen.tracing.table import Floats, Indexes, Table
from groningen.v1.trace_pb2 import TRACING_NONE, Overhead, TraceRow, Tracing

# The cost of a call, if no run was untraced: JFR reads the clock twice and updates four counters.
_USUAL_CALL_SECONDS = 1e-7
_MAX_CALL_SECONDS = 1e-6
_MIN_INPUTS_FOR_A_LINE = 5
_BLOCK_REACH = 2


def untraced_seconds(table: Table, traced: Table) -> Floats:
    """Estimate how long each run in `traced` would take with tracing off, or NaN if unknown."""
    places = {id(run): index for index, run in enumerate(table.runs)}
    costs: dict[str, dict[int, float]] = collections.defaultdict(dict)
    for run in table.traced_as(TRACING_NONE).runs:
        costs[run.input][places[id(run)]] = run.seconds / _work(run)

    def cost_of(run: TraceRow) -> float:
        """Return the median time per unit of work of the untraced runs of the same input, or NaN.

        Runs just before or after the given one are preferred, as a host's speed drifts.
        """
        known, place = costs[run.input], places[id(run)]
        near = [cost for other, cost in known.items() if abs(other - place) <= _BLOCK_REACH]
        return statistics.median(near or known.values() or [math.nan])

    return np.array([cost_of(run) * _work(run) for run in traced.runs])


def measured_overhead(table: Table, tracing: Tracing.ValueType) -> Overhead | None:
    traced = table.traced_as(tracing)
    ratios = np.log(traced.seconds / untraced_seconds(table, traced))
    if not (known := [float(each) for each in ratios if math.isfinite(each)]):
        return None
    differences = Differences(known)
    overhead = Overhead(tracing=tracing, change=math.expm1(differences.mean))
    if len(known) > 1:
        overhead.low = math.expm1(differences.mean - differences.margin(0.025))
        overhead.high = math.expm1(differences.mean + differences.margin(0.025))
    return overhead


@dataclass(frozen=True)
class Costs:
    """The estimated overhead of tracing each method, as a share of an untraced run's time."""

    of_calls: Floats
    # A traced method's whole class is rewritten when it is loaded. Half of that cost is taken to be
    # the same for every class, and half to depend on the number of its methods.
    of_class: Floats
    classes: Indexes

    @classmethod
    def estimated(cls, table: Table, full: Table) -> Self:
        untraced, counts = untraced_seconds(table, full), full.calls.sum(axis=1)
        known = np.isfinite(untraced)
        if not known.any():
            call_seconds, class_seconds = _USUAL_CALL_SECONDS, 0.0
            untraced = np.maximum(full.seconds - call_seconds * counts, 0.1 * full.seconds)
        else:
            extra, untraced = (full.seconds - untraced)[known], untraced[known]
            call_seconds, class_seconds = _line(counts[known], extra)
            if full.runs[0].java_version and call_seconds > _MAX_CALL_SECONDS:
                # With so few calls, the line follows noise.
                call_seconds = _MAX_CALL_SECONDS
                class_seconds = max(0.0, float((extra - call_seconds * counts[known]).mean()))
        owners = [each.rpartition("::")[0] or each for each in full.methods]
        _, classes, sizes = np.unique(owners, return_inverse=True, return_counts=True)
        of_calls = call_seconds * full.calls.mean(axis=0) / untraced.mean()
        shares = (sizes[classes] / len(owners) + 1 / len(sizes)) / 2
        # The cost of rewriting is the same in every run, and so weighs most on the short ones.
        return cls(of_calls, class_seconds * shares * (1 / untraced).mean(), classes)

    def of(self, columns: Indexes) -> float:
        return float(self._added(columns).sum())

    def cheapest_within(self, columns: Indexes, max_overhead: float) -> Indexes:
        ordered = columns[np.argsort((self.of_calls + self.of_class)[columns], kind="stable")]
        return ordered[np.cumsum(self._added(ordered)) <= max_overhead]

    def _added(self, columns: Indexes) -> Floats:
        """Return each method's overhead, charging a class's fixed cost to its first method only."""
        is_first_of_class = np.zeros(len(columns), dtype=bool)
        is_first_of_class[np.unique(self.classes[columns], return_index=True)[1]] = True
        return self.of_calls[columns] + self.of_class[columns] * is_first_of_class


def _line(counts: Floats, extra: Floats) -> tuple[float, float]:
    """Fit tracing's extra time to call counts, and return the cost per call and the fixed cost."""
    if len(set(counts)) >= _MIN_INPUTS_FOR_A_LINE:
        (slope, offset), _ = nnls(np.column_stack([counts, np.ones(len(counts))]), extra)
        if slope:
            return float(slope), float(offset)
    return max(0.0, float(extra.sum() / max(1, counts.sum()))), 0.0


def _work(run: TraceRow) -> float:
    """Return a run's amount of work: the requests that a server served, or 1 for a batch job."""
    return run.request_count or 1.0

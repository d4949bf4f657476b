"""Ranks the methods that take longer than earlier runs predict.

A method's time includes its callees', so a delay shows in all its callers too. The likeliest cause
is the method whose time includes all of the added time, and the least other time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from groningen.tracing.table import Floats, Table
from groningen.v1.trace_pb2 import Suspect

_MAX_COUNT = 10
_MIN_SHARE = 0.1
_MIN_STANDARD_ERRORS = 2.0
# A smaller addition to the run's time can't be told from noise, and would make any share large.
_MIN_ADDED_SHARE = 0.02
# The constant may be negative: a method's time is often the run's less its start.
_SIGNS = (1.0, -1.0)


@dataclass(frozen=True)
class Expectation:
    """The times that the old runs predict for the new runs, with a column for each method."""

    seconds: Floats
    old_residuals: Floats


def expect(
    old_times: Floats, old_loads: Sequence[Floats], new_loads: Sequence[Floats]
) -> Expectation:
    """Predict the new runs' times by a non-negative linear fit of the old times to the old loads.

    Each column is fitted by itself. A load is a matrix of one predictor, such as call counts.
    """
    seconds, residuals = [], []
    for column, times in enumerate(old_times.T):
        old, new = (
            np.column_stack([np.tile(_SIGNS, (len(loads[0]), 1)), *(e[:, column] for e in loads)])
            for loads in (old_loads, new_loads)
        )
        scales = np.maximum(np.abs(old).max(axis=0), 1e-300)
        weights = nnls(old / scales, times)[0] / scales
        seconds.append(np.maximum(new @ weights, 0))
        residuals.append(times - old @ weights)
    return Expectation(np.column_stack(seconds), np.column_stack(residuals))


def rank(new: Table, expected: Expectation, added_seconds: float) -> list[Suspect]:
    times, usual = new.times.mean(axis=0), expected.seconds.mean(axis=0)
    excess, residuals = times - usual, expected.old_residuals
    noise = residuals.std(axis=0) * np.sqrt(1 / len(new) + 1 / len(residuals))
    shares = np.minimum(excess / max(added_seconds, _MIN_ADDED_SHARE * new.seconds.mean()), 1)
    likely = np.flatnonzero((shares >= _MIN_SHARE) & (excess > _MIN_STANDARD_ERRORS * noise))
    scores = shares[likely] * excess[likely] / times[likely]
    # New methods come last. One may only have been renamed, and its caller shows any slowdown.
    order = np.lexsort((-scores, usual[likely] == 0))
    return [
        Suspect(
            method=new.methods[each],
            expected_seconds=usual[each],
            seconds=times[each],
            share=shares[each],
            call_count=new.calls[:, each].mean(),
        )
        for each in likely[order][:_MAX_COUNT]
    ]


def between(before: Table, after: Table) -> list[Suspect]:
    """Rank the methods that take longer in `after` than in `before`, per request for a server."""
    work = [np.mean([run.request_count or 1 for run in each.runs]) for each in (before, after)]
    times, seconds = (work[1] / work[0] * each for each in (before.times, before.seconds))
    usual = times.mean(axis=0, keepdims=True)
    return rank(after, Expectation(usual, times - usual), after.seconds.mean() - seconds.mean())

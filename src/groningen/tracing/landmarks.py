"""Cheap methods that take much of the time. They show where a run has slowed."""

from collections.abc import Iterable

import numpy as np

from groningen.tracing.overhead import Costs
from groningen.tracing.table import Indexes, Table

_MAX_COUNT = 60
_MIN_TIME_SHARE = 0.005
_MAX_TIME_SHARE = 0.99
# A method that only passes a call on takes nearly its callee's time, in every run.
_WRAPPER_TIME_SHARE = 0.1


def with_landmarks(
    full: Table, costs: Costs, chosen: Indexes, max_overhead: float, first: Iterable[int] = ()
) -> Indexes:
    """Those that are chosen, and as many more as the overhead allows."""
    kept = list(chosen)
    for column in dict.fromkeys([*first, *_ranked(full, costs)]):
        fits = column not in kept and costs.of(np.array([*kept, column])) <= max_overhead
        if fits and len(kept) - len(chosen) < _MAX_COUNT:
            kept.append(column)
    return np.array(kept, dtype=np.intp)


def _ranked(full: Table, costs: Costs) -> list[int]:
    """By how evenly they part the run, for their cost. A recursive one's time can exceed it."""
    shares = np.minimum((full.times / full.seconds[:, None]).mean(axis=0), _MAX_TIME_SHARE)
    notable = np.flatnonzero(shares >= _MIN_TIME_SHARE)
    innermost: list[int] = []
    for column in notable[np.argsort(full.times.sum(axis=0)[notable], kind="stable")]:
        own = full.times[:, [column]]
        is_alike = (np.abs(own - full.times[:, innermost]) <= _WRAPPER_TIME_SHARE * own).all(axis=0)
        is_as_cheap = costs.of_calls[innermost] <= 2 * costs.of_calls[column] + 1e-4
        if not (is_alike & is_as_cheap).any():
            innermost.append(int(column))
    worth = shares * (1 - shares) / (costs.of_calls + costs.of_class + 1e-4)
    return sorted(innermost, key=lambda column: -worth[column])

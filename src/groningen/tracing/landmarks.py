"""Picks landmarks: methods that are cheap to trace and take much of a run's time.

Tracing them shows which part of a run has become slower.
"""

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
    """Return the chosen columns, followed by as many landmark methods as `max_overhead` allows."""
    kept = list(chosen)
    for column in dict.fromkeys([*first, *_ranked(full, costs)]):
        fits = column not in kept and costs.of(np.array([*kept, column])) <= max_overhead
        if fits and len(kept) - len(chosen) < _MAX_COUNT:
            kept.append(column)
    return np.array(kept, dtype=np.intp)


def _ranked(full: Table, costs: Costs) -> list[int]:
    """Rank the possible landmarks by how evenly they divide a run's time, for their cost.

    A share of the time is capped, since a recursive method's time can exceed the run's.
    """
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

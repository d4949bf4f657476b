"""Tests several metrics of the same blocks at once, controlling the family-wise error rate.

The method is Westfall and Young's step-down max-T test. Swapping a block's arms flips all its
metrics together, so metrics that move together cost no more power than one would.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_MAX_ENUMERATED = 14
# A difference is clipped to this many times the median, so that one outlier can't hide a change.
_MAX_MEDIANS = 2.5
_ROUNDING = 1e-9


def adjusted_p_values(differences: Sequence[Sequence[float]]) -> list[float]:
    """Return a two-sided p-value for each metric's paired differences, adjusted for all metrics.

    Each p-value is negated if the metric's differences are negative on the whole.
    """
    scaled = np.column_stack([_scaled(np.asarray(each)) for each in differences])
    observed = scaled.sum(axis=0)
    order = np.argsort(-np.abs(observed))
    flipped = np.abs(_sign_patterns(len(scaled)) @ scaled[:, order])
    largest_of_rest = np.maximum.accumulate(flipped[:, ::-1], axis=1)[:, ::-1]
    chances = (largest_of_rest >= np.abs(observed[order]) - _ROUNDING).mean(axis=0)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(chances)
    return [float(each) for each in np.copysign(adjusted, observed)]


def _scaled(differences: NDArray[np.float64]) -> NDArray[np.float64]:
    """Clip outliers and scale to unit length. Both ignore signs, so the test stays exact."""
    if not differences.any():
        return differences
    limit = _MAX_MEDIANS * np.median(np.abs(differences[differences != 0]))
    clipped = np.clip(differences, -limit, limit)
    return np.asarray(clipped / np.linalg.norm(clipped))


def _sign_patterns(count: int) -> NDArray[np.float64]:
    """Return all patterns of `count` signs, or a sample if they are many. The first is all +1."""
    if count <= _MAX_ENUMERATED:
        bits = np.arange(1 << count)[:, None] >> np.arange(count) & 1
    else:
        bits = np.random.default_rng(0).integers(2, size=(1 << _MAX_ENUMERATED, count))
        bits[0] = 0
    return 1.0 - 2.0 * bits

"""Tests several metrics of the same blocks at once, with one chance of a false alarm among them.

It is Westfall and Young's step-down test on the largest statistic. Swapping a block's arms flips
all its metrics together, so metrics that move together cost no more than one would.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_MAX_ENUMERATED = 14
# A difference counts for at most this many median ones, lest one stray run hide a steady change.
_MAX_MEDIANS = 2.5
_ROUNDING = 1e-9


def adjusted_p_values(differences: Sequence[Sequence[float]]) -> list[float]:
    """Two-sided, for each metric's paired differences. Each is signed like what it found."""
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
    """By their sizes alone, which no flip changes, so that the test stays exact."""
    if not differences.any():
        return differences
    most = _MAX_MEDIANS * np.median(np.abs(differences[differences != 0]))
    clipped = np.clip(differences, -most, most)
    return np.asarray(clipped / np.linalg.norm(clipped))


def _sign_patterns(count: int) -> NDArray[np.float64]:
    """All of them, or a sample. The first flips nothing."""
    if count <= _MAX_ENUMERATED:
        bits = np.arange(1 << count)[:, None] >> np.arange(count) & 1
    else:
        bits = np.random.default_rng(0).integers(2, size=(1 << _MAX_ENUMERATED, count))
        bits[0] = 0
    return 1.0 - 2.0 * bits

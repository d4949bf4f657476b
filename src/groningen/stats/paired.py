"""Provides significance tests and confidence intervals for paired measurements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

# The lowest Cliff's delta for each effect size, after Romano and others.
_EFFECT_SIZES = ((0.474, "large"), (0.33, "medium"), (0.147, "small"), (0.0, "negligible"))
# Up to this many blocks, all sign patterns are counted. With more, as many patterns are drawn.
_MAX_ENUMERATED = 14
# A difference is clipped to this many times the median, so that one outlier can't hide a change.
_MAX_MEDIANS = 2.5
_ROUNDING = 1e-9
_Alternative = Literal["two-sided", "greater"]


@dataclass(frozen=True)
class Differences:
    """Holds two or more paired differences, one for each block."""

    values: Sequence[float]

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def deviation(self) -> float:
        return float(np.std(self.values, ddof=1))

    def margin(self, tail: float) -> float:
        """Return the distance from the mean to its one-sided t-bound, with error rate `tail`."""
        count = len(self.values)
        return float(special.stdtrit(count - 1, 1 - tail)) * self.deviation / math.sqrt(count)

    def permutation_p_value(self) -> float:
        """Return the one-sided p-value that the mean is above 0, from a sign-flipping test."""
        # scipy.stats takes a second to import, and only a verdict needs it.
        from scipy import stats

        result = stats.permutation_test(
            (np.asarray(self.values),),
            np.mean,
            permutation_type="samples",
            alternative="greater",
            n_resamples=1 << _MAX_ENUMERATED,
            vectorized=True,
            rng=np.random.default_rng(0),
        )
        return float(result.pvalue)


@dataclass(frozen=True)
class RankComparison:
    u: float
    p_value: float
    cliffs_delta: float

    @property
    def effect_size(self) -> str:
        return next(word for bound, word in _EFFECT_SIZES if abs(self.cliffs_delta) >= bound)


def compare_ranks(
    first: Sequence[float], second: Sequence[float], alternative: _Alternative = "two-sided"
) -> RankComparison:
    """Run a Mann-Whitney U test. Cliff's delta is positive if the first sample is higher."""
    from scipy import stats

    result = stats.mannwhitneyu(first, second, alternative=alternative)
    u, p_value = float(result.statistic), float(result.pvalue)
    all_tied = math.isnan(p_value)
    return RankComparison(u, 1.0 if all_tied else p_value, 2 * u / (len(first) * len(second)) - 1)


def adjusted_p_values(differences: Sequence[Sequence[float]]) -> list[float]:
    """Return a two-sided p-value for each metric's paired differences, adjusted for all metrics.

    Each p-value is negated if the metric's differences are negative on the whole. The method is
    Westfall and Young's step-down max-T test, which controls the family-wise error rate. Metrics
    that move together cost no more power than one would, as swapping a block's arms flips them all.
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

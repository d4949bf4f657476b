"""A Gaussian process of one figure: trial = level + candidate + drift of the host + noise.

The sizes of signal and noise aren't known, so the answer is averaged over a grid of them, each
weighted by how well it explains the trials. One eigendecomposition serves the whole grid.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

from groningen.services.hypothesizer.likeness import Floats, Likeness

_SIGNALS, _NOISES = (
    grid.ravel() for grid in np.meshgrid(np.geomspace(0.01, 3, 11), np.geomspace(0.002, 1, 15))
)
# The variance of a flag's effect, as a share of that of collector and heap.
_MINOR_WEIGHTS = (0.02, 0.2)
_DRIFT_TRIAL_COUNT = 12
_UNKNOWN_LEVEL = 1e6
_NEGLIGIBLE_WEIGHT = 0.02


@dataclass(frozen=True)
class Prior:
    """The usual standard deviations. Each may be off by a factor of two or three."""

    signal: float
    noise: float
    # The host's drift, as a share of the noise's variance.
    drifts: tuple[float, ...] = (0.0,)


@dataclass(frozen=True)
class Trials:
    likeness: Likeness
    numbers: Floats
    is_earlier: NDArray[np.bool_]
    # How well an earlier pipeline's effects may agree with this one's.
    agreements: tuple[float, ...]


@dataclass(frozen=True)
class _Shape:
    """The posterior under one form of the covariance."""

    minor_weight: float
    agreement: float
    basis: Floats
    log_evidence: float
    # In the basis: what a candidate's covariance with the trials adds to its mean, and takes from
    # its variance.
    pull: Floats
    shrinkage: Floats
    signal_variance: float
    noise: float
    # The diagonal of the trials' inverse covariance, in the basis, and the values there.
    precision: Floats
    rotated: Floats


class Regression:
    def __init__(
        self, trials: Trials, values: Floats, is_bound: NDArray[np.bool_], prior: Prior
    ) -> None:
        """NaN is a trial that didn't show the figure. A bound is the least that it could be."""
        self._rows = np.flatnonzero(~np.isnan(values))
        self._is_earlier = trials.is_earlier[self._rows]
        self._prior = prior
        values, is_bound = values[self._rows], is_bound[self._rows]
        for task in (self._is_earlier, ~self._is_earlier):
            values[task] -= values[task].mean() if task.any() else 0

        forms = list(itertools.product(_MINOR_WEIGHTS, trials.agreements, prior.drifts))
        bases = [self._decompose(trials, *form) for form in forms]
        self._fit(forms, bases, values)
        if is_bound.any():
            self._fit(forms, bases, np.where(is_bound, self._expected_above(values), values))

    @property
    def noise(self) -> float:
        """The standard deviation of one trial."""
        return sum(weight * shape.noise for weight, shape in self._shapes)

    def predict(self, to_trials: Likeness, own: Likeness) -> tuple[Floats, Floats]:
        """The means and variances of differences between candidates, given their likenesses."""
        means, squares = np.zeros(len(own.main)), np.zeros(len(own.main))
        for weight, shape in self._shapes:
            covariance = to_trials.total(shape.minor_weight)[:, self._rows]
            rotated = (covariance * np.where(self._is_earlier, shape.agreement, 1)) @ shape.basis
            mean = rotated @ shape.pull
            unexplained = shape.signal_variance * own.total(shape.minor_weight)
            unexplained -= rotated**2 @ shape.shrinkage
            means += weight * mean
            squares += weight * (np.maximum(unexplained, 0) + mean**2)
        return means, np.maximum(squares - means**2, 1e-12)

    def _decompose(
        self, trials: Trials, minor_weight: float, agreement: float, drift: float
    ) -> tuple[Floats, Floats, float]:
        """A basis in which signal and noise are both diagonal."""
        same_task = np.equal.outer(self._is_earlier, self._is_earlier)
        signal = trials.likeness.total(minor_weight)[np.ix_(self._rows, self._rows)]
        numbers = trials.numbers[self._rows]
        nearness = np.exp(-np.abs(np.subtract.outer(numbers, numbers)) / _DRIFT_TRIAL_COUNT)
        noise = np.eye(len(numbers)) + same_task * (drift * nearness + _UNKNOWN_LEVEL)
        strengths, basis = linalg.eigh(
            signal * np.where(same_task, 1, agreement), noise, check_finite=False
        )
        return np.maximum(strengths, 0), basis, float(np.linalg.slogdet(noise)[1])

    def _fit(
        self,
        forms: list[tuple[float, float, float]],
        bases: list[tuple[Floats, Floats, float]],
        values: Floats,
    ) -> None:
        plausibility = -0.5 * (
            (np.log(_SIGNALS / self._prior.signal) / 0.8) ** 2
            + (np.log(_NOISES / self._prior.noise) / 0.9) ** 2
        )
        # The level takes up one degree of freedom in each pipeline.
        plausibility += (1 + self._is_earlier.any()) * np.log(_NOISES)
        shapes = []
        for (minor_weight, agreement, _), (strengths, basis, log_det) in zip(
            forms, bases, strict=True
        ):
            rotated = values @ basis
            precision = 1 / (np.outer(_SIGNALS**2, strengths) + _NOISES[:, None] ** 2)
            evidence = plausibility + 0.5 * (np.log(precision).sum(1) - precision @ rotated**2)
            weights = np.exp(evidence - evidence.max())
            total = weights.sum()
            weights /= total
            shapes.append(
                _Shape(
                    minor_weight=minor_weight,
                    agreement=agreement,
                    basis=basis,
                    log_evidence=evidence.max() + np.log(total) - 0.5 * log_det,
                    pull=(weights * _SIGNALS**2) @ precision * rotated,
                    shrinkage=(weights * _SIGNALS**4) @ precision,
                    signal_variance=weights @ _SIGNALS**2,
                    noise=weights @ _NOISES,
                    precision=weights @ precision,
                    rotated=rotated,
                )
            )
        weights = special.softmax([shape.log_evidence for shape in shapes])
        weights[weights < _NEGLIGIBLE_WEIGHT] = 0
        self._shapes = [(w / weights.sum(), s) for w, s in zip(weights, shapes, strict=True) if w]

    def _expected_above(self, bounds: Floats) -> Floats:
        """For each trial, what the others predict of it, given that it is above its bound."""
        _, shape = max(self._shapes, key=lambda each: each[0])
        precision = shape.basis**2 @ shape.precision
        means = bounds - shape.basis @ (shape.precision * shape.rotated) / precision
        deviations = 1 / np.sqrt(precision)
        excess = (bounds - means) / deviations
        hazard = np.sqrt(2 / np.pi) / special.erfcx(np.maximum(excess, -20) / np.sqrt(2))
        expected: Floats = np.minimum(means + deviations * hazard, bounds + 0.5)
        return expected

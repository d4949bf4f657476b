"""A Gaussian process of one metric: trial = level + candidate + drift of the host + noise.

The sizes of signal and noise aren't known, so the answer is averaged over a grid of them, each
weighted by how well it explains the trials. One eigendecomposition serves the whole grid.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

from groningen.services.hypothesizer.kernel import Covariance, Floats

_SIGNALS, _NOISES = (
    grid.ravel() for grid in np.meshgrid(np.geomspace(0.01, 3, 11), np.geomspace(0.002, 1, 15))
)
# The weights to consider for the kernel's minor term.
_MINOR_WEIGHTS = (0.02, 0.2)
_DRIFT_TRIAL_COUNT = 12
_UNKNOWN_LEVEL = 1e6
_NEGLIGIBLE_WEIGHT = 0.02


@dataclass(frozen=True)
class Prior:
    """The prior standard deviations of a metric's signal and noise, right within a factor of 3."""

    signal: float
    noise: float
    # The host's drift, as a share of the noise's variance.
    drifts: tuple[float, ...] = (0.0,)


@dataclass(frozen=True)
class Trials:
    """The training inputs, which the processes of all metrics share."""

    covariance: Covariance
    numbers: Floats
    is_earlier: NDArray[np.bool_]
    # The correlations to consider between an earlier pipeline's effects and this one's.
    correlations: tuple[float, ...]

    def only(self, rows: NDArray[np.intp]) -> "Trials":
        pairs = np.ix_(rows, rows)
        covariance = Covariance(self.covariance.main[pairs], self.covariance.minor[pairs])
        return Trials(covariance, self.numbers[rows], self.is_earlier[rows], self.correlations)


class _Posterior:
    """The posterior for one choice of the hyperparameters: kernel weight, correlation and drift."""

    def __init__(
        self, trials: Trials, values: Floats, log_prior: Floats, form: tuple[float, float, float]
    ) -> None:
        self.minor_weight, self.correlation, drift = form
        numbers, same_task = trials.numbers, np.equal.outer(trials.is_earlier, trials.is_earlier)
        signal = trials.covariance.total(self.minor_weight)
        signal *= np.where(same_task, 1, self.correlation)
        nearness = np.exp(-np.abs(np.subtract.outer(numbers, numbers)) / _DRIFT_TRIAL_COUNT)
        noise = np.eye(len(numbers)) + same_task * (drift * nearness + _UNKNOWN_LEVEL)
        # In this basis, signal and noise are both diagonal.
        eigenvalues, self.basis = linalg.eigh(signal, noise, check_finite=False)
        rotated = values @ self.basis
        precision = 1 / (np.outer(_SIGNALS**2, np.maximum(eigenvalues, 0)) + _NOISES[:, None] ** 2)
        evidence = log_prior + 0.5 * (np.log(precision).sum(1) - precision @ rotated**2)
        weights = np.exp(evidence - evidence.max())
        self.log_evidence = evidence.max() + np.log(weights.sum()) - np.linalg.slogdet(noise)[1] / 2
        weights /= weights.sum()
        # In the basis: what a candidate's covariance with the trials adds to its mean, and takes
        # from its variance.
        self.coefficients = (weights * _SIGNALS**2) @ precision * rotated
        self.shrinkage = (weights * _SIGNALS**4) @ precision
        self.signal_variance: float = weights @ _SIGNALS**2
        self.noise: float = weights @ _NOISES


class GaussianProcess:
    def __init__(self, trials: Trials, values: Floats, prior: Prior) -> None:
        """Fit the process to one value for each trial. Trials whose value is NaN are left out."""
        self._rows = np.flatnonzero(~np.isnan(values))
        trials = trials.only(self._rows)
        self._is_earlier = trials.is_earlier
        values = values[self._rows]
        for task in (self._is_earlier, ~self._is_earlier):
            values[task] -= values[task].mean() if task.any() else 0

        log_prior = -0.5 * (
            (np.log(_SIGNALS / prior.signal) / 0.8) ** 2
            + (np.log(_NOISES / prior.noise) / 0.9) ** 2
        )
        # The level takes up one degree of freedom in each pipeline.
        log_prior += (1 + self._is_earlier.any()) * np.log(_NOISES)
        forms = itertools.product(_MINOR_WEIGHTS, trials.correlations, prior.drifts)
        fits = [_Posterior(trials, values, log_prior, form) for form in forms]
        weights = special.softmax([each.log_evidence for each in fits])
        weights[weights < _NEGLIGIBLE_WEIGHT] = 0
        self._posteriors = [(w / weights.sum(), p) for w, p in zip(weights, fits, strict=True) if w]

    @property
    def noise(self) -> float:
        """Return the estimated standard deviation of the noise in one trial's measurement."""
        return sum(weight * each.noise for weight, each in self._posteriors)

    def predict(self, to_trials: Covariance, own: Covariance) -> tuple[Floats, Floats]:
        """Return the posterior means and variances of some differences between candidates.

        `to_trials` has their prior covariances with the trials, and `own` their prior variances.
        """
        means, squares = np.zeros(len(own.main)), np.zeros(len(own.main))
        for weight, fit in self._posteriors:
            covariance = to_trials.total(fit.minor_weight)[:, self._rows]
            rotated = (covariance * np.where(self._is_earlier, fit.correlation, 1)) @ fit.basis
            mean = rotated @ fit.coefficients
            unexplained = fit.signal_variance * own.total(fit.minor_weight)
            unexplained -= rotated**2 @ fit.shrinkage
            means += weight * mean
            squares += weight * (np.maximum(unexplained, 0) + mean**2)
        return means, np.maximum(squares - means**2, 1e-12)

"""A Gaussian process of one metric: trial = level + prediction + candidate + drift + noise.

The prediction is the JVM package's, and the candidate's term is what it gets wrong. The sizes of
that term and of the noise aren't known, nor how far the prediction can be trusted. So the answer is
averaged over a grid of all three, each weighted by how well it explains the trials.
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
# The factors to consider for the prediction, and the prior probability of each.
_TRUSTS = np.array([0.0, 0.5, 1.0, 1.6])
_TRUST_PRIOR = np.array([0.05, 0.2, 0.6, 0.15])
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
    # The weights to consider for the kernel's term of the heap's sizes.
    sizes_weights: tuple[float, ...] = (1.0,)


@dataclass(frozen=True)
class Trials:
    """The training inputs, which the processes of all metrics share."""

    covariance: Covariance
    numbers: Floats
    # The trials of each pipeline have an unknown level of their own.
    is_earlier: NDArray[np.bool_]
    # The correlations to consider between an earlier pipeline's effects and this one's.
    correlations: tuple[float, ...]

    def only(self, rows: NDArray[np.intp]) -> "Trials":
        pairs = np.ix_(rows, rows)
        covariance = Covariance(*(term[pairs] for term in self.covariance))
        return Trials(covariance, self.numbers[rows], self.is_earlier[rows], self.correlations)


class _Posterior:
    """The posterior for one choice of the kernel's weights, the correlation and the drift."""

    def __init__(
        self, trials: Trials, residuals: Floats, log_prior: Floats, form: tuple[float, ...]
    ) -> None:
        """Fit the residuals, which have a row for each trust. One decomposition serves the grid."""
        *self.kernel_weights, self.correlation, drift = form
        numbers, same_task = trials.numbers, np.equal.outer(trials.is_earlier, trials.is_earlier)
        signal = trials.covariance.total(*self.kernel_weights)
        signal *= np.where(same_task, 1, self.correlation)
        nearness = np.exp(-np.abs(np.subtract.outer(numbers, numbers)) / _DRIFT_TRIAL_COUNT)
        noise = np.eye(len(numbers)) + same_task * (drift * nearness + _UNKNOWN_LEVEL)
        # In this basis, signal and noise are both diagonal.
        eigenvalues, self.basis = linalg.eigh(signal, noise, check_finite=False)
        rotated = residuals @ self.basis
        precision = 1 / (np.outer(_SIGNALS**2, np.maximum(eigenvalues, 0)) + _NOISES[:, None] ** 2)
        evidence = log_prior + 0.5 * (np.log(precision).sum(1) - rotated**2 @ precision.T)
        self.log_evidence = special.logsumexp(evidence, axis=1) + np.log(_TRUST_PRIOR)
        self.log_evidence -= np.linalg.slogdet(noise)[1] / 2
        weights = special.softmax(evidence, axis=1)
        # For each trust, in the basis: what a candidate's covariance with the trials adds to its
        # mean, and takes from its variance.
        self.coefficients = (weights * _SIGNALS**2) @ precision * rotated
        self.shrinkage = (weights * _SIGNALS**4) @ precision
        self.signal_variance: Floats = weights @ _SIGNALS**2
        self.noise: Floats = weights @ _NOISES


class GaussianProcess:
    def __init__(self, trials: Trials, values: Floats, predicted: Floats, prior: Prior) -> None:
        """Fit the process to a value and a prediction for each trial, leaving out NaN values."""
        self._rows = np.flatnonzero(~np.isnan(values))
        trials = trials.only(self._rows)
        self._is_earlier = trials.is_earlier
        residuals = values[self._rows] - np.outer(_TRUSTS, predicted[self._rows])
        levels = np.unique(trials.is_earlier)
        for is_at_level in (trials.is_earlier == each for each in levels):
            residuals[:, is_at_level] -= residuals[:, is_at_level].mean(axis=1, keepdims=True)

        log_prior = -0.5 * (
            (np.log(_SIGNALS / prior.signal) / 0.8) ** 2
            + (np.log(_NOISES / prior.noise) / 0.9) ** 2
        )
        # Each level takes up one degree of freedom.
        log_prior += len(levels) * np.log(_NOISES)
        forms = itertools.product(
            prior.sizes_weights, _MINOR_WEIGHTS, trials.correlations, prior.drifts
        )
        fits = [_Posterior(trials, residuals, log_prior, form) for form in forms]
        weights = special.softmax([each.log_evidence for each in fits])
        weights[weights.sum(axis=1) < _NEGLIGIBLE_WEIGHT] = 0
        weights /= weights.sum()
        self._posteriors = [(w, fit) for w, fit in zip(weights, fits, strict=True) if w.any()]

    @property
    def noise(self) -> float:
        """Return the estimated standard deviation of the noise in one trial's measurement."""
        return float(sum(weights @ each.noise for weights, each in self._posteriors))

    def predict(
        self, to_trials: Covariance, own: Covariance, predicted: Floats
    ) -> tuple[Floats, Floats]:
        """Return the posterior means and variances of some differences between candidates.

        `to_trials` has their prior covariances with the trials, `own` their prior variances, and
        `predicted` their predictions.
        """
        means, squares = np.zeros(len(predicted)), np.zeros(len(predicted))
        for weights, fit in self._posteriors:
            covariance = to_trials.total(*fit.kernel_weights)[:, self._rows]
            rotated = (covariance * np.where(self._is_earlier, fit.correlation, 1)) @ fit.basis
            mean = np.outer(predicted, _TRUSTS) + rotated @ fit.coefficients.T
            unexplained = np.outer(own.total(*fit.kernel_weights), fit.signal_variance)
            unexplained -= rotated**2 @ fit.shrinkage.T
            means += mean @ weights
            squares += (np.maximum(unexplained, 0) + mean**2) @ weights
        return means, np.maximum(squares - means**2, 1e-12)

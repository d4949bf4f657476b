"""Estimates how far a release's residuals lie from a model's own, with a random effect per input.

A model is wrong about an input in the same way on every run. So repeats of an input average out
only the noise, and the model's error cancels on an input that both sides have run.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from groningen.tracing.table import Floats, Indexes

# The ratios that are tried of the variance between inputs to the variance between runs.
_VARIANCE_RATIOS = (0.0, *np.logspace(-1.5, 3, 19))
_MAX_DEVIATIONS = 3
_DEVIATION_PER_MAD = 1.4826


@dataclass(frozen=True)
class Shift:
    """Holds a difference of logarithms of time, and its standard error."""

    mean: float
    error: float
    # The part of the error that is due to the noise of the new runs, which repeats would reduce.
    noise_error: float
    degrees_of_freedom: int

    def plus(self, amount: float) -> Self:
        return dataclasses.replace(self, mean=self.mean + amount)

    def error_after(self, factor: float) -> float:
        """Return the standard error once there are `factor` times as many new runs."""
        return math.sqrt(max(0.0, self.error**2 - self.noise_error**2 * (1 - 1 / factor)))

    def interval(self, level: float) -> tuple[float, float, float]:
        """Return the relative change, and its one-sided bounds with error rate `level` each."""
        reach = float(special.stdtrit(self.degrees_of_freedom, 1 - level)) * self.error
        change, low, high = (math.expm1(self.mean + each) for each in (0, -reach, reach))
        return change, low, high


def estimate_shift(old: Floats, new: Floats, inputs: Indexes) -> Shift:
    """Fit the shift by restricted maximum likelihood.

    `inputs` has a number for the input of each old run, and then of each new one.
    """
    is_new = np.arange(len(inputs)) >= len(old)
    columns = np.column_stack([np.ones(len(inputs)), is_new, winsorized(old, new)])
    groups = np.unique(inputs, return_inverse=True)[1]
    sizes = np.bincount(groups)
    means = np.column_stack([np.bincount(groups, each) / sizes for each in columns.T])
    fits = []
    for ratio in _VARIANCE_RATIOS:
        # Taking this share of each input's mean out makes its runs uncorrelated.
        shares = 1 - 1 / np.sqrt(1 + sizes * ratio)
        whitened = columns - (shares[:, None] * means)[groups]
        design, values = whitened[:, :-1], whitened[:, -1]
        inverse = np.linalg.inv(design.T @ design)
        weights, spare_count = inverse @ design.T @ values, len(values) - design.shape[1]
        variance = max(1e-18, float(np.square(values - design @ weights).sum()) / spare_count)
        deviance = spare_count * math.log(variance) + np.log1p(sizes * ratio).sum()
        deviance -= np.linalg.slogdet(inverse)[1]
        error, noise_error = math.sqrt(variance * inverse[1, 1]), math.sqrt(variance / len(new))
        shift = Shift(float(weights[1]), error, noise_error, len(old) - design.shape[1])
        # With no input run twice, every ratio fits equally well, and the first is taken.
        fits.append((round(deviance, 6), shift))
    return min(fits, key=lambda each: each[0])[1]


def winsorized(*sides: Floats) -> Floats:
    """Join the sides, with each one's outliers pulled in towards its own median."""
    centred = np.concatenate([each - np.median(each) for each in sides])
    reach = _MAX_DEVIATIONS * _DEVIATION_PER_MAD * np.median(np.abs(centred))
    return np.concatenate([np.clip(e, np.median(e) - reach, np.median(e) + reach) for e in sides])

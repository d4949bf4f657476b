"""Shares a check's error rate among its looks, and tells when a model needs more runs.

A round runs each input once. A check looks at its runs after the rounds that it must make, and
again after each round that it adds.
"""

import math
from dataclasses import dataclass

import numpy as np

from groningen.stats.power import SIGNIFICANCE
from groningen.stats.sequential import look_level
from groningen.tracing.shift import winsorized
from groningen.v1.trace_pb2 import TraceModel

# The last look gets most of the error rate, since the model's runs limit how much it can know.
_LAST_LEVEL = 0.8 * SIGNIFICANCE
# A model is precise enough when this many of its standard errors fit within the margin.
_ERRORS_PER_MARGIN = 5


@dataclass(frozen=True)
class Look:
    """Holds the numbers of rounds at a check's first look, at this one, and at its last."""

    first_count: int = 1
    count: int = 1
    last_count: int = 1

    @property
    def level(self) -> float:
        """Return the one-sided level at which this look tests."""
        if self.count < self.last_count:
            return look_level(SIGNIFICANCE - _LAST_LEVEL, self.first_count, self.last_count - 1)
        return self.last_level

    @property
    def last_level(self) -> float:
        return _LAST_LEVEL if self.first_count < self.last_count else SIGNIFICANCE


ONLY_LOOK = Look()


def needs_more_runs(model: TraceModel, margin: float) -> bool:
    """Return whether the noise of the model's own runs would often leave a check undecided."""
    residuals = winsorized(np.array(model.residuals))
    error = float(residuals.std(ddof=1)) / math.sqrt(len(residuals))
    return _ERRORS_PER_MARGIN * error > margin

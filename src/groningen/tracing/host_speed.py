"""Estimates the host's speed during traced runs, from how long each took to start the recorder."""

import math
from dataclasses import dataclass

import numpy as np

from groningen.tracing.shift import winsorized
from groningen.tracing.table import Floats, Table

# A difference in start-up times is drift only beyond this many standard errors.
_DRIFT_ERRORS = 2


@dataclass(frozen=True)
class HostSpeed:
    # The factor by which the host has slowed the new runs, on average.
    factor: float
    # What the host added to each old and new run's residual, beyond the average of its side.
    old_effects: Floats
    new_effects: Floats


def host_speed(old: Table, new: Table, old_residuals: Floats, new_residuals: Floats) -> HostSpeed:
    """Regress the residuals on the start-up times, as an analysis of covariance does.

    A start-up time has noise of its own, so that slope understates a lasting change of speed. Such
    drift applies in full to the share of time that is spent on the CPU. Nothing is corrected if the
    JDK has changed, since another JDK does other work at start-up.
    """
    starts = [np.array([run.startup_seconds for run in each.runs]) for each in (old, new)]
    if old.runs[0].java_version != new.runs[0].java_version or min(map(min, starts)) <= 0:
        return HostSpeed(1.0, np.zeros(len(old)), np.zeros(len(new)))
    then, now = np.split(winsorized(*map(np.log, starts)), [len(old)])
    centred = np.concatenate([then - then.mean(), now - now.mean()])
    variance, difference = max(1e-12, float(centred.var())), float(now.mean() - then.mean())
    covariance = float(np.mean(centred * winsorized(old_residuals, new_residuals)))
    slope = min(1.0, max(0.0, covariance / variance))
    chance = _DRIFT_ERRORS**2 * variance * (1 / len(old) + 1 / len(new))
    drift = difference - chance / difference if difference**2 > chance else 0.0
    # A probe that had to wait for the CPU understates its share, so the higher one is nearer.
    busy_share = min(1, max(each.runs[0].busy_share for each in (old, new)))
    factor = 1 + busy_share * math.expm1(drift)
    factor *= math.exp(slope * (difference - drift))
    return HostSpeed(factor, slope * centred[: len(old)], slope * centred[len(old) :])

"""Pools each arm's trials into one estimate, so that no lucky trial decides anything."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groningen.jvm.candidates import BASELINE
from groningen.scoring.fitness import log_limits, log_score
from groningen.scoring.metrics import PEAK_MEMORY, WALL_TIME, log_of
from groningen.stats.power import NORMAL
from groningen.v1.config_pb2 import ScoringConfig
from groningen.v1.hypothesizer_pb2 import Observation
from groningen.v1.pipeline_pb2 import Estimate

# The host's level is taken to vary between blocks about as much as trials vary within one.
_BLOCK_SHRINKAGE = 1.0
_LEAST_NOISE = 1e-4


@dataclass(frozen=True)
class Effect:
    """The logarithm of an arm's ratio to the baseline."""

    mean: float
    error: float
    # The standard deviation of one trial.
    noise: float


@dataclass(frozen=True)
class ArmEstimate:
    arm_id: str
    trial_count: int
    gain: Effect
    metrics: dict[str, Effect]
    # The guardrails, as limits on `metrics`.
    limits: dict[str, float]

    @property
    def penalized_gain(self) -> float:
        """The gain times the chance that the guardrails hold, less the excess over them.

        The excess keeps candidates that all break a guardrail in order.
        """
        rooms = [
            (limit - self.metrics[m].mean, self.metrics[m].error)
            for m, limit in self.limits.items()
        ]
        holds = math.prod(NORMAL.cdf(room / error) for room, error in rooms)
        excess = sum(max(0.0, -room) for room, _ in rooms)
        return min(self.gain.mean, self.gain.mean * holds) - excess

    def to_message(self) -> Estimate:
        return Estimate(
            arm_id=self.arm_id,
            trial_count=self.trial_count,
            fitness=math.exp(self.gain.mean),
            penalized_fitness=math.exp(self.penalized_gain),
            changes={name: math.expm1(effect.mean) for name, effect in self.metrics.items()},
        )


def estimate_arms(
    scoring: ScoringConfig, observations: Sequence[Observation], invalid: Collection[str]
) -> dict[str, ArmEstimate]:
    """Of each measured candidate that has never failed, in order of first appearance."""
    if not any(each.arm_id == BASELINE for each in observations):
        return {}
    limits = log_limits(scoring)
    names = sorted({WALL_TIME, PEAK_MEMORY, *limits})
    arm_ids = list(dict.fromkeys([BASELINE, *(each.arm_id for each in observations)]))
    index_of = {arm_id: index for index, arm_id in enumerate(arm_ids)}
    arms = np.array([index_of[each.arm_id] for each in observations])
    blocks = np.unique([each.block_number for each in observations], return_inverse=True)[1]
    values = np.array(
        [
            [log_score(scoring, each.metrics), *(log_of(each.metrics, name) for name in names)]
            for each in observations
        ]
    )
    levels, noise = _fit(arms, blocks, values)
    counts = np.bincount(arms)

    estimates = {}
    for index, arm_id in enumerate(arm_ids):
        if arm_id == BASELINE or arm_id in invalid:
            continue
        spread = math.sqrt(1 / counts[index] + 1 / counts[0])
        gain, *effects = (
            Effect(float(mean), float(deviation) * spread, float(deviation))
            for mean, deviation in zip(levels[index] - levels[0], noise, strict=True)
        )
        metrics = dict(zip(names, effects, strict=True))
        estimates[arm_id] = ArmEstimate(arm_id, int(counts[index]), gain, metrics, limits)
    return estimates


def _fit(
    arms: NDArray[np.intp], blocks: NDArray[np.intp], values: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Fits value = arm + block + noise to each column; gives the arms' levels and the noise.

    Only arms that recur, like the baseline and the elites, say anything of a block. Its effect is
    shrunk, or one noisy baseline would move a whole generation.
    """
    counts = np.bincount(arms)[:, None]

    def arm_means(columns: NDArray[np.float64]) -> NDArray[np.float64]:
        sums = np.zeros((len(counts), columns.shape[1]))
        np.add.at(sums, arms, columns)
        return sums / counts

    in_block = np.eye(blocks.max() + 1)[blocks]
    contrasts = in_block - arm_means(in_block)[arms]
    deviations = values - arm_means(values)[arms]
    ridge = contrasts.T @ contrasts + _BLOCK_SHRINKAGE * np.eye(in_block.shape[1])
    block_effects = np.linalg.solve(ridge, contrasts.T @ deviations)

    residuals = deviations - contrasts @ block_effects
    squares = (residuals**2).sum(axis=0) + _BLOCK_SHRINKAGE * (block_effects**2).sum(axis=0)
    noise = np.sqrt(squares / max(1, len(arms) - len(counts)))
    return arm_means(values - block_effects[blocks]), np.maximum(noise, _LEAST_NOISE)

"""What all the trials together say of each arm, so that no lucky trial decides anything."""

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from groningen.jvm.candidates import BASELINE, Genome, Settings, arm_id
from groningen.scoring.fitness import log_limits, log_score
from groningen.scoring.metrics import PEAK_MEMORY, WALL_TIME, log_of
from groningen.services.hypothesizer import model
from groningen.stats.power import NORMAL
from groningen.v1.hypothesizer_pb2 import Observation, SearchHistory
from groningen.v1.pipeline_pb2 import Estimate

# The model's cost grows with the cube of this. Elites are measured again, so they stay in view.
_MAX_OBSERVATION_COUNT = 400
# How much worse than hopeless a trial was doesn't matter, and would swamp the small differences
# between good candidates.
_HOPELESS_EXCESS = 0.5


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
    settings: Settings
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


def recent_observations(history: SearchHistory) -> list[Observation]:
    return history.observations[-_MAX_OBSERVATION_COUNT:]


def estimate_arms(
    history: SearchHistory, untried: Sequence[Settings] = ()
) -> dict[str, ArmEstimate]:
    """Of each measured candidate that has never failed, and of the untried ones given."""
    observations = recent_observations(history)
    trial_counts = collections.Counter(each.arm_id for each in observations)
    if not trial_counts.pop(BASELINE, 0) or not trial_counts:
        return {}
    arms: dict[str, Settings] = {name: history.candidates[name].settings for name in trial_counts}
    arms |= {arm_id(settings): settings for settings in untried}
    index_of = {name: index for index, name in enumerate(arms)}
    arm_of = [index_of.get(each.arm_id, -1) for each in observations]

    scoring = history.config.scoring
    limits = log_limits(scoring)
    names = sorted({WALL_TIME, PEAK_MEMORY, *limits})
    costs = np.array(
        [
            [-log_score(scoring, each.metrics), *(log_of(each.metrics, name) for name in names)]
            for each in observations
        ]
    )
    acceptable = np.array([0.0, *(max(0.0, limits.get(name, 0.0)) for name in names)])
    baseline = costs[np.array(arm_of) == -1].mean(axis=0)
    costs = np.minimum(costs, baseline + acceptable + _HOPELESS_EXCESS)
    blocks = [each.block_number for each in observations]
    posterior = model.fit(Genome(history.space), list(arms.values()), arm_of, blocks, costs)

    estimates = {}
    for name, index in index_of.items():
        cost, *effects = map(
            Effect, posterior.means[index], posterior.errors[index], posterior.noise
        )
        gain = Effect(-cost.mean, cost.error, cost.noise)
        metrics = dict(zip(names, effects, strict=True))
        estimates[name] = ArmEstimate(name, arms[name], trial_counts[name], gain, metrics, limits)
    invalid = set(history.invalid_arm_ids)
    return {name: each for name, each in estimates.items() if name not in invalid}

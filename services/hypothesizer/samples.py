"""The trials that the models are trained on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from groningen.arms import BASELINE, Settings
from groningen.parameters.space import Space
from groningen.scoring.fitness import log_score
from groningen.scoring.metrics import log_of
from groningen.services.hypothesizer import warm_start
from groningen.services.hypothesizer.gaussian_process import Trials
from groningen.services.hypothesizer.kernel import Floats, Kernel, Points
from groningen.sizes import MIB
from groningen.v1.hypothesizer_pb2 import SearchHistory

# A model's cost grows with the cube of its trials. A longer history is cut down to this many each
# of the latest, the best, and a spread of the rest; an earlier pipeline's to half as many.
_KEPT_OF_EACH_KIND = 100
_MIN_LIVE_SET_BYTES = 2 * MIB


@dataclass(frozen=True)
class Sample:
    arm_id: str
    settings: Settings
    trial_number: int
    # Empty for an arm that failed.
    metrics: Mapping[str, float]
    # Whether it comes from the warm start's pipeline.
    is_earlier: bool


class Samples:
    def __init__(self, history: SearchHistory, space: Space) -> None:
        self.kernel = Kernel(space)
        self._live_set_bytes = max(history.live_set_bytes, _MIN_LIVE_SET_BYTES)
        self._baseline = space.baseline
        arms: dict[str, Settings] = {
            name: dict(each.settings) for name, each in history.candidates.items()
        }
        self.rows = _sample(history, arms | {BASELINE: space.baseline}, is_earlier=False)
        parts = [self.embed([row.settings for row in self.rows])]
        self.live_set_growth = 1.0
        if warm_start.is_warm(history):
            arms = warm_start.earlier_arms(history, space)
            rows = _sample(history.earlier, arms, is_earlier=True)
            self.live_set_growth = warm_start.live_set_growth(history)
            live_set = self._live_set_bytes / self.live_set_growth
            parts.append(self.kernel.embed([r.settings for r in rows], live_set, arms[BASELINE]))
            self.rows += rows
        self.points = Points.joined(parts)
        self.trials = Trials(
            covariance=self.kernel.covariance(self.points, self.points),
            numbers=np.array([row.trial_number for row in self.rows], float),
            is_earlier=np.array([row.is_earlier for row in self.rows]),
            correlations=warm_start.correlations(history),
        )
        self.is_baseline = np.array([row.arm_id == BASELINE for row in self.rows])

    def embed(self, arms: Sequence[Settings]) -> Points:
        return self.kernel.embed(arms, self._live_set_bytes, self._baseline)

    def logarithms(self, name: str) -> Floats:
        """Return the logarithm of a metric in each row, or NaN where the row lacks the metric."""
        return np.array(
            [log_of(row.metrics, name) if name in row.metrics else math.nan for row in self.rows]
        )


def _sample(history: SearchHistory, arms: Mapping[str, Settings], is_earlier: bool) -> list[Sample]:
    count = _KEPT_OF_EACH_KIND // (2 if is_earlier else 1)
    # A stored history may have trials that were cut off, and so have no metrics.
    seen = [each for each in history.observations if each.metrics]
    if len(seen) > 3 * count:
        best = sorted(seen, key=lambda each: -log_score(history.config.scoring, each.metrics))
        spread = seen[:: math.ceil(len(seen) / count)]
        kept = {each.trial_number for each in (*seen[-count:], *best[:count], *spread)}
        seen = [each for each in seen if each.trial_number in kept]
    rows = [Sample(e.arm_id, arms[e.arm_id], e.trial_number, e.metrics, is_earlier) for e in seen]
    failed = history.invalid_arm_ids[:count]
    return rows + [Sample(name, arms[name], 0, {}, is_earlier) for name in failed]

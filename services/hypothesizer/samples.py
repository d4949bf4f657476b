"""The trials that the models learn from, as points and columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groningen.arms import BASELINE, Settings
from groningen.hotspot.candidates import Genome
from groningen.hotspot.flags import HEAP
from groningen.scoring.fitness import log_score
from groningen.scoring.metrics import log_of
from groningen.services.hypothesizer import likeness, warm_start
from groningen.services.hypothesizer.likeness import Floats, Locator, Points
from groningen.services.hypothesizer.regression import Trials
from groningen.sizes import MIB
from groningen.v1.hypothesizer_pb2 import Observation, SearchHistory

# A model's cost grows with the cube of its trials. A longer history is cut down to this many each
# of the latest, the best, and a spread of the rest; an earlier pipeline's to half as many.
_KEPT_OF_EACH_KIND = 100
_MIN_LIVE_SET_BYTES = 2 * MIB


@dataclass(frozen=True)
class Sample:
    arm_id: str
    settings: Settings
    # None for an arm that failed.
    observation: Observation | None
    is_earlier: bool


class Samples:
    def __init__(self, history: SearchHistory, genome: Genome) -> None:
        self._locator = Locator(genome, history.space)
        self._live_set_bytes = max(history.live_set_bytes, _MIN_LIVE_SET_BYTES)
        self._owners_heap = genome.baseline[HEAP]
        arms: dict[str, Settings] = {
            name: dict(each.settings) for name, each in history.candidates.items()
        }
        self.rows = _sample(history, arms | {BASELINE: genome.baseline}, is_earlier=False)
        parts = [self.locate([row.settings for row in self.rows])]
        # How much larger the live set is than in the earlier pipeline.
        self.growth = 1.0
        if warm_start.is_warm(history):
            arms = warm_start.earlier_arms(history, genome)
            rows = _sample(history.earlier, arms, is_earlier=True)
            self.growth = warm_start.growth(history)
            live_set = self._live_set_bytes / self.growth
            parts.append(
                self._locator.locate([row.settings for row in rows], live_set, arms[BASELINE][HEAP])
            )
            self.rows += rows
        self.points = Points.joined(parts)
        self.trials = Trials(
            likeness=likeness.between(self.points, self.points),
            numbers=np.array(
                [row.observation.trial_number if row.observation else 0 for row in self.rows], float
            ),
            is_earlier=np.array([row.is_earlier for row in self.rows]),
            agreements=warm_start.agreements(history),
        )
        self.is_baseline = np.array([row.arm_id == BASELINE for row in self.rows])

    def locate(self, arms: Sequence[Settings]) -> Points:
        return self._locator.locate(arms, self._live_set_bytes, self._owners_heap)

    def logarithms(self, metric: str) -> tuple[Floats, NDArray[np.bool_]]:
        """For each row, NaN if it didn't show the metric; and whether it is only a bound."""
        values, is_bound = np.full(len(self.rows), math.nan), np.zeros(len(self.rows), bool)
        for index, row in enumerate(self.rows):
            if seen := row.observation:
                is_bound[index] = not seen.metrics
                if metric in (metrics := seen.metrics or seen.lower_bounds):
                    values[index] = log_of(metrics, metric)
        return values, is_bound


def _sample(history: SearchHistory, arms: Mapping[str, Settings], is_earlier: bool) -> list[Sample]:
    count = _KEPT_OF_EACH_KIND // (2 if is_earlier else 1)
    seen = list(history.observations)
    if len(seen) > 3 * count:
        scoring = history.config.scoring
        complete = [each for each in seen if each.metrics]
        best = sorted(complete, key=lambda each: -log_score(scoring, each.metrics))[:count]
        spread = seen[:: math.ceil(len(seen) / count)]
        kept = {each.trial_number for each in (*seen[-count:], *best, *spread)}
        seen = [each for each in seen if each.trial_number in kept]
    rows = [Sample(each.arm_id, arms[each.arm_id], each, is_earlier) for each in seen]
    failed = history.invalid_arm_ids[:count]
    return rows + [Sample(name, arms[name], None, is_earlier) for name in failed]

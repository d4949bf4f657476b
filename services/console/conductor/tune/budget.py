"""Divides a tuning's trials between its calibration, search, finals and confirmation."""

import math
from collections.abc import Callable
from functools import cached_property

from groningen.arms import BASELINE
from groningen.config.checks.pipeline import min_trial_count
from groningen.config.limits import CALIBRATION_TRIAL_COUNT
from groningen.config.plan import CONFIRMATION_SHARE
from groningen.scoring.fitness import log_limits, log_score
from groningen.scoring.metrics import Metrics, log_of
from groningen.services.console.conductor.blocks import used_indexes
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import GroupState
from groningen.stats.power import MIN_BLOCK_COUNT, blocks_needed, neighbour_deviation
from groningen.v1.trial_pb2 import PURPOSE_FINALS

# The confirmation is planned to find this gain, and to clear each guardrail for a candidate that
# is no worse than the baseline there, this often. Early looks keep so high a power affordable.
_PLANNED_GAIN = math.log(1.05)
_POWER = 0.95
# A guardrail of +0% can be cleared only by a gain, so it is planned for like one.
_MIN_ROOM = 0.02

_FINALS_SHARE = 0.15
_USUAL_FINALS_TRIAL_COUNT = 12


class TuningBudget(Budget):
    """A budget that estimates the baseline's noise, and from it each stage's share of trials."""

    @cached_property
    def _baseline_metrics(self) -> list[Metrics]:
        return self._state.metrics_of(BASELINE)

    def metric_deviation(self, metric: str) -> float:
        """Return a metric's noise: the deviation of its log ratio between successive baselines."""
        return self._deviation(lambda metrics: log_of(metrics, metric))

    @cached_property
    def fitness_deviation(self) -> float:
        return self._deviation(lambda metrics: log_score(self._state.config.scoring, metrics))

    def blocks_needed(self, expected_gain: float = 0.0) -> int:
        """Return how many blocks would prove the guardrails and half of the expected gain.

        A gain of at least 5% is planned for, however little is expected.
        """
        # A deviation from a few trials may well be too low by its standard error.
        allowance = 1 + 1 / math.sqrt(2 * max(1, len(self._baseline_metrics) - 1))
        questions = [(self.fitness_deviation, max(_PLANNED_GAIN, expected_gain / 2))]
        for metric, limit in log_limits(self._state.config.scoring).items():
            questions.append((self.metric_deviation(metric), max(abs(limit), _MIN_ROOM)))
        return max(
            blocks_needed(allowance * deviation, effect, _POWER) for deviation, effect in questions
        )

    @cached_property
    def reserved_block_count(self) -> int:
        """Return how many blocks are set aside for the confirmation."""
        affordable = int(CONFIRMATION_SHARE * self.total_trial_count) // 2
        return max(MIN_BLOCK_COUNT, min(self.blocks_needed(), affordable))

    @property
    def spare_trial_count(self) -> int:
        """Return how many trials are left for the search and the finals together."""
        return self.trials_left - 2 * self.reserved_block_count

    @property
    def finals_trial_count(self) -> int:
        """Return the trials left for rerunning the best candidates. A noisy host gets more."""
        wanted = max(_USUAL_FINALS_TRIAL_COUNT, self.blocks_needed())
        planned = min(wanted, int(_FINALS_SHARE * self.total_trial_count))
        spent = sum(len(block.arm_ids) for block in self._state.blocks_for(PURPOSE_FINALS))
        return min(planned - spent, self.spare_trial_count)

    @property
    def search_trial_count(self) -> int:
        return self.spare_trial_count - max(0, self.finals_trial_count)

    def _deviation(self, value: Callable[[Metrics], float]) -> float:
        return neighbour_deviation([value(metrics) for metrics in self._baseline_metrics])


def calibration_trial_count(state: GroupState) -> int:
    """Return how many baseline trials to calibrate with, so that each canary gets one if it can."""
    used_count = len(used_indexes(state.canaries)) if state.canaries else 0
    spare_count = state.config.budget.max_trial_count - min_trial_count(state.config)
    return max(CALIBRATION_TRIAL_COUNT, min(used_count, CALIBRATION_TRIAL_COUNT + spare_count))


def baselines(state: GroupState) -> list[str]:
    """Return the baseline's arm id, repeated for each baseline trial that a search block has."""
    return [BASELINE] * (state.canaries.baseline_count if state.canaries else 1)


def max_candidate_count(state: GroupState, wanted: int) -> int:
    """Return `wanted`, reduced for live servers so that each restarts only once in a block."""
    if not (canaries := state.canaries) or canaries.subject_count == 1:
        return wanted
    return max(1, min(wanted - canaries.baseline_count + 1, canaries.candidate_count))

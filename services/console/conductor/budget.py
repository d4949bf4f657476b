"""Divides a group's trials and time between search, finals and confirmation."""

import math
import statistics
from collections.abc import Callable
from functools import cached_property

from groningen.arms import BASELINE
from groningen.config.comparisons import ARM_IDS
from groningen.config.plan import CONFIRMATION_SHARE
from groningen.scoring.fitness import log_limits, log_score
from groningen.scoring.metrics import Metrics, log_of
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
_OVERHEAD_SECONDS = 0.1
# A trial is planned as this much longer than usual, lest time run out just before a verdict.
_TIME_MARGIN = 1.15
_RECENT_TRIAL_COUNT = 10


class Budget:
    """As of one state. It needs a trial that has been timed."""

    def __init__(self, state: GroupState, arm_id: str = BASELINE) -> None:
        """A trial is taken to cost what the baseline or that arm does, whichever is more."""
        self._state = state
        self._arm_id = arm_id
        self._baseline = state.metrics_of(BASELINE)

    @cached_property
    def baseline_seconds(self) -> float:
        recent = self._seconds_of(BASELINE)[-_RECENT_TRIAL_COUNT:]
        if not recent:
            return next(t.execution.wall_seconds for t in self._state.trials if t.validity.valid)
        return statistics.median(recent)

    @cached_property
    def trial_seconds(self) -> float:
        own = self._seconds_of(self._arm_id) if self._arm_id != BASELINE else []
        canaries = self._state.canaries
        at_once = min(2, canaries.changeable_count) if canaries else 1
        seconds = max(self.baseline_seconds, statistics.median(own or [0.0]))
        return seconds / at_once + self._overhead_seconds

    def usual_seconds(self, arm_id: str) -> float:
        """Of a comparison's arm. Until it has been measured, the longest probe's."""
        probes = (each.execution.wall_seconds for each in self._state.trials if each.validity.valid)
        return statistics.median(self._seconds_of(arm_id) or [max(probes)])

    @cached_property
    def comparison_seconds(self) -> float:
        """Of one block. Live arms run side by side."""
        seconds = [self.usual_seconds(each) + self._overhead_seconds for each in ARM_IDS]
        return max(seconds) if self._state.canaries else sum(seconds)

    @cached_property
    def _overhead_seconds(self) -> float:
        recent = self._state.trials[-_RECENT_TRIAL_COUNT:]
        untimed = [each.execution.untimed_seconds for each in recent if each.validity.valid]
        return _OVERHEAD_SECONDS + statistics.median(untimed or [0.0])

    def _seconds_of(self, arm_id: str) -> list[float]:
        trials = self._state.measured_trials()
        return [each.execution.wall_seconds for each in trials if each.arm_id == arm_id]

    @cached_property
    def seconds_left(self) -> float:
        budget = self._state.config.budget
        if not budget.HasField("max_time"):
            return math.inf
        elapsed = self._state.group.progress.elapsed
        return (budget.max_time.ToMilliseconds() - elapsed.ToMilliseconds()) / 1000

    @cached_property
    def trials_left(self) -> int:
        by_count = self._state.config.budget.max_trial_count - self._state.spent_trial_count
        by_time = self.seconds_left / (_TIME_MARGIN * self.trial_seconds)
        return max(0, math.floor(min(by_count, by_time)))

    @cached_property
    def total_trial_count(self) -> int:
        return self._state.spent_trial_count + self.trials_left

    def seconds_for(self, trial_count: int) -> float:
        return trial_count * _TIME_MARGIN * self.trial_seconds

    def metric_deviation(self, metric: str) -> float:
        """Of the difference between two neighbouring baseline trials, in logarithms."""
        return self._deviation(lambda metrics: log_of(metrics, metric))

    @cached_property
    def fitness_deviation(self) -> float:
        return self._deviation(lambda metrics: log_score(self._state.config.scoring, metrics))

    def blocks_needed(self, expected_gain: float = 0.0) -> int:
        """Only half of the gain that a search estimates is counted on."""
        # A deviation from a few trials may well be too low by its standard error.
        caution = 1 + 1 / math.sqrt(2 * max(1, len(self._baseline) - 1))
        questions = [(self.fitness_deviation, max(_PLANNED_GAIN, expected_gain / 2))]
        for metric, limit in log_limits(self._state.config.scoring).items():
            questions.append((self.metric_deviation(metric), max(abs(limit), _MIN_ROOM)))
        return max(
            blocks_needed(caution * deviation, effect, _POWER) for deviation, effect in questions
        )

    @cached_property
    def reserved_block_count(self) -> int:
        """What is set aside for the confirmation."""
        affordable = int(CONFIRMATION_SHARE * self.total_trial_count) // 2
        return max(MIN_BLOCK_COUNT, min(self.blocks_needed(), affordable))

    @property
    def spare_trial_count(self) -> int:
        """What is left for search and finals together."""
        return self.trials_left - 2 * self.reserved_block_count

    @property
    def finals_trial_count(self) -> int:
        """What is left for the finals. The noisier the host, the more a choice takes."""
        wanted = max(_USUAL_FINALS_TRIAL_COUNT, self.blocks_needed())
        planned = min(wanted, int(_FINALS_SHARE * self.total_trial_count))
        spent = sum(len(block.arm_ids) for block in self._state.blocks_for(PURPOSE_FINALS))
        return min(planned - spent, self.spare_trial_count)

    @property
    def search_trial_count(self) -> int:
        return self.spare_trial_count - max(0, self.finals_trial_count)

    def _deviation(self, value: Callable[[Metrics], float]) -> float:
        return neighbour_deviation([value(metrics) for metrics in self._baseline])

"""Divides a tuning's trials between its calibration, search and confirmation."""

import math
from collections.abc import Callable
from functools import cached_property

from groningen.arms import BASELINE
from groningen.config.checks.pipeline import min_trial_count
from groningen.config.groups import is_server, is_server_command
from groningen.config.limits import CALIBRATION_TRIAL_COUNT
from groningen.config.plan import CONFIRMATION_SHARE
from groningen.scoring.fitness import log_limits, log_score, weights_of
from groningen.scoring.metrics import Metrics, log_of
from groningen.services.console.conductor.blocks import used_indexes
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import GroupState
from groningen.stats.power import (
    MAX_BLOCK_COUNT,
    MIN_CONFIRMATION_BLOCK_COUNT,
    blocks_needed,
    neighbour_deviation,
)
from groningen.v1.pipeline_pb2 import Progress
from groningen.v1.trial_pb2 import PURPOSE_CONFIRMATION, PURPOSE_SEARCH

# Blocks are planned for a gain of this much. A good candidate usually has this much more room than
# each guardrail gives, and one that has none needs at least the minimum.
_PLANNED_GAIN = math.log(1.15)
_USUAL_ROOM = math.log(1.05)
_MIN_ROOM = 0.02
# This is about the level of each look in a confirmation of the usual length.
_USUAL_LEVEL = 0.01
# The search ends by itself, usually after about this many trials of a batch job or of a server.
_USUAL_SEARCH_TRIAL_COUNTS = {False: 10, True: 4}
# Trials may prove quicker than planned, so a test is planned for more blocks than time allows.
_TIME_ALLOWANCE = 1.5
# A server's trial takes minutes, and two show how its replies vary.
_SERVER_CALIBRATION_TRIAL_COUNT = 2


class TuningBudget(Budget):
    """A budget that estimates the baseline's noise, and from it each stage's share of trials."""

    @cached_property
    def _baseline_metrics(self) -> list[Metrics]:
        # Until a server has been calibrated, its scoring names no real metric for throughput.
        scoring = self._state.config.scoring
        names = {*weights_of(scoring), *log_limits(scoring)}
        return [each for each in self._state.metrics_of(BASELINE) if names <= each.keys()]

    def metric_deviation(self, metric: str) -> float:
        """Return a metric's noise: the deviation of its log ratio between successive baselines."""
        return self._deviation(lambda metrics: log_of(metrics, metric))

    @cached_property
    def fitness_deviation(self) -> float:
        return self._deviation(lambda metrics: log_score(self._state.config.scoring, metrics))

    def _blocks_needed(self, power: float, extra_room: float) -> int:
        """Return how many blocks would confirm a good candidate with this probability."""
        questions = [(self.fitness_deviation, _PLANNED_GAIN)]
        for metric, limit in log_limits(self._state.config.scoring).items():
            room = max(abs(limit), _MIN_ROOM) + extra_room
            questions.append((self.metric_deviation(metric), room))
        return max(blocks_needed(*each, power, _USUAL_LEVEL) for each in questions)

    @cached_property
    def reserved_block_count(self) -> int:
        """Return how many blocks the search must leave for the confirmation."""
        affordable = int(CONFIRMATION_SHARE * self.total_trial_count) // 2
        needed = self._blocks_needed(power=0.95, extra_room=0)
        return max(MIN_CONFIRMATION_BLOCK_COUNT, min(needed, affordable))

    @property
    def spare_trial_count(self) -> int:
        """Return how many trials are left for the search."""
        return self.trials_left_before(self.reserved_block_count)

    def trials_left_before(self, block_count: int) -> int:
        """Return how many trials the search can have, and leave room for this many blocks."""
        seconds = self.seconds_left - self.seconds_for(2 * block_count)
        by_time = seconds / self._search_budget.seconds_for(1)
        return math.floor(min(self._count_left - 2 * block_count, by_time))

    @cached_property
    def _search_budget(self) -> Budget:
        return Budget(self._state, purpose=PURPOSE_SEARCH)

    @property
    def blocks_left(self) -> int:
        """Return how many more blocks of the confirmation the budget allows."""
        count = min(self._count_left, self.seconds_left / self.trial_seconds)
        return max(0, math.floor(count / 2))

    @property
    def max_block_count(self) -> int:
        """Return the ceiling for a confirmation that begins now."""
        count = min(self._count_left // 2, math.ceil(_TIME_ALLOWANCE * self.blocks_left))
        return max(MIN_CONFIRMATION_BLOCK_COUNT, min(count, MAX_BLOCK_COUNT))

    def expected_cost(self, progress: Progress) -> tuple[int, float]:
        """Estimate how many more trials and seconds there will be before the verdict."""
        config, searching = self._state.config, 0
        if progress.stage != PURPOSE_CONFIRMATION and not config.search.confirm_only_block_count:
            searched = sum(each.purpose == PURPOSE_SEARCH for each in self._state.trials)
            searching = max(2, _USUAL_SEARCH_TRIAL_COUNTS[is_server(config)] - searched)
        needed = self._blocks_needed(power=0.5, extra_room=_USUAL_ROOM)
        blocks = max(1, needed - progress.complete_block_count)
        blocks = min(blocks, self.blocks_left)
        searching = max(0, min(searching, self.trials_left_before(blocks)))
        seconds = searching * self._search_budget.trial_seconds + 2 * blocks * self.trial_seconds
        return searching + 2 * blocks, seconds

    def _deviation(self, value: Callable[[Metrics], float]) -> float:
        return neighbour_deviation([value(metrics) for metrics in self._baseline_metrics])


def calibration_trial_count(state: GroupState) -> int:
    """Return how many baseline trials to calibrate with, so that each canary gets one if it can."""
    if is_server_command(state.config):
        return _SERVER_CALIBRATION_TRIAL_COUNT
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

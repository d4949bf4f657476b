"""Fills in what a configuration leaves unset, so that nothing later needs to know a default.

The defaults of what a group can have for itself are in `groups.py`.
"""

import secrets

from groningen.jvm.flags import full_name
from groningen.scoring.metrics import PEAK_MEMORY, WALL_TIME
from groningen.v1 import config_pb2
from groningen.v1.config_pb2 import PipelineConfig, ScoringConfig, SearchConfig, SearchSpaceConfig

MAX_TRIAL_COUNT = 10_000
_DEFAULT_TRIAL_COUNT = 120

# Latency, throughput, footprint. Nobody waits on a batch job's pauses, unless its owner says so.
_WEIGHTS = {
    config_pb2.GOAL_BALANCED: (0.0, 1.0, 1.0),
    config_pb2.GOAL_LATENCY: (1.0, 0.0, 0.0),
    config_pb2.GOAL_THROUGHPUT: (0.0, 1.0, 0.0),
    config_pb2.GOAL_FOOTPRINT: (0.0, 0.0, 1.0),
}
_CLASSIC_BALANCED = (1.0, 1.0, 1.0)
_GUARDRAILS = {WALL_TIME: 0.05, PEAK_MEMORY: 0.10}

_DEFAULTS = PipelineConfig(
    search_space=SearchSpaceConfig(heap_floor_ratio=1.5),
    search=SearchConfig(
        algorithm=config_pb2.ALGORITHM_GUIDED,
        elite_count=1,
        tournament_size=3,
        crossover_count=2,
        mutation_probability=0.15,
        stagnant_generation_count=5,
    ),
    scoring=ScoringConfig(goal=config_pb2.GOAL_BALANCED),
)
_GENERATION_SECONDS = 24 * 3600


def with_defaults(given: PipelineConfig) -> PipelineConfig:
    """Applying it twice changes nothing."""
    config = PipelineConfig()
    config.CopyFrom(_DEFAULTS)
    config.search.seed = secrets.randbits(31)
    timed = given.budget.HasField("max_time")
    config.budget.max_trial_count = MAX_TRIAL_COUNT if timed else _DEFAULT_TRIAL_COUNT
    config.MergeFrom(given)
    if not config.search.HasField("population_size"):
        is_guided = config.search.algorithm == config_pb2.ALGORITHM_GUIDED
        # The guided search learns from each generation, so it does better with small ones.
        config.search.population_size = 6 if is_guided else 8
    is_ended_by_signal = config.sync.mode == config_pb2.SYNC_MODE_RELEASE_AND_END
    if is_ended_by_signal and not config.sync.HasField("max_generation_time"):
        config.sync.max_generation_time.FromSeconds(_GENERATION_SECONDS)
    for rule in config.search_space.flags:
        rule.name = full_name(rule.name)
    _fill_scoring(config.scoring)
    return config


def _fill_scoring(scoring: ScoringConfig) -> None:
    weights = _WEIGHTS.get(scoring.goal, _WEIGHTS[config_pb2.GOAL_BALANCED])
    if scoring.classic and scoring.goal == config_pb2.GOAL_BALANCED:
        weights = _CLASSIC_BALANCED
    if not scoring.HasField("latency_weight"):
        scoring.latency_weight = weights[0]
    if not scoring.HasField("throughput_weight"):
        scoring.throughput_weight = weights[1]
    if not scoring.HasField("footprint_weight"):
        scoring.footprint_weight = weights[2]
    named = {guardrail.metric for guardrail in scoring.guardrails}
    for metric, max_increase in _GUARDRAILS.items():
        if metric not in named:
            scoring.guardrails.add(metric=metric, max_increase=max_increase)

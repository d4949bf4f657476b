"""Fitness: A·latency + B·throughput + C·footprint."""

import math

from groningen.jvm.sizes import MIB
from groningen.scoring import metrics
from groningen.scoring.metrics import SMALLEST_VALUE, Metrics, log_of
from groningen.v1.config_pb2 import ScoringConfig

# A smaller gain isn't worth a change of flags.
MIN_GAIN = 0.02
# What stands for latency, throughput and footprint.
MEASURES = (metrics.LATENCY, metrics.WALL_TIME, metrics.PEAK_MEMORY)
CLASSIC_MEASURES = (metrics.PAUSE_P99, metrics.PAUSE_TOTAL, metrics.MAX_HEAP)


def log_score(scoring: ScoringConfig, measured: Metrics) -> float:
    """Higher is better. Fitness is exp(an arm's log score - the baseline's)."""
    if scoring.classic:
        return math.log(classic_score(scoring, measured))
    return -sum(weight * log_of(measured, name) for name, weight in weights_of(scoring).items())


def weights_of(scoring: ScoringConfig) -> dict[str, float]:
    """By the metric that stands for each term, where that counts. They add up to 1."""
    weights = (scoring.latency_weight, scoring.throughput_weight, scoring.footprint_weight)
    names = CLASSIC_MEASURES if scoring.classic else MEASURES
    return {name: each / sum(weights) for name, each in zip(names, weights, strict=True) if each}


def classic_score(scoring: ScoringConfig, measured: Metrics) -> float:
    """The original's fitness, except that a run with no pauses scores best, not worst."""
    return (
        scoring.latency_weight / max(measured[metrics.PAUSE_P99], SMALLEST_VALUE)
        + scoring.throughput_weight / max(measured[metrics.PAUSE_TOTAL], SMALLEST_VALUE)
        + scoring.footprint_weight / (measured[metrics.MAX_HEAP] / MIB)
    )


def log_limits(scoring: ScoringConfig) -> dict[str, float]:
    """By metric, the most that its logarithm may exceed the baseline's."""
    return {
        guardrail.metric: math.log1p(guardrail.max_increase)
        for guardrail in scoring.guardrails
        if guardrail.HasField("max_increase")
    }

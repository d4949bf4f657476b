"""Computes fitness, a weighted score of a trial's metrics, and the limits of guardrails."""

import math
from collections.abc import Callable

from groningen.scoring import metrics
from groningen.scoring.metrics import SMALLEST_VALUE, Metrics, log_of, metric_named
from groningen.sizes import MIB
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.config_pb2 import ScoringConfig

# A smaller gain isn't worth a change of flags.
MIN_GAIN = 0.02
# A placeholder for the throughput metric, which for a server is known only after calibration.
THROUGHPUT = "throughput"
CLASSIC_MEASURES = (metrics.PAUSE_P99, metrics.PAUSE_TOTAL, metrics.MAX_HEAP)


def measures_of(scoring: ScoringConfig) -> tuple[str, str, str]:
    """Return the names of the latency, throughput and footprint metrics, ignoring classic mode."""
    throughput = scoring.throughput_metric or THROUGHPUT
    return scoring.latency_metric, throughput, scoring.footprint_metric


def needed_metrics(scoring: ScoringConfig) -> set[str]:
    limited = (limit.metric for limit in scoring.safety_limits)
    names = {*measures_of(scoring), *weights_of(scoring), *log_limits(scoring), *limited}
    return names - {THROUGHPUT}


def log_score(scoring: ScoringConfig, measured: Metrics) -> float:
    """Return a trial's score, higher being better. Fitness is exp(score - the baseline's score)."""
    return log_scorer(scoring)(measured)


def log_scorer(scoring: ScoringConfig) -> Callable[[Metrics], float]:
    """Return a function that computes `log_score`, which is quicker for many trials."""
    if scoring.classic:
        return lambda measured: math.log(classic_score(scoring, measured))
    weights = weights_of(scoring).items()
    return lambda measured: -sum(weight * log_of(measured, name) for name, weight in weights)


def weights_of(scoring: ScoringConfig) -> dict[str, float]:
    """Return the weight of each metric that counts towards fitness. The weights add up to 1."""
    weights = (scoring.latency_weight, scoring.throughput_weight, scoring.footprint_weight)
    names = CLASSIC_MEASURES if scoring.classic else measures_of(scoring)
    terms = [
        *zip(names, weights, strict=True),
        (scoring.cpu_metric or THROUGHPUT, scoring.cpu_weight),
        (metrics.TIME_TO_READY, scoring.startup_weight),
    ]
    shares: dict[str, float] = {}
    for name, weight in terms:
        if weight:
            shares[name] = shares.get(name, 0.0) + weight / sum(each for _, each in terms)
    return shares


def classic_score(scoring: ScoringConfig, measured: Metrics) -> float:
    """Return the original Groningen's fitness, except that a run with no pauses scores best."""
    weights = (scoring.latency_weight, scoring.throughput_weight, scoring.footprint_weight)
    return sum(weight * term for weight, term in zip(weights, classic_terms(measured), strict=True))


def classic_terms(measured: Metrics) -> tuple[float, float, float]:
    return (
        1 / max(measured[metrics.PAUSE_P99], SMALLEST_VALUE),
        1 / max(measured[metrics.PAUSE_TOTAL], SMALLEST_VALUE),
        MIB / measured[metrics.MAX_HEAP],
    )


def log_limits(scoring: ScoringConfig) -> dict[str, float]:
    """Return each guardrail's allowed worsening, as a log ratio to the baseline, by metric."""
    return {
        each.metric: log_limit(each.metric, each.max_worsening)
        for each in scoring.guardrails
        if each.HasField("max_worsening")
    }


def log_limit(metric: str, max_worsening: float) -> float:
    sign = metric_named(metric).sign
    return sign * math.log1p(max(sign * max_worsening, SMALLEST_VALUE - 1))


def gain_status(verdict: pb.Verdict) -> pb.GainStatus.ValueType:
    """Classify the verdict's gain in fitness as proven, undecided, ruled out or a loss."""
    gain = verdict.gain
    if not verdict.HasField("gain"):
        return pb.GAIN_STATUS_UNSPECIFIED
    if gain.high < MIN_GAIN:
        return pb.GAIN_STATUS_LOSS if gain.high < -MIN_GAIN else pb.GAIN_STATUS_RULED_OUT
    is_proven = gain.low > 0 and gain.change >= MIN_GAIN
    return pb.GAIN_STATUS_PROVEN if is_proven else pb.GAIN_STATUS_OPEN

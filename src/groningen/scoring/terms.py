"""Fills in a scoring's defaults: its weights, the metrics that they weigh, and its guardrails."""

import math
import statistics
from collections.abc import Sequence
from copy import deepcopy
from typing import Final

from groningen.scoring import metrics as m
from groningen.scoring.fitness import THROUGHPUT
from groningen.v1 import config_pb2
from groningen.v1.config_pb2 import ScoringConfig
from groningen.v1.trial_pb2 import Window

WEIGHT_FIELDS: Final = ("latency_weight", "throughput_weight", "footprint_weight")
_WEIGHTS = {
    config_pb2.GOAL_LATENCY: (1.0, 0.0, 0.0),
    config_pb2.GOAL_THROUGHPUT: (0.0, 1.0, 0.0),
    config_pb2.GOAL_FOOTPRINT: (0.0, 0.0, 1.0),
}
_GUARDRAILS = {THROUGHPUT: 0.05, m.PEAK_MEMORY: 0.10}
# No number of blocks can show that a change is exactly none, so "no worse" needs a margin.
NO_WORSE = 0.10
# A p99 of a few milliseconds moves by about this much with the host's scheduling alone.
_LATENCY_ALLOWANCE_SECONDS = 0.005
_MAX_LATENCY_WORSENING = 1.0
# With this share of the CPUs busy, the server's speed sets the request rate.
SATURATED_SHARE = 0.7


def fill_scoring(scoring: ScoringConfig, is_server: bool) -> None:
    """Fill in the default weights, metrics and guardrails that don't depend on any measurement."""
    # A batch job's pauses don't count by default, since no request waits for them.
    balanced = (float(is_server or scoring.classic), 1.0, 1.0)
    for field, weight in zip(WEIGHT_FIELDS, _WEIGHTS.get(scoring.goal, balanced), strict=True):
        if not any(each.name == field for each, _ in scoring.ListFields()):
            setattr(scoring, field, weight)
    scoring.latency_metric = scoring.latency_metric or m.LATENCY
    scoring.footprint_metric = scoring.footprint_metric or m.PEAK_MEMORY
    scoring.throughput_metric = scoring.throughput_metric or ("" if is_server else m.WALL_TIME)
    _add_guardrails(scoring, _GUARDRAILS | ({m.LATENCY: NO_WORSE} if is_server else {}))


def settled(given: ScoringConfig, baselines: Sequence[Window], cpu_count: int) -> ScoringConfig:
    """Return a copy of the scoring, with the defaults that depend on a server's baseline."""
    scoring = deepcopy(given)
    if baselines:
        scoring.throughput_metric = scoring.throughput_metric or _throughput(baselines, cpu_count)
        has_errors = all(m.ERROR_SHARE in each.metrics for each in baselines)
        _add_guardrails(scoring, {m.ERROR_SHARE: NO_WORSE} if has_errors else {})
    return scoring


def widen_latency_guardrail(scoring: ScoringConfig, baselines: Sequence[Window]) -> None:
    """Let the p99 under a load rise by 5 ms, if that is more than 10%, but never beyond double."""
    if not baselines or not all(each.metrics.get(m.LATENCY) for each in baselines):
        return
    p99 = statistics.median(each.metrics[m.LATENCY] for each in baselines)
    allowed = min(math.floor(100 * _LATENCY_ALLOWANCE_SECONDS / p99) / 100, _MAX_LATENCY_WORSENING)
    for guardrail in scoring.guardrails:
        if guardrail.metric == m.LATENCY:
            guardrail.max_worsening = max(NO_WORSE, allowed)


def _throughput(baselines: Sequence[Window], cpu_count: int) -> str:
    """Choose a server's throughput metric: request rate if saturated, or else a measure of CPU use.

    Live traffic has a rate of its own, so only a load command counts as saturating a server.
    """
    if not all(m.REQUEST_RATE in each.metrics for each in baselines):
        return m.CPU_LOAD
    busy = statistics.median((w.cpu_seconds + w.load_cpu_seconds) / w.seconds for w in baselines)
    is_loaded = any(each.load_cpu_seconds for each in baselines)
    throttled = statistics.median(each.metrics.get(m.THROTTLED_SHARE, 0) for each in baselines)
    is_saturated = max(busy / cpu_count, throttled) >= SATURATED_SHARE
    return m.REQUEST_RATE if is_loaded and is_saturated else m.REQUEST_COST


def _add_guardrails(scoring: ScoringConfig, defaults: dict[str, float]) -> None:
    named = {guardrail.metric for guardrail in scoring.guardrails}
    for metric, max_worsening in defaults.items():
        if metric not in named:
            scoring.guardrails.add(metric=metric, max_worsening=max_worsening)
    term = next((each for each in scoring.guardrails if each.metric == THROUGHPUT), None)
    if term is None or not scoring.throughput_metric:
        return
    if any(each.metric == scoring.throughput_metric for each in scoring.guardrails):
        scoring.guardrails.remove(term)
    else:
        term.metric = scoring.throughput_metric

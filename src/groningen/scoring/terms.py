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

# The weights of the three measures on which candidates are traded off, in their order.
MEASURE_WEIGHT_FIELDS: Final = ("latency_weight", "throughput_weight", "footprint_weight")
WEIGHT_FIELDS: Final = (*MEASURE_WEIGHT_FIELDS, "cpu_weight", "startup_weight")
_GOAL_WEIGHT_FIELDS = {
    config_pb2.GOAL_LATENCY: "latency_weight",
    config_pb2.GOAL_THROUGHPUT: "throughput_weight",
    config_pb2.GOAL_FOOTPRINT: "footprint_weight",
    config_pb2.GOAL_CPU: "cpu_weight",
    config_pb2.GOAL_STARTUP: "startup_weight",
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
    given = {each.name for each, _ in scoring.ListFields()}.intersection(WEIGHT_FIELDS)
    if scoring.goal in _GOAL_WEIGHT_FIELDS:
        weighted = {_GOAL_WEIGHT_FIELDS[scoring.goal]}
    elif is_server or scoring.classic:
        # A server's throughput already measures its CPU time.
        weighted = set(MEASURE_WEIGHT_FIELDS)
    else:
        # A batch job's pauses don't count, since no request waits for them.
        weighted = {"throughput_weight", "footprint_weight", *([] if given else ["cpu_weight"])}
    for field in {*MEASURE_WEIGHT_FIELDS, *weighted} - given:
        setattr(scoring, field, float(field in weighted))
    if scoring.cpu_weight and not is_server:
        scoring.cpu_metric = scoring.cpu_metric or m.CPU_TIME
    scoring.latency_metric = scoring.latency_metric or m.LATENCY
    scoring.footprint_metric = scoring.footprint_metric or m.PEAK_MEMORY
    scoring.throughput_metric = scoring.throughput_metric or ("" if is_server else m.WALL_TIME)
    _add_guardrails(scoring, _GUARDRAILS | ({m.LATENCY: NO_WORSE} if is_server else {}))


def settled(given: ScoringConfig, baselines: Sequence[Window], cpu_count: int) -> ScoringConfig:
    """Return a copy of the scoring, with the defaults that depend on a server's baseline."""
    scoring = deepcopy(given)
    if baselines:
        scoring.throughput_metric = scoring.throughput_metric or _throughput(baselines, cpu_count)
        if scoring.cpu_weight and not scoring.cpu_metric:
            has_rate = all(m.REQUEST_RATE in each.metrics for each in baselines)
            scoring.cpu_metric = m.REQUEST_COST if has_rate else m.CPU_LOAD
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

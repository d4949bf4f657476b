"""Builds the events that tell the owner how a tuning is going."""

import math
import statistics

from groningen.arms import BASELINE, arm_id
from groningen.config.groups import is_server
from groningen.hotspot.tuning.descriptions import describe_space, why_zgc_is_left_out
from groningen.reasons import make_reason
from groningen.scoring.fitness import MIN_GAIN, log_limits, measures_of
from groningen.scoring.metrics import LATENCY, PEAK_MEMORY
from groningen.services.console.conductor.notices import notice, warning
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.tune import history
from groningen.services.console.conductor.tune.budget import TuningBudget
from groningen.stats.power import blocks_needed, detectable_effect
from groningen.v1.jvm_pb2 import SearchSpace
from groningen.v1.pipeline_pb2 import Event


def on_calibration(state: GroupState, space: SearchSpace) -> list[Event]:
    """Return the events that describe the baseline, the search and what the budget can prove."""
    assert state.profile is not None
    budget, events = TuningBudget(state), [_on_baseline(state), *_on_server(state)]
    if state.config.search.confirm_only_block_count:
        return events
    blocks = budget.reserved_block_count
    gain = max(MIN_GAIN, math.expm1(detectable_effect(budget.fitness_deviation, blocks)))
    searched = describe_space(space, history.heap_floor_bytes(state))
    events.append(
        notice(make_reason("SEARCH_BEGINS", space=searched, block_count=blocks, gain=gain))
    )
    if why := why_zgc_is_left_out(space, state.profile, state.config):
        events.append(notice(why))
    for metric, limit in log_limits(state.config.scoring).items():
        needed, share = blocks_needed(budget.metric_deviation(metric), limit), math.expm1(limit)
        if limit > 0 and needed > blocks:
            why = make_reason(
                "GUARDRAIL_NEEDS_MORE_BLOCKS", metric=metric, limit=share, block_count=needed
            )
            events.append(warning(why))
    return events


def _on_baseline(state: GroupState) -> Event:
    budget, trials = TuningBudget(state), state.metrics_of(BASELINE)
    latency, throughput, _ = measures_of(state.config.scoring)
    figures = []
    for name in (throughput, latency) if is_server(state.config) else (throughput,):
        value = statistics.median(each[name] for each in trials)
        noise = budget.metric_deviation(name) / math.sqrt(2)
        figures.append(make_reason("METRIC_WITH_NOISE", metric=name, value=value, noise=noise))
    memory, live_set = max(each[PEAK_MEMORY] for each in trials), history.live_set_bytes(state)
    return notice(
        make_reason(
            "BASELINE_MEASURED", figures=figures, memory_bytes=memory, live_set_bytes=live_set
        )
    )


def _on_server(state: GroupState) -> list[Event]:
    if not is_server(state.config):
        return []
    windows = [each.execution.window for each in state.measured_trials()]
    timings = make_reason(
        "SERVER_MEASURED",
        ready_seconds=statistics.median(each.ready_seconds for each in windows),
        warmup_seconds=statistics.median(each.warmup_seconds for each in windows),
        window_seconds=statistics.median(each.seconds for each in windows),
        has_latency=LATENCY in windows[0].metrics,
    )
    events = [notice(timings)]
    if not any(each.settled for each in windows):
        events.append(warning(make_reason("WARMUP_TOO_SHORT")))
    if not all(log.window.collection_count for log in history.calibration_logs(state)):
        events.append(warning(make_reason("WINDOW_TOO_SHORT")))
    if history.is_live_set_growing(state):
        events.append(warning(make_reason("LIVE_SET_GROWS")))
    return events


def on_untried_candidates(state: GroupState) -> list[Event]:
    picked = state.space.hand_picked if state.space else []
    count = sum(arm_id(each.settings) not in state.arms for each in picked)
    return [warning(make_reason("CANDIDATES_UNTRIED", count=count))] if count else []

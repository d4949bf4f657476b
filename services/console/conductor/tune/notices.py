"""Builds the events that tell the owner how a tuning is going."""

import math
import statistics

from groningen.arms import BASELINE, arm_id
from groningen.config.groups import is_server
from groningen.hotspot.collectors import collector_in_use, collector_name
from groningen.hotspot.flags import HEAP, RENEW_ARCHIVE
from groningen.hotspot.runtime import HOTSPOT
from groningen.scoring.fitness import MIN_GAIN, log_limits, measures_of
from groningen.scoring.metrics import LATENCY, PEAK_MEMORY, metric_named
from groningen.services.console.conductor.notices import notice, warning
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.tune import history
from groningen.services.console.conductor.tune.budget import TuningBudget
from groningen.sizes import megabytes
from groningen.stats.power import blocks_needed, detectable_effect
from groningen.v1.gc_pb2 import COLLECTOR_ZGC
from groningen.v1.jvm_pb2 import JvmProfile, SearchSpace
from groningen.v1.pipeline_pb2 import Event


def on_profile(profile: JvmProfile) -> Event:
    in_use = collector_in_use(profile)
    collector = f"{collector_name(in_use)} collector, " if in_use else ""
    others = f" It also starts {profile.other_jvm_count} other JVM(s), which get the same flags."
    return notice(
        f"Tuning {profile.main} on Java {profile.version}: {collector}"
        f"heap up to {megabytes(int(profile.flags[HEAP].value))}, "
        f"{profile.cpu_count} CPU{'s' * (profile.cpu_count != 1)}."
        + (others if profile.other_jvm_count else "")
    )


def on_calibration(state: GroupState, space: SearchSpace) -> list[Event]:
    """Return the events that describe the baseline, the search and what the budget can prove."""
    budget, baseline = TuningBudget(state), [_on_baseline(state), *_on_server(state)]
    if state.config.search.confirm_only_block_count:
        return baseline
    block_count = budget.reserved_block_count
    provable = max(MIN_GAIN, math.expm1(detectable_effect(budget.fitness_deviation, block_count)))
    collectors = ", ".join(map(collector_name, space.genes[0].values))
    plan = notice(
        f"Searching {len(space.genes) - 1} flags of {collectors}, {_heaps(state, space)}. "
        f"{block_count} blocks are set aside to confirm, enough to prove a gain of about "
        f"{provable:.0%}."
    )
    return [*baseline, plan, *_on_zgc(state, space), *_unprovable_guardrails(state, budget)]


def _heaps(state: GroupState, space: SearchSpace) -> str:
    """Describe the maximum heaps that the search tries."""
    loaded, floor = HOTSPOT.load_space(space), history.heap_floor_bytes(state)
    heap = loaded.by_name[HEAP]
    if heap.values == [heap.baseline_value]:
        return f"keeping the maximum heap of {megabytes(heap.values[0])}"
    # The owner's own size is among the values, however far beyond the range it is.
    heaps = [size for size in heap.values if size != heap.baseline_value or loaded.keeps_room]
    lowest = min((size for size in heaps if loaded.clears_floor(size, floor)), default=heaps[-1])
    if lowest == heaps[-1]:
        return f"with a maximum heap of {megabytes(lowest)}"
    return f"with maximum heaps from {megabytes(lowest)} to {megabytes(heaps[-1])}"


def _on_zgc(state: GroupState, space: SearchSpace) -> list[Event]:
    assert state.profile is not None
    if COLLECTOR_ZGC in space.genes[0].values or state.config.search_space.collectors:
        return []
    if COLLECTOR_ZGC not in state.profile.collectors or state.profile.flags["UseZGC"].experimental:
        return []
    why = "its larger references would leave less room in this heap"
    if RENEW_ARCHIVE in state.profile.owner_flags:
        why = "it would overwrite your class archive"
    return [notice(f"ZGC isn't tried: {why}. --collector zgc tries it.")]


def _on_baseline(state: GroupState) -> Event:
    budget, trials, live_set = (
        TuningBudget(state),
        state.metrics_of(BASELINE),
        history.live_set_bytes(state),
    )
    latency, throughput, _ = measures_of(state.config.scoring)
    figures = []
    for name in (throughput, latency) if is_server(state.config) else (throughput,):
        metric, noise = metric_named(name), budget.metric_deviation(name) / math.sqrt(2)
        value = metric.format(statistics.median(each[name] for each in trials))
        figures.append(f"{metric.label} {value} ± {noise:.0%}")
    figures.append(f"{megabytes(max(each[PEAK_MEMORY] for each in trials))} of memory")
    figures.append(f"live set at most {megabytes(live_set)}" if live_set else "no collections")
    return notice(f"Baseline: {', '.join(figures)}.")


def _on_server(state: GroupState) -> list[Event]:
    if not is_server(state.config):
        return []
    windows = [each.execution.window for each in state.measured_trials()]
    ready = statistics.median(each.ready_seconds for each in windows)
    warmup = statistics.median(each.warmup_seconds for each in windows)
    seconds = statistics.median(each.seconds for each in windows)
    whose = (
        "its own p99" if LATENCY in windows[0].metrics else "that of its pauses, as it reports none"
    )
    events = [
        notice(
            f"It is ready in {ready:.1f} s, warms up for {warmup:.0f} s and is measured for "
            f"{seconds:.0f} s. Latency is {whose}."
        )
    ]
    if not any(each.settled for each in windows):
        events.append(warning("The JVM hadn't settled when its warm-up ended; raise --max-warmup."))
    if not all(log.window.collection_count for log in history.calibration_logs(state)):
        events.append(warning("A window passed with no collection; make it longer, or add load."))
    if history.is_live_set_growing(state):
        events.append(warning("The live set keeps growing, so no smaller heap will be tried."))
    return events


def on_untried_candidates(state: GroupState) -> list[Event]:
    picked = state.space.hand_picked if state.space else []
    untried = [each for each in picked if arm_id(each.settings) not in state.arms]
    message = f"{len(untried)} hand-picked candidate(s) weren't tried before the search ended."
    return [warning(message)] if untried else []


def _unprovable_guardrails(state: GroupState, budget: TuningBudget) -> list[Event]:
    warnings = []
    for metric, limit in log_limits(state.config.scoring).items():
        needed = blocks_needed(budget.metric_deviation(metric), limit)
        if limit > 0 and needed > budget.reserved_block_count:
            warnings.append(
                warning(
                    f"At this noise it takes about {needed} blocks to show that an unchanged "
                    f"{metric_named(metric).label} is within {math.expm1(limit):.0%}. Unless a "
                    f"candidate improves it, a verdict may need about {4 * needed} trials."
                )
            )
    return warnings

"""What the owner is told along the way."""

import math

from groningen.jvm.candidates import BASELINE, Genome, arm_id
from groningen.jvm.collectors import collector_in_use, collector_name
from groningen.jvm.flags import HEAP
from groningen.jvm.sizes import megabytes
from groningen.scoring.fitness import MIN_GAIN, log_limits
from groningen.scoring.metrics import METRICS, PEAK_MEMORY, WALL_TIME
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import TuningState
from groningen.stats.power import blocks_needed, detectable_effect
from groningen.v1.jvm_pb2 import JvmProfile, SearchSpace
from groningen.v1.pipeline_pb2 import EVENT_KIND_NOTICE, EVENT_KIND_WARNING, Event


def notice(message: str) -> Event:
    return Event(kind=EVENT_KIND_NOTICE, message=message)


def warning(message: str) -> Event:
    return Event(kind=EVENT_KIND_WARNING, message=message)


def on_profile(profile: JvmProfile) -> Event:
    in_use = collector_in_use(profile)
    collector = f"{collector_name(in_use)} collector, " if in_use else ""
    others = f" It also starts {profile.other_jvm_count} other JVM(s), which get the same flags."
    return notice(
        f"Tuning {profile.main} on Java {profile.version}: {collector}"
        f"heap up to {megabytes(int(profile.flags[HEAP].value))}, {profile.cpu_count} CPUs."
        + (others if profile.other_jvm_count else "")
    )


def on_calibration(state: TuningState, space: SearchSpace) -> list[Event]:
    """The baseline, the search space, and early word of what the budget can prove."""
    budget, live_set = Budget(state), state.live_set_bytes()
    memory = max(each[PEAK_MEMORY] for each in state.metrics_of(BASELINE))
    noise = budget.metric_deviation(WALL_TIME) / math.sqrt(2)
    baseline = notice(
        f"Baseline: {METRICS[WALL_TIME].format(budget.baseline_seconds)} ± {noise:.0%}, "
        f"{megabytes(memory)} of memory, "
        + (f"live set at most {megabytes(live_set)}." if live_set else "no collections.")
    )
    if state.config.search.confirm_only_block_count:
        return [baseline]
    heap = Genome(space).by_name[HEAP]
    # The owner's own size is among the values, however far beyond the range it is.
    heaps = [size for size in heap.values if size != heap.baseline_value] or heap.values
    lowest = min((size for size in heaps if size >= state.heap_floor_bytes()), default=heaps[-1])
    block_count = budget.reserved_block_count
    provable = max(MIN_GAIN, math.expm1(detectable_effect(budget.fitness_deviation, block_count)))
    collectors = ", ".join(map(collector_name, space.genes[0].values))
    plan = notice(
        f"Searching {len(space.genes) - 1} flags of {collectors}, with heaps from "
        f"{megabytes(lowest)} to {megabytes(heaps[-1])}. {block_count} blocks are set aside to "
        f"confirm, enough to prove a gain of about {provable:.0%}."
    )
    return [baseline, plan, *_unprovable_guardrails(state, budget)]


def on_untried_candidates(state: TuningState) -> list[Event]:
    picked = state.space.hand_picked if state.space else []
    untried = [each for each in picked if arm_id(each.settings) not in state.arms]
    message = f"{len(untried)} hand-picked candidate(s) weren't tried before the search ended."
    return [warning(message)] if untried else []


def _unprovable_guardrails(state: TuningState, budget: Budget) -> list[Event]:
    warnings = []
    for metric, limit in log_limits(state.config.scoring).items():
        needed = blocks_needed(budget.metric_deviation(metric), limit)
        if limit > 0 and needed > budget.reserved_block_count:
            warnings.append(
                warning(
                    f"At this noise it takes about {needed} blocks to show that an unchanged "
                    f"{METRICS[metric].label} is within {math.expm1(limit):+.0%}. Unless a "
                    f"candidate improves it, a verdict may need about {4 * needed} trials."
                )
            )
    return warnings

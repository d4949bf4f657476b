"""Derives a search's first candidates from the baseline's GC log."""

import statistics

from groningen.arms import BASELINE, Settings
from groningen.hotspot.collectors import COLLECTOR, CONCURRENT, collector_name
from groningen.hotspot.flags import HEAP, INITIAL_HEAP, MAX_NEW_SIZE, NEW_SIZE, SOFT_HEAP
from groningen.parameters.space import Space
from groningen.scoring.metrics import PEAK_MEMORY
from groningen.scoring.pressure import BUSY_SHARE
from groningen.v1.hypothesizer_pb2 import SearchHistory

# In live sets. A collector that works while the program allocates needs more room.
_TIGHT_HEAPS = {"zgc": 3.5, "shenandoah": 3.0, "g1": 2.0}
_USUAL_TIGHT_HEAP = 1.8
# A young generation holds the short-lived objects of this much time.
_YOUNG_SECONDS = 0.04
_ROOMY_FACTOR = 2
# G1 and Parallel then grow the heap only if they take a fifth of the time.
_FRUGAL_TIME_RATIO = 4


def starts(history: SearchHistory, space: Space) -> list[Settings]:
    """Return a candidate with a tight heap for each collector, then a roomier one for each."""
    baselines = [each for each in history.observations if each.arm_id == BASELINE]
    allocation = statistics.median(each.pressure.allocation_bytes_per_second for each in baselines)
    promotion = statistics.median(each.pressure.promotion_bytes_per_second for each in baselines)
    is_busy = statistics.median(each.pressure.stopped_share for each in baselines) >= BUSY_SHARE
    # A baseline that never collects shows only that the live set is less than its memory.
    live_set = history.live_set_bytes or baselines[0].metrics[PEAK_MEMORY] / 8
    young = _YOUNG_SECONDS * max(allocation - promotion, allocation / 4) or live_set / 2

    by_name, wants_footprint = space.by_name, history.config.scoring.footprint_weight > 0

    def start(collector: int, is_roomy: bool) -> Settings:
        wanted_heap = _TIGHT_HEAPS.get(collector_name(collector), _USUAL_TIGHT_HEAP) * live_set
        size = (_ROOMY_FACTOR + is_busy if is_roomy else 1) * (wanted_heap + young)
        heap = by_name[HEAP].nearest(size)
        wanted: dict[str, float] = {"UseCompactObjectHeaders": 1} if is_roomy else {}
        if space.keeps_room:
            wanted |= _under_a_kept_ceiling(collector, is_roomy, size, wants_footprint)
        elif wants_footprint:
            # Most of the memory beyond the live set is the young generation.
            wanted |= {MAX_NEW_SIZE: young, "G1MaxNewSizePercent": 100 * young / heap}
        for name, each in by_name.items():
            if each.resource:
                wanted[name] = each.values[len(each.values) // 2 if is_roomy else 0]
            elif each.is_part_of_capacity and each.baseline_value and space.keeps_room:
                wanted.setdefault(name, young if name == NEW_SIZE else each.baseline_value)
        values = {n: by_name[n].nearest(each) for n, each in wanted.items() if n in by_name}
        return space.normalize({COLLECTOR: collector, HEAP: heap} | values)

    return [start(each, is_roomy) for is_roomy in (False, True) for each in space.branches]


def _under_a_kept_ceiling(
    collector: int, is_roomy: bool, size: float, wants_footprint: bool
) -> dict[str, float]:
    """Return the flags that make a collector use about this size, though it may grow beyond."""
    if collector in CONCURRENT:
        return {INITIAL_HEAP: size / 2, SOFT_HEAP: size}
    if is_roomy:
        return {}
    if not wants_footprint:
        return {INITIAL_HEAP: _ROOMY_FACTOR * size}
    # Garbage fills the whole initial heap before the old generation is first collected.
    return {INITIAL_HEAP: size / 2, "GCTimeRatio": _FRUGAL_TIME_RATIO}

"""First candidates, from what the baseline's GC log shows."""

import statistics

from groningen.jvm.candidates import BASELINE, COLLECTOR, Settings
from groningen.jvm.collectors import collector_name
from groningen.jvm.flags import HEAP
from groningen.scoring.metrics import PEAK_MEMORY
from groningen.scoring.pressure import BUSY_SHARE
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.v1.hypothesizer_pb2 import SearchHistory

# In live sets. A collector that works while the program allocates needs more room.
_TIGHT_HEAPS = {"zgc": 3.5, "shenandoah": 3.0, "g1": 2.0}
_USUAL_TIGHT_HEAP = 1.8
# A tight heap still holds what is allocated in this time.
_YOUNG_SECONDS = 0.02
_ROOMY_FACTOR = 3
# If more of what it allocates is promoted, copying it between survivor spaces first is a waste.
_HIGH_PROMOTION_SHARE = 0.2


def starts(history: SearchHistory, encoding: Encoding) -> tuple[list[Settings], list[Settings]]:
    """For each collector, a candidate near the heap floor, and one well above it."""
    baselines = [each for each in history.observations if each.arm_id == BASELINE]
    allocation = statistics.median(each.pressure.allocation_bytes_per_second for each in baselines)
    promotion = statistics.median(each.pressure.promotion_bytes_per_second for each in baselines)
    is_busy = statistics.median(each.pressure.stopped_share for each in baselines) >= BUSY_SHARE
    # A baseline that never collects shows only that the live set is less than its memory.
    live_set = history.live_set_bytes or baselines[0].metrics[PEAK_MEMORY] / 8

    def start(collector: int, factor: float) -> Settings:
        live_sets = _TIGHT_HEAPS.get(collector_name(collector), _USUAL_TIGHT_HEAP)
        heap = encoding.heap.nearest(factor * (live_sets * live_set + _YOUNG_SECONDS * allocation))
        wanted = {"InitialHeapSize": heap} if is_busy else {}
        if promotion > _HIGH_PROMOTION_SHARE * allocation:
            wanted["MaxTenuringThreshold"] = 1
        genes = encoding.genome.by_name
        flags = {name: genes[name].nearest(each) for name, each in wanted.items() if name in genes}
        return encoding.genome.normalize({COLLECTOR: collector, HEAP: heap} | flags)

    tight, roomy = ([start(c, f) for c in encoding.collectors] for f in (1, _ROOMY_FACTOR))
    return tight, roomy

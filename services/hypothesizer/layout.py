"""What a candidate's flags mean for the size of its young generation."""

from groningen.jvm.candidates import COLLECTOR, Settings
from groningen.jvm.flags import HEAP
from groningen.v1 import gc_pb2

# The JVM's defaults.
_NEW_RATIO = 2
_G1_MAX_NEW_PERCENT = 60
# Serial and CMS grow the heap only in a full collection, to about this many live sets.
_GROWN_HEAP = 1.7


def young_bytes(settings: Settings, heap: float, live_set_bytes: float) -> float:
    """About how much can be allocated between two collections. Five flags have a say in it."""
    collector, room = settings[COLLECTOR], max(heap - live_set_bytes, 0.1 * heap)
    if "NewSize" in settings:
        return settings["NewSize"]
    if collector in (gc_pb2.COLLECTOR_ZGC, gc_pb2.COLLECTOR_SHENANDOAH):
        soft_heap = min(heap, settings.get("SoftMaxHeapSize", settings[HEAP]))
        return max(soft_heap - live_set_bytes, 0.1 * heap)
    if collector == gc_pb2.COLLECTOR_G1:
        return min(room, heap * settings.get("G1MaxNewSizePercent", _G1_MAX_NEW_PERCENT) / 100)
    young_share = 1 / (1 + settings.get("NewRatio", _NEW_RATIO))
    most = settings.get("MaxNewSize", young_share * heap)
    if collector == gc_pb2.COLLECTOR_PARALLEL or "InitialHeapSize" not in settings:
        return most
    return min(most, young_share * max(settings["InitialHeapSize"], _GROWN_HEAP * live_set_bytes))

"""Estimates the heap and the young generation that a candidate's flags will lead to."""

import math
from dataclasses import dataclass

from groningen.arms import Settings
from groningen.hotspot.collectors import COLLECTOR, CONCURRENT
from groningen.hotspot.flags import HEAP, INITIAL_HEAP, MAX_NEW_SIZE, NEW_RATIO, NEW_SIZE, SOFT_HEAP
from groningen.parameters.space import Features
from groningen.sizes import MIB
from groningen.v1 import gc_pb2

# The JVM's defaults.
_NEW_RATIO = 2
_G1_MAX_NEW_PERCENT = 60
_G1_TIME_RATIO = 12
_PARALLEL_TIME_RATIO = 99
# Serial and CMS grow the old generation only in a full collection, to about this many live sets.
_GROWN_OLD = 1.7
# G1 and Parallel grow the heap until they meet their GCTimeRatio. At its default they come to
# about this share of the heap that the program has any use for.
_ADAPTED_SHARE = 0.2
_MIN_ROOM_SHARE = 0.1
# The weights and length scales, in doublings, of two features: the heap's room beyond the live
# set, and the young generation.
FEATURE_WEIGHTS = (0.15, 0.5)
_ROOM_SCALE = 2.5
_YOUNG_SCALE = 3.0
_MIN_ROOM_IN_LIVE_SETS = 0.1
# A JVM that is asked for no young generation makes a small one.
_MIN_YOUNG_BYTES = MIB
_TREND_WEIGHT = 0.3


@dataclass(frozen=True)
class Layout:
    live_set_bytes: float
    # The JVM's own choice, for a candidate that makes none.
    initial_heap_bytes: int
    useful_heap_bytes: float
    # Whether the search lowers the ceiling, so that a candidate's heap comes to fill it.
    fills_ceiling: bool

    def features(self, settings: Settings, owners_heap: int) -> Features:
        heap_bytes, young_bytes = self.sizes(settings)
        room = math.log2(max(heap_bytes / self.live_set_bytes - 1, 0) + _MIN_ROOM_IN_LIVE_SETS)
        young = math.log2(max(young_bytes, _MIN_YOUNG_BYTES) / self.live_set_bytes)
        # Collecting costs with the inverse of the room; memory is the live set plus the young.
        trends = (
            2 ** -max(room, -1),
            math.log(2 + 2 ** min(young, 4)),
            settings[HEAP] == owners_heap,
        )
        return Features(
            coordinates=(room / _ROOM_SCALE, young / _YOUNG_SCALE),
            trends=tuple(_TREND_WEIGHT * each for each in trends),
        )

    def sizes(self, settings: Settings) -> tuple[float, float]:
        """Estimate the size that the heap grows to, and the bytes allocated between collections."""
        ceiling = min(settings[HEAP], self.useful_heap_bytes)
        if self.fills_ceiling:
            return ceiling, self._young_in_full_heap(settings, ceiling)
        return self._grown_sizes(settings, ceiling)

    def _young_in_full_heap(self, settings: Settings, heap: float) -> float:
        collector = settings[COLLECTOR]
        if NEW_SIZE in settings:
            return settings[NEW_SIZE]
        if collector in CONCURRENT:
            soft_heap = min(heap, settings.get(SOFT_HEAP, heap))
            return max(soft_heap - self.live_set_bytes, _MIN_ROOM_SHARE * heap)
        if collector == gc_pb2.COLLECTOR_G1:
            return self._g1_young(settings, heap)
        share = _young_share(settings)
        max_young = settings.get(MAX_NEW_SIZE, share * heap)
        if collector == gc_pb2.COLLECTOR_PARALLEL or INITIAL_HEAP not in settings:
            return max_young
        return min(max_young, share * max(settings[INITIAL_HEAP], _GROWN_OLD * self.live_set_bytes))

    def _grown_sizes(self, settings: Settings, ceiling: float) -> tuple[float, float]:
        collector = settings[COLLECTOR]
        initial = min(ceiling, settings.get(INITIAL_HEAP, self.initial_heap_bytes or ceiling))
        old = _GROWN_OLD * self.live_set_bytes
        if collector in CONCURRENT:
            heap = min(ceiling, max(settings.get(SOFT_HEAP, ceiling), old))
            return heap, self._room(heap)
        if collector == gc_pb2.COLLECTOR_G1:
            heap = min(ceiling, max(initial, old + self._adapted(settings, _G1_TIME_RATIO)))
            return heap, settings.get(NEW_SIZE, self._g1_young(settings, heap))
        share = _young_share(settings)
        young = share * max(initial, old)
        if collector == gc_pb2.COLLECTOR_PARALLEL and settings.get("UseAdaptiveSizePolicy", 1):
            young = max(young, self._adapted(settings, _PARALLEL_TIME_RATIO))
        max_young = settings.get(MAX_NEW_SIZE, share * settings[HEAP])
        young = settings.get(NEW_SIZE, min(young, max_young))
        return min(ceiling, max(initial, old + young)), young

    def _g1_young(self, settings: Settings, heap: float) -> float:
        share = settings.get("G1MaxNewSizePercent", _G1_MAX_NEW_PERCENT) / 100
        return min(self._room(heap), share * heap)

    def _room(self, heap: float) -> float:
        return max(heap - self.live_set_bytes, _MIN_ROOM_SHARE * heap)

    def _adapted(self, settings: Settings, default_ratio: int) -> float:
        eagerness = max(1, settings.get("GCTimeRatio", default_ratio)) / default_ratio
        return _ADAPTED_SHARE * self.useful_heap_bytes * math.sqrt(eagerness)


def _young_share(settings: Settings) -> float:
    return 1 / (1 + settings.get(NEW_RATIO, _NEW_RATIO))

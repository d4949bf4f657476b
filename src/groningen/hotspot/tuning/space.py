"""A search space with HotSpot's constraints, model features and starting candidates."""

import statistics
from collections.abc import Mapping, Sequence

from groningen.arms import BASELINE, Settings
from groningen.hotspot.collectors import COLLECTOR, CONCURRENT, FIXED_GENERATIONS, collector_name
from groningen.hotspot.flags import HEAP, INITIAL_HEAP, MAX_NEW_SIZE, NEW_RATIO, NEW_SIZE, SOFT_HEAP
from groningen.hotspot.tuning.layout import FEATURE_WEIGHTS, Layout
from groningen.parameters.space import Features, Parameter, Space
from groningen.scoring.measuring import BUSY_SHARE
from groningen.scoring.metrics import PEAK_MEMORY
from groningen.v1.gc_pb2 import COLLECTOR_ZGC
from groningen.v1.hypothesizer_pb2 import SearchHistory
from groningen.v1.jvm_pb2 import Room, SearchSpace

# Where the generations have fixed bounds, only the old one is sure to hold live data. G1 itself
# keeps this share of its heap in reserve.
MAX_YOUNG_SHARE = 0.1
# A JVM rounds its generations down.
_ALIGNMENT = 1.02
# While the maximum heap is kept, the initial heap is the size that matters most.
_INITIAL_HEAP_PROBABILITY = 0.8
# In live sets. A collector that works while the program allocates needs more room.
_TIGHT_HEAPS = {"zgc": 3.5, "shenandoah": 3.0, "g1": 2.0}
_USUAL_TIGHT_HEAP = 1.8
# A young generation holds the short-lived objects of this much time.
_YOUNG_SECONDS = 0.04
_ROOMY_FACTOR = 2
# G1 and Parallel then grow the heap only if they take a fifth of the time.
_FRUGAL_TIME_RATIO = 4


class RoomKeeper:
    """Adjusts candidates so that their heap can hold as much live data as the owner's heap can."""

    def __init__(self, room: Room, parameters: Mapping[str, Parameter]) -> None:
        self._room = room
        self._parameters = parameters
        self._min_values = {
            name: lowest
            for name, lowest in room.least_values.items()
            if name in parameters and not parameters[name].ruled
        }

    def restored(self, settings: Mapping[str, int], collector: int) -> dict[str, int]:
        """Return the settings, adjusted so that the heap holds as much data as the baseline's."""
        kept = {n: v for n, v in settings.items() if v >= self._min_values.get(n, v)}
        self._restore_heap(kept, collector)
        if collector in FIXED_GENERATIONS:
            self._cap_young_generation(kept, collector)
        return kept

    def is_implied(self, name: str, value: int, collector: int) -> bool:
        """Return whether this is the NewRatio that a change of collector forces on a candidate."""
        if name != NEW_RATIO or collector == self._room.collector:
            return False
        return value == self._parameters[name].values[-1] and not self._parameters[name].ruled

    def _restore_heap(self, settings: dict[str, int], collector: int) -> None:
        """Undo a lowered maximum heap in place, using that size as the initial or soft heap."""
        heap, room = settings[HEAP], self._room
        if heap < room.heap_bytes:
            for name in (INITIAL_HEAP, SOFT_HEAP) if collector in CONCURRENT else (INITIAL_HEAP,):
                if name in self._parameters:
                    settings.setdefault(name, self._parameters[name].nearest(heap))
        if collector == COLLECTOR_ZGC:
            settings[HEAP] = max(heap, room.zgc_heap_bytes)
        elif heap == room.zgc_heap_bytes and heap not in self._parameters[HEAP].values:
            settings[HEAP] = self._parameters[HEAP].values[0]
        else:
            settings[HEAP] = max(heap, room.heap_bytes)

    def _cap_young_generation(self, settings: dict[str, int], collector: int) -> None:
        heap, is_owners = settings[HEAP], collector == self._room.collector
        max_young = _ALIGNMENT * max(MAX_YOUNG_SHARE * heap, is_owners * self._room.young_bytes)

        def fits(name: str, value: int) -> bool:
            return (heap / (value + 1) if name == NEW_RATIO else value) <= max_young

        names = [name for name in (NEW_SIZE, MAX_NEW_SIZE, NEW_RATIO) if name in settings]
        if fits(names[0], settings[names[0]]) if names else is_owners:
            return
        parameter = self._parameters.get(names[0] if names else NEW_RATIO)
        if parameter and not parameter.ruled:
            fitting = [value for value in parameter.values if fits(parameter.name, value)]
            if fitting:
                settings[parameter.name] = fitting[0 if parameter.name == NEW_RATIO else -1]


class HotSpotSpace(Space):
    selector = COLLECTOR
    capacity = HEAP
    feature_weights = FEATURE_WEIGHTS

    def __init__(self, message: SearchSpace) -> None:
        super().__init__(message)
        self._message = message
        self._room = RoomKeeper(message.room, self.by_name) if self.keeps_room else None
        self._picked = [dict(each.settings) for each in message.hand_picked]
        if self.keeps_room:
            self.set_probabilities[INITIAL_HEAP] = _INITIAL_HEAP_PROBABILITY

    def features(
        self, arms: Sequence[Settings], live_set_bytes: float, baseline: Settings
    ) -> list[Features]:
        heap, message = self.by_name[HEAP], self._message
        # The owner's heap may be vast. Beyond the searched range, more heap changes nothing.
        searched = [size for size in heap.values if size != heap.baseline_value] or heap.values
        useful = 1.5 * (message.useful_heap_bytes if self.keeps_room else searched[-1])
        layout = Layout(live_set_bytes, message.initial_heap_bytes, useful, not self.keeps_room)
        return [layout.features(arm, baseline[HEAP]) for arm in arms]

    def starts(self, history: SearchHistory) -> list[Settings]:
        """Return a candidate with a tight heap for each collector, then a roomier one for each."""
        baselines = [each for each in history.observations if each.arm_id == BASELINE]
        pressures = [each.pressure for each in baselines]
        allocation = statistics.median(each.allocation_bytes_per_second for each in pressures)
        promotion = statistics.median(each.promotion_bytes_per_second for each in pressures)
        is_busy = statistics.median(each.stopped_share for each in pressures) >= BUSY_SHARE
        # A baseline that never collects shows only that the live set is less than its memory.
        live_set = history.live_set_bytes or baselines[0].metrics[PEAK_MEMORY] / 8
        young = _YOUNG_SECONDS * max(allocation - promotion, allocation / 4) or live_set / 2
        by_name, wants_footprint = self.by_name, history.config.scoring.footprint_weight > 0

        def start(collector: int, is_roomy: bool) -> Settings:
            wanted_heap = _TIGHT_HEAPS.get(collector_name(collector), _USUAL_TIGHT_HEAP) * live_set
            size = (_ROOMY_FACTOR + is_busy if is_roomy else 1) * (wanted_heap + young)
            heap = by_name[HEAP].nearest(size)
            wanted: dict[str, float] = {"UseCompactObjectHeaders": 1} if is_roomy else {}
            if self.keeps_room:
                wanted |= _under_a_kept_ceiling(collector, is_roomy, size, wants_footprint)
            elif wants_footprint:
                # Most of the memory beyond the live set is the young generation.
                wanted |= {MAX_NEW_SIZE: young, "G1MaxNewSizePercent": 100 * young / heap}
            for name, each in by_name.items():
                if each.resource:
                    wanted[name] = each.values[len(each.values) // 2 if is_roomy else 0]
                elif each.is_part_of_capacity and each.baseline_value and self.keeps_room:
                    wanted.setdefault(name, young if name == NEW_SIZE else each.baseline_value)
            values = {n: by_name[n].nearest(each) for n, each in wanted.items() if n in by_name}
            return self.normalize({COLLECTOR: collector, HEAP: heap} | values)

        return [start(each, is_roomy) for is_roomy in (False, True) for each in self.branches]

    def takes_room(self, settings: Settings) -> bool:
        if self._room is None or dict(settings) in self._picked:
            return False
        return self._room.restored(settings, settings[COLLECTOR]) != dict(settings)

    def choices(self, settings: Settings) -> list[str]:
        room, collector = self._room, settings[COLLECTOR]
        return [n for n, v in settings.items() if not (room and room.is_implied(n, v, collector))]

    def normalize(self, settings: Settings) -> dict[str, int]:
        normal = super().normalize(settings)
        while self._room and (kept := self._room.restored(normal, normal[COLLECTOR])) != normal:
            before, normal = normal, super().normalize(kept)
            if normal == before:
                break
        return normal


def _under_a_kept_ceiling(
    collector: int, is_roomy: bool, size: float, wants_footprint: bool
) -> dict[str, float]:
    """Return settings that make a collector use about this size, without lowering -Xmx."""
    if collector in CONCURRENT:
        return {INITIAL_HEAP: size / 2, SOFT_HEAP: size}
    if is_roomy:
        return {}
    if not wants_footprint:
        return {INITIAL_HEAP: _ROOMY_FACTOR * size}
    # Garbage fills the whole initial heap before the old generation is first collected.
    return {INITIAL_HEAP: size / 2, "GCTimeRatio": _FRUGAL_TIME_RATIO}

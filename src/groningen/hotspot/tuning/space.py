"""A search space with HotSpot's constraints, model features and starting candidates."""

from collections.abc import Callable, Mapping

from groningen.arms import Settings
from groningen.hotspot.collectors import COLLECTOR, CONCURRENT, FIXED_GENERATIONS
from groningen.hotspot.flags import (
    HEAP,
    INITIAL_HEAP,
    LAST_TIER,
    MAX_NEW_SIZE,
    NEW_RATIO,
    NEW_SIZE,
    SOFT_HEAP,
)
from groningen.hotspot.tuning.beyond_heap import promising
from groningen.hotspot.tuning.prediction import FEATURE_WEIGHTS, Predictor
from groningen.hotspot.tuning.starts import starts
from groningen.parameters.space import Features, Parameter, Space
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
_OPTIMIZING_TIER = 4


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

    def describer(
        self, history: SearchHistory, data_scale: float = 1.0
    ) -> Callable[[Settings], Features]:
        return Predictor(self._message, history, self.baseline, data_scale).features

    def starts(self, history: SearchHistory) -> list[Settings]:
        predictor = Predictor(self._message, history, self.baseline, 1.0)
        mixes = promising(self, predictor.beyond_heap)
        return starts(self, predictor.workload.live_set_bytes, mixes)

    def is_slower_when_warm(self, settings: Settings) -> bool:
        return settings.get(LAST_TIER, _OPTIMIZING_TIER) < _OPTIMIZING_TIER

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

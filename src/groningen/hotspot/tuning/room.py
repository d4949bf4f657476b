"""Changes a candidate so that whatever fits the owner's heap also fits its own."""

from collections.abc import Mapping

from groningen.hotspot.collectors import CONCURRENT, FIXED_GENERATIONS
from groningen.hotspot.flags import HEAP, INITIAL_HEAP, MAX_NEW_SIZE, NEW_RATIO, NEW_SIZE, SOFT_HEAP
from groningen.parameters.space import Parameter
from groningen.v1.gc_pb2 import COLLECTOR_ZGC
from groningen.v1.jvm_pb2 import Room

# Where the generations have fixed bounds, only the old one is sure to hold live data. G1 itself
# keeps this share of its heap in reserve.
MAX_YOUNG_SHARE = 0.1
# A JVM rounds its generations down.
_ALIGNMENT = 1.02


class RoomKeeper:
    """Enforces the bounds of a `Room`, except on parameters for which the owner has a rule."""

    def __init__(self, room: Room, parameters: Mapping[str, Parameter]) -> None:
        self._room = room
        self._parameters = parameters
        self._min_values = {
            name: lowest
            for name, lowest in room.least_values.items()
            if name in parameters and not parameters[name].ruled
        }

    def restored(self, settings: Mapping[str, int], collector: int) -> dict[str, int]:
        """Return the settings, adjusted so that as much data fits as in the baseline."""
        kept = {
            name: value
            for name, value in settings.items()
            if value >= self._min_values.get(name, value)
        }
        self._restore_heap(kept, collector)
        if collector in FIXED_GENERATIONS:
            self._cap_young_generation(kept, collector)
        return kept

    def is_implied(self, name: str, value: int, collector: int) -> bool:
        """Tell whether this setting is forced by the collector, and not chosen itself."""
        if name != NEW_RATIO or collector == self._room.collector:
            return False
        return value == self._parameters[name].values[-1] and not self._parameters[name].ruled

    def _restore_heap(self, settings: dict[str, int], collector: int) -> None:
        """Raise a lowered maximum heap again, and make the lower size the initial or soft one."""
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
        if (
            parameter
            and not parameter.ruled
            and (fitting := [v for v in parameter.values if fits(parameter.name, v)])
        ):
            settings[parameter.name] = fitting[0 if parameter.name == NEW_RATIO else -1]

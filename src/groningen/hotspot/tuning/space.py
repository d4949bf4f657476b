"""A search space with HotSpot's constraints, features and starts."""

from collections.abc import Sequence

from groningen.arms import Settings
from groningen.hotspot.collectors import COLLECTOR
from groningen.hotspot.flags import HEAP, INITIAL_HEAP
from groningen.hotspot.tuning.layout import FEATURE_WEIGHTS, Layout
from groningen.hotspot.tuning.room import RoomKeeper
from groningen.hotspot.tuning.starts import starts
from groningen.parameters.space import Features, Space
from groningen.v1.hypothesizer_pb2 import SearchHistory
from groningen.v1.jvm_pb2 import SearchSpace

# While the maximum heap is kept, the initial heap is the size that matters most.
_INITIAL_HEAP_PROBABILITY = 0.8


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
        return starts(history, self)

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

"""How alike two candidates are expected to behave, from what their flags mean."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from groningen.arms import Settings
from groningen.hotspot.candidates import COLLECTOR, Genome, Locus
from groningen.hotspot.flags import HEAP
from groningen.services.hypothesizer.layout import Layout
from groningen.sizes import MIB
from groningen.v1.jvm_pb2 import SearchSpace

Floats = NDArray[np.float64]

# In doublings: of the room that a heap has beyond the live set, and of the young generation.
_HEAP_REACH = 2.5
_YOUNG_REACH = 3.0
_MIN_ROOM = 0.1
# A JVM that is asked for none makes a small one.
_MIN_YOUNG_BYTES = MIB
# What no likeness explains of a candidate, as a share of the variance of one flag.
_QUIRK = 0.02
# A flag's value is spread over these, so that near values share most of their effect.
_CENTRES = np.linspace(0, 1, 5)
_CENTRE_WIDTH = 0.25
_UNORDERED_REACH = len(_CENTRES)


@dataclass(frozen=True)
class Points:
    """Candidates, as the figures that likeness goes by."""

    collector: NDArray[np.int64]
    # The base-2 logarithm of the heap's room, in live sets.
    room: Floats
    # The same of the young generation.
    young: Floats
    has_owners_heap: NDArray[np.bool_]
    flags: Floats
    identity: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.room)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0]))
        )


class Locator:
    """Turns settings into points."""

    def __init__(self, genome: Genome, space: SearchSpace) -> None:
        self._genome = genome
        self._flags = [gene for gene in genome.genes if gene.name not in (COLLECTOR, HEAP)]
        self._column_of = {gene.name: index for index, gene in enumerate(self._flags)}
        self._influences = np.array([gene.influence for gene in self._flags])
        self._identities: dict[frozenset[tuple[str, int]], int] = {}
        self._initial_heap = space.initial_heap_bytes
        heap = genome.by_name[HEAP]
        # The owner's heap may be vast. Beyond the range, more heap changes nothing.
        searched = [size for size in heap.values if size != heap.baseline_value] or heap.values
        self._largest_heap = 1.5 * (space.useful_heap_bytes if genome.keeps_room else searched[-1])

    def locate(self, arms: Sequence[Settings], live_set_bytes: float, owners_heap: int) -> Points:
        heaps = np.array([arm[HEAP] for arm in arms])
        fills_ceiling = not self._genome.keeps_room
        layout = Layout(live_set_bytes, self._initial_heap, self._largest_heap, fills_ceiling)
        used, young = np.array([layout.sizes(arm) for arm in arms]).reshape(-1, 2).T
        room = used / live_set_bytes - 1
        keys = [frozenset(arm.items()) for arm in arms]
        return Points(
            collector=np.array([arm[COLLECTOR] for arm in arms]),
            room=np.log2(np.maximum(room, 0) + _MIN_ROOM),
            young=np.log2(np.maximum(young, _MIN_YOUNG_BYTES) / live_set_bytes),
            has_owners_heap=heaps == owners_heap,
            flags=self._flag_features(arms),
            identity=np.array(
                [self._identities.setdefault(k, len(self._identities)) for k in keys]
            ),
        )

    def _flag_features(self, arms: Sequence[Settings]) -> Floats:
        """Half of a flag's effect comes from setting it at all, half from its value."""
        features = np.zeros((len(arms), len(self._flags), 1 + len(_CENTRES)))
        set_flags = [
            (row, self._column_of[name], self._position(self._genome.by_name[name], arm))
            for row, arm in enumerate(arms)
            for name in self._genome.choices(arm)
            if name in self._column_of
        ]
        if set_flags:
            rows, columns, positions = map(np.array, zip(*set_flags, strict=True))
            spread = np.exp(-0.5 * (np.subtract.outer(positions, _CENTRES) / _CENTRE_WIDTH) ** 2)
            spread /= np.linalg.norm(spread, axis=1, keepdims=True)
            features[rows, columns, 0] = 0.55
            features[rows, columns, 1:] = 0.83 * spread
        features *= self._influences[:, None]
        return features.reshape(len(arms), -1)

    def _position(self, gene: Locus, settings: Settings) -> float:
        """Return where the value lies in the gene's range, or in a searched heap, from 0 to 1."""
        value = settings[gene.name]
        if gene.is_part_of_heap and not self._genome.keeps_room:
            return min(1.0, value / settings[HEAP] / gene.at_most_share)
        if not gene.is_ordered:
            return value % _UNORDERED_REACH / max(1, min(len(gene.labels), _UNORDERED_REACH) - 1)
        return min(1.0, bisect.bisect_left(gene.values, value) / max(1, len(gene.values) - 1))


@dataclass(frozen=True)
class Likeness:
    """Prior covariances: from collector and heap, and from all other flags."""

    main: Floats
    minor: Floats

    def total(self, minor_weight: float) -> Floats:
        return self.main + minor_weight * self.minor


def between(a: Points, b: Points) -> Likeness:
    same = np.equal.outer(a.collector, b.collector)
    like_room = _nearness(a.room, b.room, _HEAP_REACH)
    like_young = _nearness(a.young, b.young, _YOUNG_REACH)
    like_both = like_room * like_young
    sizes = 0.15 * like_room + 0.5 * like_young + 0.35 * like_both + _trends(a) @ _trends(b).T
    # Half of any effect is taken to be common to all collectors.
    kinship = 0.5 + 0.5 * same
    main = 0.3 * same + 0.6 * kinship * sizes
    quirks = np.equal.outer(a.identity, b.identity)
    minor = (a.flags @ b.flags.T) * kinship * (0.7 + 0.3 * like_both) + _QUIRK * quirks
    return Likeness(main, minor)


def own(points: Points) -> Likeness:
    """The diagonal of `between(points, points)`."""
    main = 0.3 + 0.6 * (1 + (_trends(points) ** 2).sum(axis=1))
    return Likeness(main, (points.flags**2).sum(axis=1) + _QUIRK)


def _nearness(a: Floats, b: Floats, reach: float) -> Floats:
    """The Matérn kernel of order 3/2."""
    distance = np.sqrt(3) / reach * np.abs(np.subtract.outer(a, b))
    nearness: Floats = (1 + distance) * np.exp(-distance)
    return nearness


def _trends(points: Points) -> Floats:
    """Collecting costs with the inverse of the room; memory is the live set plus the young."""
    crowding = np.exp2(-np.maximum(points.room, -1))
    memory = np.log(2 + np.exp2(np.minimum(points.young, 4)))
    trends: Floats = 0.3 * np.column_stack([crowding, memory, points.has_owners_heap])
    return trends

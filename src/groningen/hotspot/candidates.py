"""Which settings of a search space make sense together, and what makes two candidates the same."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from groningen.arms import Settings
from groningen.hotspot.flags import HEAP
from groningen.hotspot.tuning.room import RoomKeeper
from groningen.v1.jvm_pb2 import GENE_KIND_INTEGER, GENE_KIND_SIZE, Gene, SearchSpace

COLLECTOR = "collector"


_MIN_PART = 0.5


@dataclass(frozen=True, slots=True)
class Locus:
    """A `Gene` in plain Python, as breeding reads its fields many thousand times."""

    name: str
    kind: int
    values: list[int]
    labels: tuple[str, ...]
    required: bool
    collectors: frozenset[int]
    needs: str
    unless: tuple[str, ...]
    at_most: str
    at_most_share: float
    baseline_value: int | None
    ruled: bool
    influence: float

    @classmethod
    def of(cls, gene: Gene) -> Self:
        return cls(
            name=gene.name,
            kind=gene.kind,
            values=list(gene.values),
            labels=tuple(gene.labels),
            required=gene.required,
            collectors=frozenset(gene.collectors),
            needs=gene.needs,
            unless=tuple(gene.unless),
            at_most=gene.at_most,
            at_most_share=gene.at_most_share,
            baseline_value=gene.baseline_value if gene.HasField("baseline_value") else None,
            ruled=gene.ruled,
            influence=gene.influence,
        )

    @property
    def is_ordered(self) -> bool:
        return self.kind in (GENE_KIND_INTEGER, GENE_KIND_SIZE)

    @property
    def is_part_of_heap(self) -> bool:
        """Such a size means little but as a share of the heap."""
        is_bounded_size = self.kind == GENE_KIND_SIZE and bool(self.at_most)
        return is_bounded_size and self.at_most_share >= _MIN_PART

    def nearest(self, value: float) -> int:
        """Of its values, by ratio."""
        above = bisect.bisect_left(self.values, value)
        either_side = self.values[max(0, above - 1) : above + 1]
        return either_side[0] if value**2 <= either_side[0] * either_side[-1] else either_side[-1]


class Genome:
    """A search space's genes, in order, with their constraints."""

    def __init__(self, space: SearchSpace) -> None:
        self.genes = [Locus.of(gene) for gene in space.genes]
        self.by_name = {gene.name: gene for gene in self.genes}
        # The owner's flags as settings. They may lie outside the space.
        self.baseline = {
            gene.name: gene.baseline_value for gene in self.genes if gene.baseline_value is not None
        }
        self._room = RoomKeeper(space.room, self.by_name) if space.HasField("room") else None
        self._picked = [dict(each.settings) for each in space.hand_picked]

    @property
    def keeps_room(self) -> bool:
        """Tell whether the owner has not asked for a lower maximum heap."""
        return self._room is not None

    def takes_room(self, settings: Settings) -> bool:
        """Tell whether less fits in this candidate's JVM than in the owner's, unasked."""
        if self._room is None or dict(settings) in self._picked:
            return False
        return self._room.restored(settings, settings[COLLECTOR]) != dict(settings)

    def with_room(self, settings: Settings) -> Settings:
        """Return the settings as they are, or with the room that they take away given back."""
        return self.normalize(settings) if self.takes_room(settings) else settings

    def clears_floor(self, heap: int, floor: float) -> bool:
        """Tell whether the heap floor allows this heap. It doesn't bind the owner's, or more."""
        return heap >= floor or (heap >= self.baseline[HEAP] and not self.by_name[HEAP].ruled)

    def applies(self, gene: Locus, settings: Settings) -> bool:
        """Whether the gene has any effect, given the genes before it."""
        return (
            (not gene.collectors or settings.get(COLLECTOR) in gene.collectors)
            and (not gene.needs or settings.get(gene.needs) == 1)
            and (not gene.unless or settings.keys().isdisjoint(gene.unless))
        )

    def ceiling(self, gene: Locus, settings: Settings) -> float:
        """The most that the gene may be. A bounding gene that is unset passes on its own bound."""
        if gene.at_most not in self.by_name:
            return math.inf
        bounding = self.by_name[gene.at_most]
        if bounding.name in settings:
            return gene.at_most_share * settings[bounding.name]
        return gene.at_most_share * self.ceiling(bounding, settings)

    def changes(self, settings: Settings) -> list[str]:
        """Return the genes in which the settings differ from the owner's flags, by choice."""
        return [
            name for name in self.choices(settings) if self.baseline.get(name) != settings[name]
        ]

    def choices(self, settings: Settings) -> list[str]:
        """Return the genes that are set, but for one that only keeps the room."""
        room, collector = self._room, settings[COLLECTOR]
        return [n for n, v in settings.items() if not (room and room.is_implied(n, v, collector))]

    def allowed_values(self, gene: Locus, settings: Settings) -> Sequence[int]:
        return gene.values[: bisect.bisect_right(gene.values, self.ceiling(gene, settings))]

    def normalize(self, settings: Settings) -> dict[str, int]:
        """Return the nearest settings that meet the genes' constraints and keep the room."""
        normal = self._constrained(settings)
        while self._room and (kept := self._room.restored(normal, normal[COLLECTOR])) != normal:
            before, normal = normal, self._constrained(kept)
            if normal == before:
                break
        return normal

    def _constrained(self, settings: Settings) -> dict[str, int]:
        """Drop the genes that don't apply, and lower those above their ceiling."""
        normal: dict[str, int] = {}
        for gene in self.genes:
            value = settings.get(gene.name, gene.values[-1] if gene.required else None)
            if value is None or not self.applies(gene, normal):
                continue
            if value <= self.ceiling(gene, normal):
                normal[gene.name] = value
            elif allowed := self.allowed_values(gene, normal):
                normal[gene.name] = allowed[-1]
            elif gene.required:
                normal[gene.name] = gene.values[0]
        return normal

"""Mutations that a parent's own GC log steers. It only ever shifts the odds."""

import bisect
import random
from collections.abc import Collection

from groningen.arms import Settings
from groningen.hotspot.candidates import COLLECTOR, Locus
from groningen.hotspot.flags import HEAP
from groningen.scoring.pressure import BUSY_SHARE, IDLE_SHARE
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.v1.hypothesizer_pb2 import GcPressure

_RESIZE_PROBABILITY = 0.5
_COLLECTOR_PROBABILITY = 0.1
# A flag that is set must go on earning its place.
_DROP_PROBABILITY = 0.15
_STEP_SIZES = (1, 1, 1, 2, 2, 3, 4)
_STEERED_ODDS = 0.85


def chance_of_growing(pressure: GcPressure) -> float:
    """Full collections, stalls and long pauses ask for room; an idle heap for less."""
    if pressure.stopped_share < IDLE_SHARE:
        return 1 - _STEERED_ODDS
    return _STEERED_ODDS if pressure.distress_count or pressure.stopped_share > BUSY_SHARE else 0.5


class Mutator:
    def __init__(
        self, encoding: Encoding, rng: random.Random, probability: float, idle: Collection[str]
    ) -> None:
        """`probability` is that of the most influential flags. Idle flags are never added."""
        self._encoding = encoding
        self._genome = encoding.genome
        self._rng = rng
        self._chances = [
            (gene, 0.0 if gene.name in idle else probability * gene.influence)
            for gene in self._genome.genes
            if gene.name not in (COLLECTOR, HEAP)
        ]

    def mutated(self, parent: Settings, growing: float) -> dict[str, int]:
        rng, settings = self._rng, dict(parent)
        if rng.random() < _COLLECTOR_PROBABILITY:
            settings[COLLECTOR] = rng.choice(self._encoding.collectors)
        if rng.random() < _RESIZE_PROBABILITY:
            settings = self._resized(settings, growing)
        for gene, chance in self._chances:
            if gene.name in settings and not gene.required and rng.random() < _DROP_PROBABILITY:
                del settings[gene.name]
            elif rng.random() < chance and self._genome.applies(gene, settings):
                settings[gene.name] = self._changed(gene, settings, growing)
        return self._genome.normalize(settings)

    def _resized(self, settings: dict[str, int], growing: float) -> dict[str, int]:
        """Step the maximum heap; or, where that is kept, one of the sizes within it."""
        sizes = [self._encoding.heap]
        if self._genome.keeps_room:
            sizes += [e for e in self._genome.genes if e.is_part_of_heap]
            sizes = [each for each in sizes if self._genome.applies(each, settings)]
        gene = self._rng.choice([each for each in sizes if len(each.values) > 1] or sizes)
        size = self._stepped(gene, settings.get(gene.name, gene.values[-1]), growing)
        if gene.name == HEAP:
            return self._encoding.resized(settings, size)
        return settings | {gene.name: size}

    def _changed(self, gene: Locus, settings: Settings, growing: float) -> int:
        if gene.is_ordered and gene.name in settings and self._rng.random() < 0.5:
            return self._stepped(
                gene, settings[gene.name], growing if gene.is_part_of_heap else 0.5
            )
        return self._rng.choice(self._genome.allowed_values(gene, settings) or gene.values)

    def _stepped(self, gene: Locus, value: int, growing: float) -> int:
        step = self._rng.choice(_STEP_SIZES) * (1 if self._rng.random() < growing else -1)
        index = bisect.bisect_left(gene.values, value) + step
        return gene.values[max(0, min(len(gene.values) - 1, index))]

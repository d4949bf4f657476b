"""Keeps each candidate for live traffic within one step of flags that have run safely."""

import math
from collections.abc import Sequence

import numpy as np

from groningen.arms import BASELINE, Settings, arm_id
from groningen.containers.resources import CONTAINER_GENES
from groningen.hotspot.candidates import COLLECTOR, Locus
from groningen.hotspot.flags import HEAP
from groningen.scoring.metrics import PEAK_MEMORY
from groningen.services.hypothesizer.beliefs import Beliefs

HEAP_STEP = 1.5
MAX_CHANGED_COUNT = 2
# Of a flag's range.
_STEP_SHARE = 0.25
# In logarithms. A candidate this far past a guardrail ran, but did harm.
_HARMFUL_EXCESS = 0.25
_COLLECTOR_DISTANCE = 4


class Caution:
    def __init__(self, beliefs: Beliefs) -> None:
        self._is_on = beliefs.history.config.search.cautious
        self._genome = beliefs.genome
        self._heaps = beliefs.encoding.heap.values
        if not self._is_on:
            return
        measured, seen = beliefs.measured, beliefs.history.observations
        is_safe = np.ones(len(measured.arms), bool)
        for name, limit in measured.limits.items():
            is_safe &= measured.metrics[name].mean <= limit + _HARMFUL_EXCESS
        self._safe: dict[str, Settings] = {BASELINE: self._genome.baseline}
        self._safe |= {
            arm_id(arm): arm for arm, ok in zip(measured.arms, is_safe, strict=True) if ok
        }
        self._memory = {each.arm_id: each.metrics[PEAK_MEMORY] for each in seen if each.metrics}

    def within_one_step(self, wanted: Settings) -> Settings:
        """As far towards it as one step goes, from the nearest that is safe."""
        if not self._is_on:
            return wanted
        name = min(self._safe, key=lambda name: _distance(self._safe[name], wanted))
        safe = self._safe[name]
        is_same_collector = wanted[COLLECTOR] == safe[COLLECTOR]
        step = dict(safe) | {COLLECTOR: wanted[COLLECTOR]}
        # A heap that is never filled is, in effect, no larger than the memory in use.
        used = min(safe[HEAP], self._memory[name])
        low = used / HEAP_STEP if is_same_collector else used
        step[HEAP] = _within(self._heaps, wanted[HEAP], low, HEAP_STEP * safe[HEAP])
        room = MAX_CHANGED_COUNT if is_same_collector else 0
        for gene in sorted(self._genome.genes, key=lambda gene: -gene.influence):
            before, after = safe.get(gene.name), wanted.get(gene.name)
            if gene.name in (COLLECTOR, HEAP) or before == after:
                continue
            is_forced = gene.required and before not in gene.values
            # The container's size has floors of its own, and is no flag.
            is_free = gene.name in CONTAINER_GENES
            if room > 0 or is_forced or is_free:
                room -= not is_free
                step.pop(gene.name, None)
                step |= {} if after is None else {gene.name: _towards(gene, before, after)}
        return self._genome.normalize(step)


def _distance(safe: Settings, wanted: Settings) -> float:
    changed = {name for name, _ in safe.items() ^ wanted.items()}
    heap = abs(math.log(wanted[HEAP] / safe[HEAP], HEAP_STEP))
    return heap + len(changed - {HEAP}) + _COLLECTOR_DISTANCE * (COLLECTOR in changed)


def _within(values: Sequence[int], wanted: int, low: float, high: float) -> int:
    """Nearest to the bounds, if the owner's rules leave no value between them."""
    return min(values, key=lambda each: (max(low - each, each - high, 0), abs(each - wanted)))


def _towards(gene: Locus, before: int | None, after: int) -> int:
    """Take one step. An unset size starts from the top of its range, others from the middle."""
    if not gene.is_ordered:
        return after
    values = gene.values
    unset = len(values) - 1 if gene.is_part_of_heap else len(values) // 2
    start = unset if before is None else values.index(gene.nearest(before))
    reach = math.ceil(_STEP_SHARE * len(values))
    return values[min(max(values.index(gene.nearest(after)), start - reach), start + reach)]

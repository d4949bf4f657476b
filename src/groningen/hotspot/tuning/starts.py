"""Lists the plain ways to size each collector's heap, among which the search predicts the best."""

import itertools
from collections.abc import Iterator, Sequence

from groningen.arms import Settings, arm_id
from groningen.hotspot.collectors import COLLECTOR, CONCURRENT, FIXED_GENERATIONS
from groningen.hotspot.flags import HEAP, INITIAL_HEAP, MAX_NEW_SIZE, NEW_RATIO, NEW_SIZE, SOFT_HEAP
from groningen.hotspot.tuning.prediction import (
    COMPACT_HEADERS,
    G1_MAX_YOUNG_PERCENT,
    PAUSE_GOAL,
    TIME_RATIO,
)
from groningen.parameters.space import Space

# Sizes in live sets. A collector that works while the program allocates needs more room.
_HEAPS = (1.8, 2.5, 4, 8, 16)
_MAX_TIGHT_HEAP = 2.5
_CONCURRENT_HEAPS = (3.5, 6, 12)
_INITIAL_HEAPS = (1 / 8, 1 / 4, 1 / 2, 1, 1.5, 2, 3, 5, 8, 16, 32)
_YOUNG_GENERATIONS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 3)
# G1 and Parallel then grow the heap only if they take a fifth of the time.
_FRUGAL_TIME_RATIO = 4
_SHORT_PAUSE_MILLISECONDS = 10
_SMALL_G1_YOUNG_PERCENT = 20
_SMALL_YOUNG_RATIO = 9

Wanted = dict[str, float]


def starts(space: Space, live_set_bytes: float, beyond_heap: Sequence[Settings]) -> list[Settings]:
    """Return a grid of candidates, in which only parameters with a predicted effect are set."""
    by_name, found = space.by_name, {}
    # The owner's sizes within the heap stay as they are, unless the start is about them.
    kept: Wanted = {
        name: each.baseline_value
        for name, each in by_name.items()
        if each.is_part_of_capacity and each.baseline_value and space.keeps_room
    }
    resources = {name: each.values for name, each in by_name.items() if each.resource}
    containers: list[Wanted] = [
        {name: values[int(place * len(values))] for name, values in resources.items()}
        for place in (0, 0.5)
    ]
    headers: list[Wanted] = [{}, {COMPACT_HEADERS: 1}]
    for collector in space.branches:
        sizings = _sizings(space, collector, live_set_bytes)
        for sizing, header, other, container in itertools.product(
            sizings, headers, beyond_heap, containers
        ):
            wanted = {**kept, **sizing, **header, **other, **container}
            values = {n: by_name[n].nearest(each) for n, each in wanted.items() if n in by_name}
            found[frozenset(values.items()), collector] = values | {COLLECTOR: collector}
    normal = map(space.normalize, found.values())
    return list({arm_id(each): each for each in normal}.values())


def _sizings(space: Space, collector: int, live_set: float) -> Iterator[Wanted]:
    sizes = [live_set * n for n in (_CONCURRENT_HEAPS if collector in CONCURRENT else _HEAPS)]
    if space.keeps_room:
        # There is more than one value only if the baseline is short of heap.
        sizes = [0, *sizes[-2:]]
    for heap in sorted(set(map(space.by_name[HEAP].nearest, sizes))):
        yield {HEAP: heap}
        # An owner who asks for a lower ceiling has no use for a high one that is never reached.
        if space.keeps_room or heap <= space.by_name[HEAP].nearest(_MAX_TIGHT_HEAP * live_set):
            yield from (
                {HEAP: heap} | each for each in _within_the_heap(space, collector, live_set)
            )


def _within_the_heap(space: Space, collector: int, live_set: float) -> Iterator[Wanted]:
    if collector in CONCURRENT:
        for size in _CONCURRENT_HEAPS if space.keeps_room else ():
            yield {INITIAL_HEAP: size * live_set / 2, SOFT_HEAP: size * live_set}
        return
    yield {PAUSE_GOAL: _SHORT_PAUSE_MILLISECONDS}
    # The young generation has a size in bytes only if the owner's has, or under a lower ceiling.
    young = space.by_name.get(NEW_SIZE)
    name = NEW_SIZE if young and young.required else MAX_NEW_SIZE
    yield from ({name: size * live_set} for size in _YOUNG_GENERATIONS)
    if not space.keeps_room:
        yield {G1_MAX_YOUNG_PERCENT: _SMALL_G1_YOUNG_PERCENT}
        return
    policies: list[Wanted] = [{}, {TIME_RATIO: _FRUGAL_TIME_RATIO}]
    if collector in FIXED_GENERATIONS:
        policies.append({NEW_RATIO: _SMALL_YOUNG_RATIO})
    for policy in policies:
        yield policy
        yield from (policy | {INITIAL_HEAP: size * live_set} for size in _INITIAL_HEAPS)

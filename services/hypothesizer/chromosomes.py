"""Candidates as lists of integers, and their selection, crossover and mutation."""

import bisect
import contextlib
import random
import threading
from collections.abc import Iterator, Sequence

from deap import base, tools
from deap.tools import crossover, selection

from groningen.arms import Settings
from groningen.parameters.space import Parameter, Space
from groningen.v1.config_pb2 import SearchConfig

# An allele is an index of its parameter's values, or this.
_UNSET = -1

# Defaults are usually good, so a random candidate departs from few of them.
_SET_PROBABILITY = 0.2
_STEP_PROBABILITY = 0.7
_STEPS = (-2, -1, -1, 1, 1, 2)
# The live set varies a little from run to run, and the answer must still clear the floor.
_FLOOR_MARGIN = 1.1

_deap_lock = threading.Lock()
_RESIZE_PROBABILITY = 0.5
_BRANCH_PROBABILITY = 0.1
# Optional parameters are often unset again, so that only the useful ones accumulate.
_DROP_PROBABILITY = 0.15
_STEP_SIZES = (1, 1, 1, 2, 2, 3, 4)


class Fitness(base.Fitness):  # type: ignore[misc]
    weights = (1.0,)


class Chromosome(list[int]):
    def __init__(self, alleles: list[int], fitness: float) -> None:
        super().__init__(alleles)
        self.fitness = Fitness((fitness,))


class Encoding:
    """Converts between a space's candidates and chromosomes, and draws random candidates."""

    def __init__(self, space: Space, floor_bytes: int) -> None:
        """Remove from `space`, in place, the maximum heaps that are too small for `floor_bytes`."""
        self.space = space
        self._floor_bytes = floor_bytes
        if space.capacity:
            sizes = space.by_name[space.capacity].values
            sizes[:] = list(filter(self._is_above_floor, sizes)) or sizes[-1:]

    def _is_above_floor(self, size: int) -> bool:
        return self.space.clears_floor(size, self._floor_bytes * _FLOOR_MARGIN)

    def encode(self, settings: Settings, fitness: float) -> Chromosome:
        """Return the settings as a chromosome. A value between two allowed ones is rounded up."""
        return Chromosome([_allele(each, settings) for each in self.space.parameters], fitness)

    def decode(self, alleles: Sequence[int]) -> dict[str, int]:
        pairs = zip(self.space.parameters, alleles, strict=True)
        return self.space.normalize({p.name: p.values[n] for p, n in pairs if n != _UNSET})

    def raised_to_floor(self, settings: Settings) -> dict[str, int] | None:
        """Return the settings with the maximum heap raised to the floor, or None if it can't be."""
        space, settings = self.space, self.space.with_room(settings)
        if not space.capacity or self._is_above_floor(settings[space.capacity]):
            return dict(settings)
        size = max(settings[space.capacity], space.by_name[space.capacity].values[0])
        if not space.clears_floor(size, self._floor_bytes):
            return None
        # Where the room is kept, normalizing raises the capacity.
        return space.normalize(settings) if space.keeps_room else {**settings, space.capacity: size}

    def draw(
        self,
        rng: random.Random,
        branch: int,
        capacity: int | None = None,
        set_probability: float = _SET_PROBABILITY,
    ) -> dict[str, int]:
        settings = self.space.in_branch({self.space.capacity: capacity} if capacity else {}, branch)
        for each in self.space.parameters:
            if each.name not in settings and self.space.applies(each, settings):
                allele = self._draw_allele(each, settings, rng, set_probability)
                if allele != _UNSET:
                    settings[each.name] = each.values[allele]
        return self.space.normalize(settings)

    def mutate(self, alleles: list[int], rng: random.Random, probability: float) -> None:
        """Mutate each allele in place with this probability, skipping those that have no effect."""
        settings = self.decode(alleles)
        for index, each in enumerate(self.space.parameters):
            if rng.random() >= probability or not self.space.applies(each, settings):
                continue
            if each.is_ordered and alleles[index] != _UNSET and rng.random() < _STEP_PROBABILITY:
                stepped = alleles[index] + rng.choice(_STEPS)
                alleles[index] = max(0, min(len(each.values) - 1, stepped))
            else:
                alleles[index] = self._draw_allele(each, settings, rng, 2 * _SET_PROBABILITY)

    def _draw_allele(
        self, parameter: Parameter, settings: Settings, rng: random.Random, set_probability: float
    ) -> int:
        count = len(self.space.allowed_values(parameter, settings))
        if parameter.required:
            return rng.randrange(max(1, count))
        set_probability = self.space.set_probabilities.get(parameter.name, set_probability)
        return rng.randrange(count) if count and rng.random() < set_probability else _UNSET


def _allele(parameter: Parameter, settings: Settings) -> int:
    values = parameter.values
    if parameter.name not in settings:
        return len(values) // 2 if parameter.required else _UNSET
    return min(len(values) - 1, bisect.bisect_left(values, settings[parameter.name]))


def mate(
    parents: list[Chromosome], search: SearchConfig, rng: random.Random, count: int
) -> list[list[int]]:
    """Return the alleles of `count` children, bred by tournament selection and crossover."""
    children = []
    with _deap_drawing_from(rng):
        for _ in range(0, count, 2):
            pair = [list(each) for each in tools.selTournament(parents, 2, search.tournament_size)]
            for _ in range(search.crossover_count):
                tools.cxOnePoint(*pair)
            children += pair
    return children


@contextlib.contextmanager
def _deap_drawing_from(rng: random.Random) -> Iterator[None]:
    """Make DEAP draw from `rng` in place of the global generator.

    Seeding the global generator would not be repeatable, because telemetry draws from it too.
    """
    with _deap_lock:
        selection.random = crossover.random = rng
        try:
            yield
        finally:
            selection.random = crossover.random = random


def mutated(space: Space, parent: Settings, rng: random.Random, probability: float) -> Settings:
    """Return a mutated copy of a candidate, in which influential parameters change more often.

    `probability` scales those changes. The collector and the heap change, and optional parameters
    are unset, at fixed rates.
    """
    settings = dict(parent)
    if rng.random() < _BRANCH_PROBABILITY:
        settings = space.in_branch(settings, rng.choice(space.branches))
    if space.capacity and rng.random() < _RESIZE_PROBABILITY:
        settings = _resized(space, settings, rng)
    for each in space.parameters:
        if each.name in (space.selector, space.capacity):
            continue
        if each.name in settings and not each.required and rng.random() < _DROP_PROBABILITY:
            del settings[each.name]
        elif rng.random() < probability * each.influence and space.applies(each, settings):
            if each.is_ordered and each.name in settings and rng.random() < 0.5:
                settings[each.name] = _stepped(each, settings[each.name], rng)
            else:
                allowed = space.allowed_values(each, settings)
                settings[each.name] = rng.choice(allowed or each.values)
    return space.normalize(settings)


def _resized(space: Space, settings: dict[str, int], rng: random.Random) -> dict[str, int]:
    """Change the maximum heap and scale the sizes within it, or change one such size alone."""
    sizes = [space.by_name[space.capacity]]
    parts = [each for each in space.parameters if each.is_part_of_capacity]
    if space.keeps_room:
        sizes += [each for each in parts if space.applies(each, settings)]
    chosen = rng.choice([each for each in sizes if len(each.values) > 1] or sizes)
    size = _stepped(chosen, settings.get(chosen.name, chosen.values[-1]), rng)
    if chosen.name != space.capacity:
        return settings | {chosen.name: size}
    scale = size / settings[chosen.name]
    scaled = {p.name: p.nearest(scale * settings[p.name]) for p in parts if p.name in settings}
    return space.normalize({**settings, **scaled, chosen.name: size})


def _stepped(parameter: Parameter, value: int, rng: random.Random) -> int:
    step = rng.choice(_STEP_SIZES) * (1 if rng.random() < 0.5 else -1)
    index = bisect.bisect_left(parameter.values, value) + step
    return parameter.values[max(0, min(len(parameter.values) - 1, index))]

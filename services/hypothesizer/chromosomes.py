"""Candidates as lists of integers, and DEAP's operators on them."""

import bisect
import contextlib
import random
import threading
from collections.abc import Iterator, Sequence

from deap import base, tools
from deap.tools import crossover, selection

from groningen.arms import Settings
from groningen.hotspot.candidates import COLLECTOR, Genome, Locus
from groningen.hotspot.flags import HEAP, INITIAL_HEAP
from groningen.v1.config_pb2 import SearchConfig
from groningen.v1.jvm_pb2 import SearchSpace

# An allele is an index of its gene's values, or this.
LEFT_OUT = -1

# The JVM's defaults are good, so a drawn candidate departs from few of them.
_SET_PROBABILITY = 0.2
# Under the owner's ceiling, it is the initial heap that decides most.
_INITIAL_HEAP_PROBABILITY = 0.8
_STEP_PROBABILITY = 0.7
_STEPS = (-2, -1, -1, 1, 1, 2)
# The live set varies a little from run to run; the verdict's heap must still clear the floor.
_FLOOR_MARGIN = 1.1

_deap_lock = threading.Lock()


class Fitness(base.Fitness):  # type: ignore[misc]
    weights = (1.0,)


class Chromosome(list[int]):
    def __init__(self, alleles: list[int], fitness: float, origin: str) -> None:
        """`origin` is the arm that it was made from."""
        super().__init__(alleles)
        self.fitness = Fitness((fitness,))
        self.origin = origin


class Encoding:
    """A search space without the heaps below the floor."""

    def __init__(self, space: SearchSpace, heap_floor_bytes: int) -> None:
        self.genome = Genome(space)
        self.heap = self.genome.by_name[HEAP]
        self._heap_floor_bytes = heap_floor_bytes
        roomy = [size for size in self.heap.values if self._is_roomy(size)]
        self.heap.values[:] = roomy or self.heap.values[-1:]

    def _is_roomy(self, heap: int) -> bool:
        return self.genome.clears_floor(heap, self._heap_floor_bytes * _FLOOR_MARGIN)

    @property
    def collectors(self) -> list[int]:
        return self.genome.by_name[COLLECTOR].values

    def encode(self, settings: Settings, fitness: float, origin: str) -> Chromosome:
        """A value between two of a gene's takes the higher."""
        return Chromosome([_allele(gene, settings) for gene in self.genome.genes], fitness, origin)

    def decode(self, alleles: Sequence[int]) -> dict[str, int]:
        return self.genome.normalize(
            {
                gene.name: gene.values[allele]
                for gene, allele in zip(self.genome.genes, alleles, strict=True)
                if allele != LEFT_OUT
            }
        )

    def lifted(self, settings: Settings) -> dict[str, int] | None:
        """Return the settings with the room kept and a heap above the floor, if there is one."""
        settings = self.genome.with_room(settings)
        if self._is_roomy(settings[HEAP]):
            return dict(settings)
        heap = max(settings[HEAP], self.heap.values[0])
        if not self.genome.clears_floor(heap, self._heap_floor_bytes):
            return None
        # Where the room is kept, that raises the heap too, and starts it at the lower size.
        return (
            self.genome.normalize(settings) if self.genome.keeps_room else {**settings, HEAP: heap}
        )

    def resized(self, settings: Settings, heap: int) -> dict[str, int]:
        """With another heap, of which its parts keep their shares."""
        scale = heap / settings[HEAP]
        parts = {
            name: gene.nearest(scale * value)
            for name, value in settings.items()
            if (gene := self.genome.by_name[name]).is_part_of_heap
        }
        return self.genome.normalize({**settings, **parts, HEAP: heap})

    def draw(
        self,
        rng: random.Random,
        collector: int,
        heap: int | None = None,
        set_probability: float = _SET_PROBABILITY,
    ) -> dict[str, int]:
        settings = {COLLECTOR: collector} | ({HEAP: heap} if heap else {})
        for gene in self.genome.genes:
            if gene.name not in settings and self.genome.applies(gene, settings):
                allele = self._draw_allele(gene, settings, rng, set_probability)
                if allele != LEFT_OUT:
                    settings[gene.name] = gene.values[allele]
        return self.genome.normalize(settings)

    def mutate(self, alleles: list[int], rng: random.Random, probability: float) -> None:
        """Each gene that applies takes a step up or down, or is drawn again."""
        settings = self.decode(alleles)
        for index, gene in enumerate(self.genome.genes):
            if rng.random() >= probability or not self.genome.applies(gene, settings):
                continue
            if gene.is_ordered and alleles[index] != LEFT_OUT and rng.random() < _STEP_PROBABILITY:
                stepped = alleles[index] + rng.choice(_STEPS)
                alleles[index] = max(0, min(len(gene.values) - 1, stepped))
            else:
                alleles[index] = self._draw_allele(gene, settings, rng, 2 * _SET_PROBABILITY)

    def _draw_allele(
        self, gene: Locus, settings: Settings, rng: random.Random, set_probability: float
    ) -> int:
        count = len(self.genome.allowed_values(gene, settings))
        if gene.required:
            return rng.randrange(max(1, count))
        if gene.name == INITIAL_HEAP and self.genome.keeps_room:
            set_probability = _INITIAL_HEAP_PROBABILITY
        return rng.randrange(count) if count and rng.random() < set_probability else LEFT_OUT


def _allele(gene: Locus, settings: Settings) -> int:
    if gene.name not in settings:
        return len(gene.values) // 2 if gene.required else LEFT_OUT
    return min(len(gene.values) - 1, bisect.bisect_left(gene.values, settings[gene.name]))


def mate(
    parents: list[Chromosome], search: SearchConfig, rng: random.Random, count: int
) -> list[tuple[list[int], str]]:
    """Children of tournament winners, each with the origin of the parent that gave its start."""
    children = []
    with _deap_drawing_from(rng):
        for _ in range(0, count, 2):
            winners = tools.selTournament(parents, 2, search.tournament_size)
            pair = [list(each) for each in winners]
            for _ in range(search.crossover_count):
                tools.cxOnePoint(*pair)
            children += [(child, each.origin) for child, each in zip(pair, winners, strict=True)]
    return children


@contextlib.contextmanager
def _deap_drawing_from(rng: random.Random) -> Iterator[None]:
    """DEAP draws from the global generator. Seeding that won't do: tracing draws from it too."""
    with _deap_lock:
        selection.random = crossover.random = rng
        try:
            yield
        finally:
            selection.random = crossover.random = random

"""Candidates as lists of integers, and the random changes that are made to them."""

import bisect
import random

from deap import base

from groningen.jvm.candidates import COLLECTOR, Genome, Settings
from groningen.jvm.flags import HEAP
from groningen.v1.jvm_pb2 import GENE_KIND_INTEGER, GENE_KIND_SIZE, Gene, SearchSpace

# An allele is an index of its gene's values, or this.
LEFT_OUT = -1

# The JVM's defaults are good, so a drawn candidate departs from few of them.
_SET_PROBABILITY = 0.2
_STEP_PROBABILITY = 0.7
_STEPS = (-2, -1, -1, 1, 1, 2)
# The live set varies a little from run to run; the verdict's heap must still clear the floor.
_FLOOR_MARGIN = 1.1


class Fitness(base.Fitness):  # type: ignore[misc]
    weights = (1.0,)


class Chromosome(list[int]):
    def __init__(self, alleles: list[int], fitness: float = 0.0) -> None:
        super().__init__(alleles)
        self.fitness = Fitness((fitness,))


class Encoding:
    """A search space without the heaps below the floor."""

    def __init__(self, space: SearchSpace, heap_floor_bytes: int) -> None:
        narrowed = SearchSpace(genes=space.genes)
        self.genome = Genome(narrowed)
        heap = self.genome.by_name[HEAP]
        self._heap_floor_bytes = heap_floor_bytes
        roomy = [size for size in heap.values if size >= heap_floor_bytes * _FLOOR_MARGIN]
        heap.values[:] = roomy or heap.values[-1:]

    def encode(self, settings: Settings, fitness: float) -> Chromosome:
        """A value between two of a gene's takes the higher."""
        return Chromosome([_allele(gene, settings) for gene in self.genome.genes], fitness)

    def decode(self, chromosome: list[int]) -> dict[str, int]:
        return self.genome.normalize(
            {
                gene.name: gene.values[allele]
                for gene, allele in zip(self.genome.genes, chromosome, strict=True)
                if allele != LEFT_OUT
            }
        )

    def bare(self, settings: Settings) -> dict[str, int]:
        """Without the genes that a candidate may leave out."""
        required = {gene.name for gene in self.genome.genes if gene.required}
        return {name: value for name, value in settings.items() if name in required}

    def lifted(self, settings: Settings) -> dict[str, int] | None:
        """The same with a heap that clears the floor; None if the space has no such heap."""
        heap = max(settings[HEAP], min(self.genome.by_name[HEAP].values))
        if settings[HEAP] >= self._heap_floor_bytes * _FLOOR_MARGIN:
            return dict(settings)
        return {**settings, HEAP: heap} if heap >= self._heap_floor_bytes else None

    def draw(self, rng: random.Random, collector: int) -> dict[str, int]:
        settings = {COLLECTOR: collector}
        for gene in self.genome.genes[1:]:
            if self.genome.applies(gene, settings):
                allele = self._draw_allele(gene, settings, rng, _SET_PROBABILITY)
                if allele != LEFT_OUT:
                    settings[gene.name] = gene.values[allele]
        return self.genome.normalize(settings)

    def mutate(self, chromosome: Chromosome, rng: random.Random, probability: float) -> None:
        """Each gene that applies takes a step up or down, or is drawn again."""
        settings = self.decode(chromosome)
        for index, gene in enumerate(self.genome.genes):
            if rng.random() >= probability or not self.genome.applies(gene, settings):
                continue
            ordered = gene.kind in (GENE_KIND_INTEGER, GENE_KIND_SIZE)
            if ordered and chromosome[index] != LEFT_OUT and rng.random() < _STEP_PROBABILITY:
                stepped = chromosome[index] + rng.choice(_STEPS)
                chromosome[index] = max(0, min(len(gene.values) - 1, stepped))
            else:
                chromosome[index] = self._draw_allele(gene, settings, rng, 2 * _SET_PROBABILITY)

    def _draw_allele(
        self, gene: Gene, settings: Settings, rng: random.Random, set_probability: float
    ) -> int:
        count = len(self.genome.allowed_values(gene, settings))
        if gene.required:
            return rng.randrange(max(1, count))
        return rng.randrange(count) if count and rng.random() < set_probability else LEFT_OUT


def _allele(gene: Gene, settings: Settings) -> int:
    if gene.name not in settings:
        return len(gene.values) // 2 if gene.required else LEFT_OUT
    return min(len(gene.values) - 1, bisect.bisect_left(gene.values, settings[gene.name]))

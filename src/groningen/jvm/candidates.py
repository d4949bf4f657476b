"""Which settings of a search space make sense together, and what makes two candidates the same."""

import bisect
import hashlib
import math
from collections.abc import Mapping, Sequence

from groningen.v1.jvm_pb2 import Candidate, Gene, SearchSpace

BASELINE = "baseline"
COLLECTOR = "collector"

Settings = Mapping[str, int]


def arm_id(settings: Settings) -> str:
    return hashlib.sha256(repr(sorted(settings.items())).encode()).hexdigest()[:10]


def to_candidate(settings: Settings) -> Candidate:
    return Candidate(settings=settings)


class Genome:
    """A search space's genes, in order, with their constraints."""

    def __init__(self, space: SearchSpace) -> None:
        self.genes = list(space.genes)
        self.by_name = {gene.name: gene for gene in self.genes}

    def applies(self, gene: Gene, settings: Settings) -> bool:
        """Whether the gene has any effect, given the genes before it."""
        return (
            (not gene.collectors or settings.get(COLLECTOR) in list(gene.collectors))
            and (not gene.needs or settings.get(gene.needs) == 1)
            and not any(rival in settings for rival in gene.unless)
        )

    def ceiling(self, gene: Gene, settings: Settings) -> float:
        """The most that the gene may be. A bounding gene that is unset passes on its own bound."""
        if gene.at_most not in self.by_name:
            return math.inf
        bounding = self.by_name[gene.at_most]
        if bounding.name in settings:
            return gene.at_most_share * settings[bounding.name]
        return gene.at_most_share * self.ceiling(bounding, settings)

    def allowed_values(self, gene: Gene, settings: Settings) -> Sequence[int]:
        values = list(gene.values)
        return values[: bisect.bisect_right(values, self.ceiling(gene, settings))]

    def normalize(self, settings: Settings) -> dict[str, int]:
        """Drops the genes that don't apply, and lowers those above their ceiling."""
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

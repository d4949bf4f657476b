"""The generational genetic algorithm. One history and one seed give one next generation."""

import contextlib
import itertools
import math
import random
import threading
from collections.abc import Iterator, Mapping

from deap import tools
from deap.tools import crossover, selection

from groningen.jvm.candidates import Settings, arm_id
from groningen.services.hypothesizer.chromosomes import Chromosome, Encoding
from groningen.services.hypothesizer.estimates import ArmEstimate
from groningen.v1.hypothesizer_pb2 import SearchHistory

# Breeding gives up on finding an untried candidate after this many for each place.
_ATTEMPTS_PER_PLACE = 50
# A leader that is ahead by less than this is no progress.
_NEGLIGIBLE_GAIN = 0.005

_deap_lock = threading.Lock()


def next_generation(history: SearchHistory, estimates: Mapping[str, ArmEstimate]) -> list[Settings]:
    """Empty when the search is stagnant, or has tried everything that it can breed."""
    search = history.config.search
    if is_stagnant(history, estimates):
        return []
    rng = random.Random(f"{search.seed}:generation:{len(history.generations)}")
    encoding = Encoding(history.space, history.heap_floor_bytes)

    kept: list[Settings]
    if history.generations:
        fittest = sorted(estimates.values(), key=lambda each: -each.penalized_gain)
        kept = [history.candidates[each.arm_id].settings for each in fittest[: search.elite_count]]
    else:
        kept = [candidate.settings for candidate in history.space.hand_picked]
    generation = {arm_id(settings): settings for settings in kept}
    carried_count = len(generation) if history.generations else 0

    parents = _parents(history, estimates, encoding)
    with _deap_drawing_from(rng):
        source = _offspring(parents, history, encoding, rng) if parents else _draws(encoding, rng)
        for settings in itertools.islice(source, _ATTEMPTS_PER_PLACE * search.population_size):
            if len(generation) >= search.population_size:
                break
            if arm_id(settings) not in history.candidates:
                generation.setdefault(arm_id(settings), settings)
    return list(generation.values()) if len(generation) > carried_count else []


def is_stagnant(history: SearchHistory, estimates: Mapping[str, ArmEstimate]) -> bool:
    """Whether a candidate as good as today's best was already there that many generations ago."""
    patience = history.config.search.stagnant_generation_count
    if not patience or len(history.generations) <= patience:
        return False
    best = max((each.penalized_gain for each in estimates.values()), default=-math.inf)
    early = [
        estimates[each].penalized_gain
        for generation in history.generations[:-patience]
        for each in generation.arm_ids
        if each in estimates
    ]
    return max(early, default=-math.inf) >= best - _NEGLIGIBLE_GAIN


def _parents(
    history: SearchHistory, estimates: Mapping[str, ArmEstimate], encoding: Encoding
) -> list[Chromosome]:
    """The last generation, with fitness 0 for the invalid; none if that is all of them."""
    members = history.generations[-1].arm_ids if history.generations else []
    if not any(member in estimates for member in members):
        return []
    return [
        encoding.encode(
            history.candidates[member].settings,
            math.exp(estimates[member].penalized_gain) if member in estimates else 0.0,
        )
        for member in members
    ]


def _draws(encoding: Encoding, rng: random.Random) -> Iterator[Settings]:
    """Each collector takes its turn, so that chance leaves none out."""
    collectors = list(encoding.genome.genes[0].values)
    for collector in itertools.cycle(collectors):
        yield encoding.draw(rng, collector)


def _offspring(
    parents: list[Chromosome], history: SearchHistory, encoding: Encoding, rng: random.Random
) -> Iterator[Settings]:
    search = history.config.search
    while True:
        pair = [
            Chromosome(each) for each in tools.selTournament(parents, 2, search.tournament_size)
        ]
        for _ in range(search.crossover_count):
            tools.cxOnePoint(*pair)
        for child in pair:
            encoding.mutate(child, rng, search.mutation_probability)
            yield encoding.decode(child)


@contextlib.contextmanager
def _deap_drawing_from(rng: random.Random) -> Iterator[None]:
    """DEAP draws from the global generator. Seeding that won't do: tracing draws from it too."""
    with _deap_lock:
        selection.random = crossover.random = rng
        try:
            yield
        finally:
            selection.random = crossover.random = random

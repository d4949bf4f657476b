"""The plain genetic algorithm and random search, which try whatever they come up with."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator

import numpy as np

from groningen.arms import Settings, arm_id
from groningen.services.hypothesizer.beliefs import Beliefs
from groningen.services.hypothesizer.caution import Caution
from groningen.services.hypothesizer.chromosomes import Chromosome, mate

# Breeding gives up on finding an untried candidate after this many for each place.
_ATTEMPTS_PER_PLACE = 50


def plain_generation(beliefs: Beliefs, rng: random.Random) -> list[Settings]:
    search, measured = beliefs.history.config.search, beliefs.measured
    elites = [measured.arms[index] for index in np.argsort(-measured.worth)[: search.elite_count]]
    parents = _last_generation(beliefs)
    source = _offspring(beliefs, parents, rng) if parents else _draws(beliefs, rng)
    return _filled(beliefs, elites, source)


def random_generation(beliefs: Beliefs, rng: random.Random) -> list[Settings]:
    return _filled(beliefs, [], _draws(beliefs, rng))


def _filled(beliefs: Beliefs, elites: list[Settings], source: Iterable[Settings]) -> list[Settings]:
    """Empty if the source has nothing untried."""
    history, size = beliefs.history, beliefs.history.config.search.population_size
    generation = {
        arm_id(settings): settings for settings in (*elites, *beliefs.untried_hand_picked)
    }
    for settings in itertools.islice(
        map(Caution(beliefs).within_one_step, source), _ATTEMPTS_PER_PLACE * size
    ):
        if len(generation) >= size:
            break
        if arm_id(settings) not in history.candidates and beliefs.genome.changes(settings):
            generation.setdefault(arm_id(settings), settings)
    return list(generation.values()) if len(generation) > len(elites) else []


def _last_generation(beliefs: Beliefs) -> list[Chromosome]:
    """With fitness 0 for the invalid; none if that is all of them."""
    history = beliefs.history
    members = history.generations[-1].arm_ids if history.generations else []
    members = [member for member in members if member in history.candidates]
    if not any(member in beliefs.tried for member in members):
        return []
    arms = [history.candidates[member].settings for member in members]
    return [
        beliefs.encoding.encode(arm, math.exp(worth) * (member in beliefs.tried), member)
        for member, arm, worth in zip(members, arms, beliefs.of(arms).worth, strict=True)
    ]


def _draws(beliefs: Beliefs, rng: random.Random) -> Iterator[Settings]:
    """Each collector takes its turn, so that chance leaves none out."""
    collectors = beliefs.encoding.collectors
    for collector in itertools.cycle(rng.sample(collectors, len(collectors))):
        yield beliefs.encoding.draw(rng, collector)


def _offspring(
    beliefs: Beliefs, parents: list[Chromosome], rng: random.Random
) -> Iterator[Settings]:
    search = beliefs.history.config.search
    while True:
        for alleles, _ in mate(parents, search, rng, count=2):
            beliefs.encoding.mutate(alleles, rng, search.mutation_probability)
            yield beliefs.encoding.decode(alleles)

"""The guided genetic algorithm: it starts from the GC log, breeds many and tries few."""

import itertools
import random
from collections.abc import Sequence

import numpy as np

from groningen.arms import Settings, arm_id
from groningen.hotspot.candidates import COLLECTOR
from groningen.services.hypothesizer import screening, warm_start
from groningen.services.hypothesizer.beliefs import Beliefs
from groningen.services.hypothesizer.caution import Caution
from groningen.services.hypothesizer.chromosomes import Chromosome, mate
from groningen.services.hypothesizer.mutation import Mutator, chance_of_growing
from groningen.services.hypothesizer.simplification import simpler_forms
from groningen.services.hypothesizer.starts import starts

_OFFSPRING_COUNT = 300
_STRANGER_COUNT = 20
_PARENT_COUNT = 10
_SIMPLIFIED_COUNT = 2
# The search stops when no candidate promises this much more fitness.
_MIN_PROMISE = 0.002
_MIN_GENERATION_COUNT = 3
# Of the leader's gain.
_CONTENDING_SHARE = 0.8


def next_generation(beliefs: Beliefs, rng: random.Random) -> list[Settings]:
    """Empty when more search isn't likely to pay."""
    history, search = beliefs.history, beliefs.history.config.search
    within_one_step = Caution(beliefs).within_one_step
    tight, roomy = (list(map(within_one_step, each)) for each in starts(history, beliefs.encoding))
    first = _untried(beliefs, beliefs.untried_hand_picked)
    if not warm_start.is_warm(history):
        if not history.generations and (first := _untried(beliefs, [*first, *tight, *roomy])):
            return first
    elif len(history.generations) == 1 and (due := _starts_due(beliefs, [*tight, *roomy])):
        return _untried(beliefs, [*first, *due])

    if beliefs.genome.keeps_room:
        first = _untried(beliefs, [*first, *map(within_one_step, _second_chances(beliefs))])
    parents = _parents(beliefs)
    pool = [*tight, *roomy, *parents.values(), *_offspring(beliefs, parents, rng)]
    for leader in itertools.islice(parents.values(), _SIMPLIFIED_COUNT):
        pool += simpler_forms(beliefs.genome, leader)
    for _ in range(_STRANGER_COUNT if parents else _OFFSPRING_COUNT):
        pool.append(beliefs.encoding.draw(rng, rng.choice(beliefs.encoding.collectors)))
    elites = [beliefs.measured.arms[index] for index in np.argsort(-beliefs.measured.worth)]
    elites = [each for each in elites if not beliefs.genome.takes_room(each)]
    pool = [
        *_untried(beliefs, [*first, *map(within_one_step, pool)])[len(first) :],
        *elites[: 2 * search.elite_count],
    ]
    if not pool:
        return first
    promises = screening.promise(beliefs, pool)
    if promises.max() < _MIN_PROMISE and len(history.generations) >= _MIN_GENERATION_COUNT:
        return first
    count = search.population_size
    return [*first, *screening.varied_batch(beliefs, pool, promises, count, search.elite_count)]


def _starts_due(beliefs: Beliefs, cold_starts: list[Settings]) -> list[Settings]:
    """Once a warm start's favourites have run: the cold starts that it can't rule out.

    It may not rule out a whole collector, as only a new trial can show that one has improved.
    """
    untried = _untried(beliefs, cold_starts)
    gain = beliefs.of(untried).gain
    needed = _CONTENDING_SHARE * beliefs.measured.worth.max(initial=0.0)
    seen = {each[COLLECTOR] for each in beliefs.tried.values()}
    due = []
    for index in np.argsort(-gain.mean, kind="stable"):
        if gain.mean[index] + gain.error[index] > needed or untried[index][COLLECTOR] not in seen:
            due.append(untried[index])
            seen.add(untried[index][COLLECTOR])
    return due


def _second_chances(beliefs: Beliefs) -> list[Settings]:
    """Return by itself each collector that has only failed, as its sizes may have been to blame."""
    candidates, genome = beliefs.history.candidates, beliefs.genome
    failed = {candidates[name].settings[COLLECTOR] for name in beliefs.invalid & set(candidates)}
    failed -= {each[COLLECTOR] for each in beliefs.tried.values()}
    return [genome.normalize(genome.baseline | {COLLECTOR: each}) for each in sorted(failed)]


def _untried(beliefs: Beliefs, arms: Sequence[Settings]) -> list[Settings]:
    """Each once, in order. The owner's own flags are no candidate."""
    by_id = {arm_id(each): each for each in arms if beliefs.genome.changes(each)}
    return [each for name, each in by_id.items() if name not in beliefs.history.candidates]


def _parents(beliefs: Beliefs) -> dict[str, Settings]:
    """The best candidates, and the best of each collector, lest the population collapse."""
    arms = {name: beliefs.genome.with_room(each) for name, each in beliefs.tried.items()}
    for row in beliefs.samples.rows:
        if row.is_earlier and row.observation and row.observation.metrics:
            fitted = warm_start.fitted(row.settings, beliefs.genome, beliefs.samples.growth)
            arms |= {arm_id(fitted): fitted} if fitted else {}
    names = list(arms)
    ranked = [names[index] for index in np.argsort(-beliefs.of(list(arms.values())).worth)]
    best_of_collector = {arms[name][COLLECTOR]: name for name in reversed(ranked)}
    return {name: arms[name] for name in [*ranked[:_PARENT_COUNT], *best_of_collector.values()]}


def _offspring(
    beliefs: Beliefs, parents: dict[str, Settings], rng: random.Random
) -> list[Settings]:
    if not parents:
        return []
    encoding, search = beliefs.encoding, beliefs.history.config.search
    worths = beliefs.of(list(parents.values())).worth
    chromosomes: list[Chromosome] = [
        encoding.encode(settings, worth, name)
        for (name, settings), worth in zip(parents.items(), worths, strict=True)
    ]
    idle = screening.idle_flags(beliefs, next(iter(parents.values())))
    mutator = Mutator(encoding, rng, search.mutation_probability, idle)
    pressures = {each.arm_id: each.pressure for each in beliefs.history.observations}
    growing = {name: chance_of_growing(pressures[name]) for name in parents.keys() & pressures}
    return [
        mutator.mutated(encoding.decode(alleles), growing.get(origin, 0.5))
        for alleles, origin in mate(chromosomes, search, rng, _OFFSPRING_COUNT)
    ]

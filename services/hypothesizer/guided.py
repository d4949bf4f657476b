"""The guided genetic algorithm: it breeds many candidates, and tries those the models favour."""

import itertools
import random
from collections.abc import Sequence

import numpy as np
from scipy import special

from groningen.arms import Settings, arm_id
from groningen.config.groups import is_server, is_server_command
from groningen.services.hypothesizer import program_settings, warm_start
from groningen.services.hypothesizer.acquisition import best_so_far, expected_improvement
from groningen.services.hypothesizer.chromosomes import mate, mutated
from groningen.services.hypothesizer.kernel import Floats
from groningen.services.hypothesizer.simplification import simpler_forms
from groningen.services.hypothesizer.surrogate import SurrogateModel
from groningen.services.hypothesizer.trust_region import TrustRegion

_OFFSPRING_COUNT = 300
_IMMIGRANT_COUNT = 20
_PARENT_COUNT = 10
_SIMPLIFIED_COUNT = 2
# By default the search goes on while some candidate is expected to add this much fitness, or this
# share of the gain that has been found if that is more, for each generation that it has had.
_MIN_IMPROVEMENT = 0.0015
_MIN_IMPROVEMENT_SHARE = 0.04
# One setting of the program's can gain far more than this, and that says nothing of the others.
_USUAL_GAIN = 0.15
# A server's trial must warm up first, and so has to promise this many times as much.
_SERVER_TRIAL_COST = 3
# Until it has found this much, it also tries the collectors that are predicted to be worse.
_SMALL_GAIN = 0.05
# One trial of a server can't show that its guardrails hold, so this chance is enough to confirm it.
_MIN_SERVER_FEASIBILITY = 0.25
_MAX_GENERATION_COUNT = 5
_USUAL_GENERATION_SIZE = 4
# The first generation goes by the prediction, and hardly by what is least known.
_FIRST_EXPLORATION = 0.3
_SHORT_LIST = 80
_TIE_BREAK = 1e-6
# Trials of candidates that are nearer than this, in prior variance, tell much the same.
_REDUNDANT_DISTANCE = 0.3


def next_generation(model: SurrogateModel, rng: random.Random) -> list[Settings]:
    """Return the candidates to try next, best first, or none if more search is unlikely to pay."""
    history, space, search = model.history, model.space, model.history.config.search
    within_one_step = TrustRegion(model).within_one_step
    first = _untried(model, model.untried_hand_picked)
    if space.keeps_room:
        first = _untried(model, [*first, *map(within_one_step, _failed_branches(model))])
    wanted = _pool(model, rng)
    elites = [each for each in model.measured.best_first() if not space.takes_room(each)]
    elites = elites[: 2 * search.elite_count]
    is_long = search.HasField("stagnant_generation_count")
    unseen, design = [], program_settings.design(model)
    if history.generations and (is_long or best_so_far(model)[1] < _SMALL_GAIN):
        unseen = _untried(model, list(map(within_one_step, _unseen_branches(model, wanted))))
    if history.generations and not is_long:
        # A cautious search may need several steps to reach what is worth trying.
        is_promising = unseen or design or _is_promising(model, [*_untried(model, wanted), *elites])
        if not is_promising or _has_run_long_enough(model):
            return _untried(model, model.untried_hand_picked)
    count = search.population_size
    unseen = unseen[: count // 2]
    taken = _untried(model, [*first, *unseen])
    if pool := _untried(model, [*taken, *map(within_one_step, wanted)])[len(taken) :]:
        pool += elites
        exploration = 1.0 if history.generations else _FIRST_EXPLORATION
        scores = expected_improvement(model, pool, exploration)
        pool = diverse_batch(model, pool, scores, count - len(unseen), search.elite_count)
    chosen = [*pool, *taken[len(first) :]]
    # The JVM's part of a candidate is predicted, so the same trial can explore the program's part.
    designed = [{**each, **values} for each, values in zip(chosen, design, strict=False)]
    return [*first, *_untried(model, designed), *chosen[len(designed) :]]


def _pool(model: SurrogateModel, rng: random.Random) -> list[Settings]:
    """Return the starts, and once any candidate has been tried, offspring and random ones too."""
    space, parents = model.space, _parents(model)
    pool = space.starts(model.history)
    pool += program_settings.variations(model, rng, parents, pool)
    if not parents and not model.history.generations and _untried(model, pool):
        return pool
    pool += [*parents, *_offspring(model, parents, rng)]
    for leader in itertools.islice(parents, _SIMPLIFIED_COUNT):
        pool += simpler_forms(space, leader)
    for _ in range(_IMMIGRANT_COUNT if parents else _OFFSPRING_COUNT):
        pool.append(model.encoding.draw(rng, rng.choice(space.branches)))
    return pool


def _spent(model: SurrogateModel) -> float:
    """Return the search's length so far, in generations of at least the usual size."""
    size = max(model.history.config.search.population_size, _USUAL_GENERATION_SIZE)
    return sum(len(each.arm_ids) for each in model.history.generations) / size


def _has_run_long_enough(model: SurrogateModel) -> bool:
    """Return whether the search must end. A server's ends with the first gain that it finds."""
    gains = model.measured.gain.mean[model.measured.feasibility() > _MIN_SERVER_FEASIBILITY]
    if gains.max(initial=0.0) > _SMALL_GAIN and is_server_command(model.history.config):
        return True
    size = min(model.history.config.search.population_size / _USUAL_GENERATION_SIZE, 1)
    return size * len(model.history.generations) >= _MAX_GENERATION_COUNT


def _is_promising(model: SurrogateModel, pool: Sequence[Settings]) -> bool:
    """Return whether another generation is expected to pay for its trials."""
    gain = best_so_far(model)[1]
    if any(each.is_programs for each in model.space.parameters):
        gain = min(gain, _USUAL_GAIN)
    needed = _spent(model) * max(_MIN_IMPROVEMENT, _MIN_IMPROVEMENT_SHARE * gain)
    needed *= _SERVER_TRIAL_COST if is_server(model.history.config) else 1
    return not model.tried or expected_improvement(model, pool).max(initial=0.0) >= needed


def _unseen_branches(model: SurrogateModel, pool: Sequence[Settings]) -> list[Settings]:
    """Return the pool's best candidate for each untried collector, as predictions can be wrong."""
    branch_of = model.space.branch_of
    seen = {branch_of(each.settings) for each in model.history.candidates.values()}
    arms = [each for each in _untried(model, pool) if branch_of(each) not in seen]
    best: dict[int, Settings] = {}
    for index in np.argsort(-expected_improvement(model, arms), kind="stable"):
        best.setdefault(branch_of(arms[index]), arms[index])
    return list(best.values())


def _failed_branches(model: SurrogateModel) -> list[Settings]:
    """Return the baseline's settings with each collector under which every candidate has failed.

    The failures may have been due to the candidates' other settings.
    """
    candidates, space = model.history.candidates, model.space
    invalid = model.invalid & set(candidates)
    failed = {space.branch_of(candidates[name].settings) for name in invalid}
    failed -= set(map(space.branch_of, model.tried.values()))
    return [space.normalize(space.in_branch(space.baseline, each)) for each in sorted(failed)]


def _untried(model: SurrogateModel, arms: Sequence[Settings]) -> list[Settings]:
    """Return the arms in order, without duplicates, tried candidates and the baseline."""
    by_id = {arm_id(each): each for each in arms if model.space.changes(each)}
    return [each for name, each in by_id.items() if name not in model.history.candidates]


def _parents(model: SurrogateModel) -> list[Settings]:
    """Return the best candidates, and the best for each collector to keep them diverse."""
    arms = {name: model.space.with_room(each) for name, each in model.tried.items()}
    for row in model.samples.rows:
        if row.is_earlier and row.metrics:
            fitted = warm_start.fitted(row.settings, model.space, model.samples.live_set_growth)
            arms |= {arm_id(fitted): fitted} if fitted else {}
    names = list(arms)
    ranked = [names[n] for n in np.argsort(-model.predict(list(arms.values())).penalized_gain)]
    best_of_branch = {model.space.branch_of(arms[name]): name for name in reversed(ranked)}
    return [arms[n] for n in dict.fromkeys([*ranked[:_PARENT_COUNT], *best_of_branch.values()])]


def _offspring(
    model: SurrogateModel, parents: list[Settings], rng: random.Random
) -> list[Settings]:
    if not parents:
        return []
    encoding, search = model.encoding, model.history.config.search
    chromosomes = list(map(encoding.encode, parents, model.predict(parents).penalized_gain))
    return [
        mutated(model.space, encoding.decode(alleles), rng, search.mutation_probability)
        for alleles in mate(chromosomes, search, rng, _OFFSPRING_COUNT)
    ]


def diverse_batch(
    model: SurrogateModel, arms: Sequence[Settings], scores: Floats, count: int, max_repeats: int
) -> list[Settings]:
    """Choose up to `count` arms by score, penalizing arms that resemble those already chosen.

    At most `max_repeats` of the chosen arms have been tried before.
    """
    # Arms that promise nothing are told apart by their estimates.
    scores = scores + _TIE_BREAK * special.expit(model.predict(arms).penalized_gain)
    order = np.argsort(-scores, kind="stable")[: max(_SHORT_LIST, 4 * count)]
    listed = [arms[index] for index in order]
    points = model.samples.embed(listed)
    alike = model.samples.kernel.covariance(points, points).total(1.0, minor_weight=0.2)
    distances = np.add.outer(alike.diagonal(), alike.diagonal()) - 2 * alike
    is_repeat = np.array([arm_id(arm) in model.history.candidates for arm in listed])
    left = scores[order]
    chosen: list[int] = []
    while len(chosen) < count:
        if is_repeat[chosen].sum() >= max_repeats:
            left[is_repeat] = 0
        if not left.any():
            break
        chosen.append(int(left.argmax()))
        left *= 1 - np.exp(-np.maximum(distances[chosen[-1]], 0) / _REDUNDANT_DISTANCE)
        left[chosen[-1]] = 0
    return [listed[index] for index in chosen]

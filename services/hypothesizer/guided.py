"""The guided genetic algorithm: it breeds many candidates, and tries those the models favour."""

import itertools
import random
from collections.abc import Sequence

import numpy as np
from scipy import special

from groningen.arms import Settings, arm_id
from groningen.services.hypothesizer import warm_start
from groningen.services.hypothesizer.chromosomes import mate, mutated
from groningen.services.hypothesizer.kernel import Floats
from groningen.services.hypothesizer.simplification import simpler_forms
from groningen.services.hypothesizer.surrogate import SurrogateModel
from groningen.services.hypothesizer.trust_region import TrustRegion

_OFFSPRING_COUNT = 300
_IMMIGRANT_COUNT = 20
_PARENT_COUNT = 10
_SIMPLIFIED_COUNT = 2
# The search stops when no candidate is expected to add this much fitness.
_MIN_IMPROVEMENT = 0.002
_MIN_GENERATION_COUNT = 3
# After a warm start, a usual start is tried if it may reach this share of the leader's gain.
_CONTENDING_SHARE = 0.8
# Each changed parameter is charged this much gain, so that none is set for nothing.
_CHANGE_COST = 0.003
_SHORT_LIST = 80
# Trials of candidates that are nearer than this, in prior variance, tell much the same.
_REDUNDANT_DISTANCE = 0.3


def next_generation(model: SurrogateModel, rng: random.Random) -> list[Settings]:
    """Return the candidates to try next, or none if more search is unlikely to pay."""
    history, space, search = model.history, model.space, model.history.config.search
    within_one_step = TrustRegion(model).within_one_step
    starts = list(map(within_one_step, space.starts(history)))
    first = _untried(model, model.untried_hand_picked)
    if not warm_start.is_warm(history):
        if not history.generations and (first := _untried(model, [*first, *starts])):
            return first
    elif len(history.generations) == 1 and (due := _starts_due(model, starts)):
        return _untried(model, [*first, *due])

    if space.keeps_room:
        first = _untried(model, [*first, *map(within_one_step, _failed_branches(model))])
    parents = _parents(model)
    pool = [*starts, *parents, *_offspring(model, parents, rng)]
    for leader in itertools.islice(parents, _SIMPLIFIED_COUNT):
        pool += simpler_forms(space, leader)
    for _ in range(_IMMIGRANT_COUNT if parents else _OFFSPRING_COUNT):
        pool.append(model.encoding.draw(rng, rng.choice(space.branches)))
    elites = [each for each in model.measured.best_first() if not space.takes_room(each)]
    pool = _untried(model, [*first, *map(within_one_step, pool)])[len(first) :]
    pool += elites[: 2 * search.elite_count]
    if not pool:
        return first
    scores = expected_improvement(model, pool)
    if scores.max() < _MIN_IMPROVEMENT and len(history.generations) >= _MIN_GENERATION_COUNT:
        return first
    count = search.population_size
    return [*first, *diverse_batch(model, pool, scores, count, search.elite_count)]


def _starts_due(model: SurrogateModel, cold_starts: list[Settings]) -> list[Settings]:
    """Return the untried `cold_starts` that may still rival a warm-started search's best so far.

    One is also returned for each untried collector, as only a trial can show that it has improved.
    """
    untried = _untried(model, cold_starts)
    gain = model.predict(untried).gain
    needed = _CONTENDING_SHARE * model.measured.penalized_gain.max(initial=0.0)
    seen = set(map(model.space.branch_of, model.tried.values()))
    due = []
    for index in np.argsort(-gain.mean, kind="stable"):
        branch = model.space.branch_of(untried[index])
        if gain.mean[index] + gain.error[index] > needed or branch not in seen:
            due.append(untried[index])
            seen.add(branch)
    return due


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


def expected_improvement(model: SurrogateModel, arms: Sequence[Settings]) -> Floats:
    """Return each arm's expected gain over the best so far, less a cost per changed parameter.

    The result is weighted by the chance that the arm runs and stays within its limits.
    """
    estimates, measured = model.predict(arms), model.measured
    best = (measured.penalized_gain - _change_costs(model, measured.arms)).max(initial=0.0)
    lead = estimates.gain.mean - _change_costs(model, arms) - best
    error = estimates.gain.error
    density = np.exp(-0.5 * (lead / error) ** 2) / np.sqrt(2 * np.pi)
    improvement: Floats = lead * special.ndtr(lead / error) + error * density
    return improvement * estimates.feasibility() * estimates.success_probability


def _change_costs(model: SurrogateModel, arms: Sequence[Settings]) -> Floats:
    return np.array([_CHANGE_COST * len(model.space.changes(arm)) for arm in arms], np.float64)


def diverse_batch(
    model: SurrogateModel, arms: Sequence[Settings], scores: Floats, count: int, max_repeats: int
) -> list[Settings]:
    """Choose up to `count` arms by score, penalizing arms that resemble those already chosen.

    At most `max_repeats` of the chosen arms have been tried before.
    """
    order = np.argsort(-scores, kind="stable")[: max(_SHORT_LIST, 4 * count)]
    listed = [arms[index] for index in order]
    points = model.samples.embed(listed)
    alike = model.samples.kernel.covariance(points, points).total(minor_weight=0.2)
    distances = np.add.outer(alike.diagonal(), alike.diagonal()) - 2 * alike
    is_repeat = np.array([arm_id(arm) in model.history.candidates for arm in listed])
    left = np.maximum(scores[order], 1e-30)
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

"""Chooses the candidates that are worth confirming."""

import math
from collections.abc import Iterable

import numpy as np
from scipy import special

from groningen.arms import Settings, arm_id
from groningen.scoring.fitness import MIN_GAIN
from groningen.services.hypothesizer import warm_start
from groningen.services.hypothesizer.kernel import Floats
from groningen.services.hypothesizer.simplification import simpler_forms, simplified
from groningen.services.hypothesizer.surrogate import Estimates, SurrogateModel
from groningen.stats.power import SIGNIFICANCE
from groningen.v1.hypothesizer_pb2 import RankCandidatesRequest, RankedCandidate
from groningen.v1.pipeline_pb2 import Estimate

# Below this chance that the guardrails hold, a confirmation only wastes the owner's time.
_MIN_FEASIBILITY = 0.01
_SIMPLIFIED_COUNT = 8
_LEADER_COUNT = 8
# Of two candidates that gain alike, the one with fewer changes wins.
_CHANGE_COST = 0.02
_SHORTEST_OPTIMISM = 2.5


def rank(model: SurrogateModel, request: RankCandidatesRequest) -> list[RankedCandidate]:
    """Return the candidate with the best chance-weighted gain, followed by its close rivals.

    Each gain is weighted by the chance that the request's new blocks prove it within the
    guardrails. Candidates are simplified first, and fewer changes are preferred.
    """
    among, excluded = request.arm_ids, request.excluded_arm_ids

    def utility(estimates: Estimates) -> Floats:
        return estimates.gain.mean * _chance_of_passing(estimates, request)

    def best(arms: list[Settings], count: int) -> list[Settings]:
        return [arms[i] for i in np.argsort(-utility(model.predict(arms)), kind="stable")[:count]]

    arms = [each for each in known_arms(model) if arm_id(each) not in excluded]
    if among:
        arms = [simplified(model, each, utility, among) for each in arms if arm_id(each) in among]
    else:
        arms = [simplified(model, each, utility) for each in best(arms, _SIMPLIFIED_COUNT)]
        # Changes that were always tried together share the credit, until the finals part them.
        arms += [form for each in best(arms, 1) for form in simpler_forms(model.space, each)]
    arms = [each for each in _usable(model, arms) if arm_id(each) not in excluded]

    estimates = model.predict(arms)
    discount = (1 - _CHANGE_COST) ** np.array([len(model.space.changes(each)) for each in arms])
    utilities, gain = discount * utility(estimates), estimates.gain
    is_eligible = gain.mean >= math.log1p(MIN_GAIN) / 2
    is_eligible &= estimates.feasibility() > _MIN_FEASIBILITY
    order = [int(index) for index in np.argsort(-utilities, kind="stable") if is_eligible[index]]
    if not order:
        return []
    error = model.predict(arms, reference=arms[order[0]]).gain.error

    def rivals(optimism: float) -> list[int]:
        """Return the indexes of the best arm and those within `optimism` standard errors of it."""
        at_best = discount * (gain.mean + optimism * error) * estimates.feasibility(optimism)
        return order[:1] + [index for index in order[1:] if at_best[index] > utilities[order[0]]]

    # The shortest gets more benefit of the error, as it seldom looks best while it is untried.
    shortest = max(rivals(_SHORTEST_OPTIMISM), key=lambda index: discount[index])
    contenders = list(dict.fromkeys([order[0], shortest, *rivals(1)]))
    ranked, chances = [], _chance_of_passing(estimates, request)
    for index in contenders:
        ranked.append(model.ranked(estimates, index))
        ranked[-1].passing_probability = chances[index]
    return ranked


def best_measured(model: SurrogateModel, count: int = _LEADER_COUNT) -> list[Estimate]:
    order = np.argsort(-model.measured.penalized_gain, kind="stable")[:count]
    return [model.message(model.measured, index) for index in order]


def _usable(model: SurrogateModel, arms: Iterable[Settings | None]) -> list[Settings]:
    """Return the arms, heaps raised to the floor, without duplicates, failures or the baseline."""
    raised = (model.encoding.raised_to_floor(each) for each in arms if each)
    by_id = {arm_id(each): each for each in raised if each and model.space.changes(each)}
    return [each for name, each in by_id.items() if name not in model.invalid]


def known_arms(model: SurrogateModel) -> list[Settings]:
    """Return the measured candidates, with any maximum heap below the heap floor raised to it.

    A pipeline that has no generations also gets the candidates of its warm start.
    """
    arms: list[Settings | None] = list(model.measured.arms)
    if not model.history.generations:
        arms += [
            warm_start.fitted(row.settings, model.space, model.samples.live_set_growth)
            for row in model.samples.rows
            if row.is_earlier and row.metrics and row.arm_id not in model.invalid
        ]
    return _usable(model, arms)


def _chance_of_passing(estimates: Estimates, request: RankCandidatesRequest) -> Floats:
    """Return the chance that the confirmation proves the gain and clears every guardrail."""
    rooms = [(estimates.gain.mean, estimates.gain)]
    for name, limit in estimates.limits.items():
        rooms.append((limit - estimates.metrics[name].mean, estimates.metrics[name]))
    chance = np.ones(len(estimates.arms))
    for room, effect in rooms:
        new_error = effect.noise * math.sqrt(2 / max(1, request.block_count))
        margin = room + special.ndtri(request.level or SIGNIFICANCE) * new_error
        chance *= special.ndtr(margin / np.hypot(effect.error, new_error))
    return chance

"""Chooses the candidates worth confirming."""

import math
from collections.abc import Iterable

import numpy as np
from scipy import special

from groningen.arms import Settings, arm_id
from groningen.scoring.fitness import MIN_GAIN
from groningen.services.hypothesizer import warm_start
from groningen.services.hypothesizer.beliefs import Beliefs, Estimates
from groningen.services.hypothesizer.likeness import Floats
from groningen.services.hypothesizer.simplification import simpler_forms, simplified
from groningen.stats.power import CRITICAL_VALUE
from groningen.v1.hypothesizer_pb2 import (
    RankCandidatesRequest,
    RankedCandidate,
)
from groningen.v1.jvm_pb2 import Candidate
from groningen.v1.pipeline_pb2 import Estimate

# Below this chance that the guardrails hold, a confirmation only wastes the owner's time.
_HOPELESS = 0.01
_SIMPLIFIED_COUNT = 8
_LEADER_COUNT = 8
# Of two candidates that gain alike, the one with fewer flags wins.
_FLAG_COST = 0.02
_SHORTEST_OPTIMISM = 2.5


def rank(request: RankCandidatesRequest) -> list[RankedCandidate]:
    """By the gain to expect from a confirmation.

    Among candidates that gain alike, that prefers the one with most room inside its guardrails.
    """
    beliefs = Beliefs(request.history)

    def worth(estimates: Estimates) -> Floats:
        return estimates.gain.mean * _chance_of_passing(estimates, max(1, request.block_count))

    def best(arms: list[Settings], count: int) -> list[Settings]:
        return [arms[i] for i in np.argsort(-worth(beliefs.of(arms)), kind="stable")[:count]]

    arms = known_arms(beliefs)
    if among := set(request.arm_ids):
        arms = [simplified(beliefs, each, worth, among) for each in arms if arm_id(each) in among]
    else:
        arms = [simplified(beliefs, each, worth) for each in best(arms, _SIMPLIFIED_COUNT)]
        # Flags that were always tried together share the credit, until the finals part them.
        arms += [form for each in best(arms, 1) for form in simpler_forms(beliefs.genome, each)]
    arms = _usable(beliefs, arms)

    estimates = beliefs.of(arms)
    discount = (1 - _FLAG_COST) ** np.array([len(beliefs.genome.changes(each)) for each in arms])
    worths, gain = discount * worth(estimates), estimates.gain
    is_eligible = (gain.mean >= math.log1p(MIN_GAIN) / 2) & (
        estimates.chance_of_holding() > _HOPELESS
    )
    order = [int(index) for index in np.argsort(-worths, kind="stable") if is_eligible[index]]
    if not order:
        return []
    doubt = beliefs.of(arms, reference=arms[order[0]]).gain.error

    def rivals(optimism: float) -> list[int]:
        """Those that would lead if they were this many standard errors better."""
        at_best = discount * (gain.mean + optimism * doubt) * estimates.chance_of_holding(optimism)
        return order[:1] + [index for index in order[1:] if at_best[index] > worths[order[0]]]

    # The shortest gets more benefit of the doubt, as it seldom looks best while it is untried.
    shortest = max(rivals(_SHORTEST_OPTIMISM), key=lambda index: discount[index])
    contenders = list(dict.fromkeys([order[0], shortest, *rivals(1)]))
    return [
        RankedCandidate(
            candidate=Candidate(settings=arms[index]), estimate=beliefs.message(estimates, index)
        )
        for index in contenders[: request.max_result_count or None]
    ]


def best_measured(beliefs: Beliefs, count: int = _LEADER_COUNT) -> list[Estimate]:
    order = np.argsort(-beliefs.measured.worth, kind="stable")[:count]
    return [beliefs.message(beliefs.measured, index) for index in order]


def _usable(beliefs: Beliefs, arms: Iterable[Settings | None]) -> list[Settings]:
    """Each once, with its heap raised to the floor; none that failed or is the baseline."""
    lifted = (beliefs.encoding.lifted(each) for each in arms if each)
    by_id = {arm_id(each): each for each in lifted if each and beliefs.genome.changes(each)}
    return [each for name, each in by_id.items() if name not in beliefs.invalid]


def known_arms(beliefs: Beliefs) -> list[Settings]:
    """Those that ran to their end, with heaps raised to the floor.

    A pipeline that doesn't search chooses among its warm start's.
    """
    arms: list[Settings | None] = list(beliefs.measured.arms)
    if not beliefs.history.generations:
        arms += [
            warm_start.fitted(row.settings, beliefs.genome, beliefs.samples.growth)
            for row in beliefs.samples.rows
            if row.is_earlier and row.arm_id not in beliefs.invalid
            if row.observation and row.observation.metrics
        ]
    return _usable(beliefs, arms)


def _chance_of_passing(estimates: Estimates, block_count: int) -> Floats:
    """That this many new blocks prove the gain and clear each guardrail."""
    rooms = [(estimates.gain.mean, estimates.gain)]
    for name, limit in estimates.limits.items():
        rooms.append((limit - estimates.metrics[name].mean, estimates.metrics[name]))
    chance = np.ones(len(estimates.arms))
    for room, effect in rooms:
        new_error = effect.noise * math.sqrt(2 / block_count)
        margin = room - CRITICAL_VALUE * new_error
        chance *= special.ndtr(margin / np.hypot(effect.error, new_error))
    return chance

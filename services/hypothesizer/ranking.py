"""Chooses the candidates worth confirming."""

import math

from groningen.jvm.candidates import BASELINE, Settings, arm_id
from groningen.scoring.fitness import MIN_GAIN
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.services.hypothesizer.estimates import (
    ArmEstimate,
    estimate_arms,
    recent_observations,
)
from groningen.stats.power import chance_of_proof
from groningen.v1.hypothesizer_pb2 import RankCandidatesRequest, RankedCandidate
from groningen.v1.jvm_pb2 import Candidate

# Below this chance of an improved verdict, a confirmation only wastes the owner's time.
_HOPELESS = 0.01
# Each flag is something to maintain, so it has to earn this share of the gain.
_FLAG_COST = 0.02


def rank(request: RankCandidatesRequest) -> list[RankedCandidate]:
    """By the gain to expect from a confirmation.

    Among candidates that gain alike, that prefers the one with most room inside its guardrails.
    """
    history = request.history
    encoding = Encoding(history.space, history.heap_floor_bytes)
    measured = {each.arm_id for each in recent_observations(history)} - {
        BASELINE,
        *history.invalid_arm_ids,
    }
    chosen = measured.intersection(request.arm_ids) if request.arm_ids else measured
    forms: list[Settings] = [history.candidates[name].settings for name in sorted(chosen)]
    if not request.arm_ids:
        # Most of a bred candidate's flags are passengers, so it also competes without them.
        forms += [encoding.bare(settings) for settings in forms]
    eligible = {arm_id(lifted): lifted for each in forms if (lifted := encoding.lifted(each))}

    contenders = [
        each
        for each in estimate_arms(history, list(eligible.values())).values()
        if each.arm_id in eligible
        if each.gain.mean >= math.log1p(MIN_GAIN) / 2 and _chance_of_holding(each) > _HOPELESS
    ]
    contenders.sort(key=lambda each: -_expected_gain(each, request.block_count))
    return [
        RankedCandidate(candidate=Candidate(settings=each.settings), estimate=each.to_message())
        for each in contenders[: request.max_result_count or None]
    ]


def _expected_gain(estimate: ArmEstimate, block_count: int) -> float:
    worth = estimate.gain.mean * (1 - _FLAG_COST) ** len(estimate.settings)
    return worth * _chance_of_passing(estimate, block_count)


def _chance_of_holding(estimate: ArmEstimate) -> float:
    """With as many blocks as it takes. Such a candidate can still end as unconfirmed."""
    return math.prod(
        chance_of_proof(limit - estimate.metrics[name].mean, estimate.metrics[name].error, 0, 1)
        for name, limit in estimate.limits.items()
    )


def _chance_of_passing(estimate: ArmEstimate, block_count: int) -> float:
    rooms = [(estimate.gain.mean, estimate.gain)]
    for name, limit in estimate.limits.items():
        rooms.append((limit - estimate.metrics[name].mean, estimate.metrics[name]))
    return math.prod(
        chance_of_proof(room, effect.error, effect.noise * math.sqrt(2), max(1, block_count))
        for room, effect in rooms
    )

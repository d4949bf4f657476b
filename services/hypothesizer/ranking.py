"""Chooses the candidates worth confirming."""

import math
from collections.abc import Mapping

from groningen.jvm.candidates import arm_id
from groningen.scoring.fitness import MIN_GAIN
from groningen.services.hypothesizer.chromosomes import Encoding
from groningen.services.hypothesizer.estimates import ArmEstimate
from groningen.stats.power import chance_of_proof
from groningen.v1.hypothesizer_pb2 import RankCandidatesRequest, RankedCandidate
from groningen.v1.jvm_pb2 import Candidate

# Below this chance of an improved verdict, a confirmation only wastes the owner's time.
_HOPELESS = 0.01


def rank(
    request: RankCandidatesRequest, estimates: Mapping[str, ArmEstimate]
) -> list[RankedCandidate]:
    """By the gain to expect from a confirmation.

    Among candidates that gain alike, that prefers the one with most room inside its guardrails.
    """
    history = request.history
    encoding = Encoding(history.space, history.heap_floor_bytes)
    contenders = [
        each
        for each in estimates.values()
        if not request.arm_ids or each.arm_id in request.arm_ids
        if each.gain.mean >= math.log1p(MIN_GAIN) / 2 and _chance_of_holding(each) > _HOPELESS
    ]
    contenders.sort(
        key=lambda each: -each.gain.mean * _chance_of_passing(each, request.block_count)
    )

    ranked: dict[str, RankedCandidate] = {}
    for estimate in contenders:
        settings = encoding.lifted(history.candidates[estimate.arm_id].settings)
        if settings is not None and arm_id(settings) not in history.invalid_arm_ids:
            entry = RankedCandidate(
                candidate=Candidate(settings=settings), estimate=estimate.to_message()
            )
            ranked.setdefault(arm_id(settings), entry)
    return list(ranked.values())[: request.max_result_count or None]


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

"""The hypothesizer's RPCs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from groningen.errors import InputError
from groningen.jvm.flags import HEAP
from groningen.rpc.surroundings import Surroundings
from groningen.services.hypothesizer.estimates import ArmEstimate, estimate_arms
from groningen.services.hypothesizer.evolution import next_generation
from groningen.services.hypothesizer.ranking import rank
from groningen.v1.hypothesizer_pb2 import (
    ProposeGenerationRequest,
    ProposeGenerationResponse,
    RankCandidatesRequest,
    RankCandidatesResponse,
    SearchHistory,
)
from groningen.v1.hypothesizer_pb2_grpc import HypothesizerServiceServicer
from groningen.v1.jvm_pb2 import Candidate


class Hypothesizer(HypothesizerServiceServicer):
    async def ProposeGeneration(
        self, request: ProposeGenerationRequest, context: object
    ) -> ProposeGenerationResponse:
        return await asyncio.to_thread(_propose, request.history)

    async def RankCandidates(
        self, request: RankCandidatesRequest, context: object
    ) -> RankCandidatesResponse:
        ranked = await asyncio.to_thread(lambda: rank(request, _estimates(request.history)))
        return RankCandidatesResponse(candidates=ranked)


def _estimates(history: SearchHistory) -> dict[str, ArmEstimate]:
    if not any(gene.name == HEAP for gene in history.space.genes):
        raise InputError("the history has no search space")
    return estimate_arms(history.config.scoring, history.observations, set(history.invalid_arm_ids))


def _propose(history: SearchHistory) -> ProposeGenerationResponse:
    estimates = _estimates(history)
    best = max(estimates.values(), key=lambda each: each.penalized_gain, default=None)
    return ProposeGenerationResponse(
        candidates=[Candidate(settings=each) for each in next_generation(history, estimates)],
        best=best.to_message() if best else None,
    )


@contextlib.asynccontextmanager
async def running(surroundings: Surroundings) -> AsyncIterator[Hypothesizer]:
    yield Hypothesizer()

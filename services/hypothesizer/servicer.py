"""The hypothesizer's RPCs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from groningen.errors import InputError
from groningen.jvm.flags import HEAP
from groningen.rpc.surroundings import Surroundings
from groningen.services.hypothesizer.estimates import estimate_arms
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
        _check(request.history)
        return await asyncio.to_thread(_propose, request.history)

    async def RankCandidates(
        self, request: RankCandidatesRequest, context: object
    ) -> RankCandidatesResponse:
        _check(request.history)
        return RankCandidatesResponse(candidates=await asyncio.to_thread(rank, request))


def _check(history: SearchHistory) -> None:
    if not any(gene.name == HEAP for gene in history.space.genes):
        raise InputError("the history has no search space")


def _propose(history: SearchHistory) -> ProposeGenerationResponse:
    estimates = estimate_arms(history)
    best = max(estimates.values(), key=lambda each: each.penalized_gain, default=None)
    return ProposeGenerationResponse(
        candidates=[Candidate(settings=each) for each in next_generation(history, estimates)],
        best=best.to_message() if best else None,
    )


@contextlib.asynccontextmanager
async def running(surroundings: Surroundings) -> AsyncIterator[Hypothesizer]:
    yield Hypothesizer()

"""The hypothesizer's RPCs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from groningen.arms import BASELINE
from groningen.errors import InputError
from groningen.hotspot.candidates import COLLECTOR, Genome
from groningen.hotspot.flags import HEAP
from groningen.rpc.service_context import ServiceContext
from groningen.services.hypothesizer.beliefs import Beliefs
from groningen.services.hypothesizer.explanation import explain
from groningen.services.hypothesizer.proposal import propose
from groningen.services.hypothesizer.ranking import best_measured, rank
from groningen.v1 import hypothesizer_pb2 as pb
from groningen.v1.hypothesizer_pb2_grpc import HypothesizerServiceServicer

T = TypeVar("T")

_THREAD_POOLS = ThreadpoolController()


class Hypothesizer(HypothesizerServiceServicer):
    def __init__(self) -> None:
        # Python runs one thread at a time anyway, and more would starve the other services.
        self._thinker = ThreadPoolExecutor(1)

    async def ProposeGeneration(
        self, request: pb.ProposeGenerationRequest, context: object
    ) -> pb.ProposeGenerationResponse:
        return await self._think(request.history, lambda: propose(request.history))

    async def RankCandidates(
        self, request: pb.RankCandidatesRequest, context: object
    ) -> pb.RankCandidatesResponse:
        ranked = await self._think(request.history, lambda: rank(request))
        return pb.RankCandidatesResponse(candidates=ranked)

    async def ExplainSearch(
        self, request: pb.ExplainSearchRequest, context: object
    ) -> pb.ExplainSearchResponse:
        return await self._think(request.history, lambda: explain(request))

    async def EstimateCandidates(
        self, request: pb.EstimateCandidatesRequest, context: object
    ) -> pb.EstimateCandidatesResponse:
        history, count = request.history, request.max_result_count
        estimates = await self._think(history, lambda: best_measured(Beliefs(history), count))
        return pb.EstimateCandidatesResponse(estimates=estimates)

    async def _think(self, history: pb.SearchHistory, work: Callable[[], T]) -> T:
        for each in (history, history.earlier) if history.HasField("earlier") else (history,):
            if not {COLLECTOR, HEAP} <= Genome(each.space).baseline.keys():
                raise InputError("the history has no search space")
            if not any(seen.arm_id == BASELINE and seen.metrics for seen in each.observations):
                raise InputError("the history has no trial of the baseline")

        def on_one_core() -> T:
            """More threads gain nothing at this size, and go on spinning into the next trial."""
            with _THREAD_POOLS.limit(limits=1):
                return work()

        return await asyncio.get_running_loop().run_in_executor(self._thinker, on_one_core)


@contextlib.asynccontextmanager
async def running(context: ServiceContext) -> AsyncIterator[Hypothesizer]:
    yield Hypothesizer()

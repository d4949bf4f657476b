import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from groningen.arms import BASELINE
from groningen.errors import InputError
from groningen.parameters.space import Space
from groningen.rpc.service_context import ServiceContext
from groningen.scoring.fitness import measures_of
from groningen.services.hypothesizer.explanation import explain
from groningen.services.hypothesizer.proposal import propose
from groningen.services.hypothesizer.ranking import best_measured, rank
from groningen.services.hypothesizer.surrogate import SurrogateModel
from groningen.v1 import hypothesizer_pb2 as pb
from groningen.v1.hypothesizer_pb2_grpc import HypothesizerServiceServicer
from groningen.v1.jvm_pb2 import SearchSpace

T = TypeVar("T")

_THREAD_POOLS = ThreadpoolController()


class Hypothesizer(HypothesizerServiceServicer):
    def __init__(self, load_space: Callable[[SearchSpace], Space]) -> None:
        self._load_space = load_space
        # Python runs one thread at a time anyway, and more would starve the other services.
        self._worker = ThreadPoolExecutor(1)

    async def ProposeGeneration(
        self, request: pb.ProposeGenerationRequest, context: object
    ) -> pb.ProposeGenerationResponse:
        return await self._with_model(request.history, propose)

    async def RankCandidates(
        self, request: pb.RankCandidatesRequest, context: object
    ) -> pb.RankCandidatesResponse:
        ranked = await self._with_model(request.history, lambda model: rank(model, request))
        return pb.RankCandidatesResponse(candidates=ranked[: request.max_result_count or None])

    async def ExplainSearch(
        self, request: pb.ExplainSearchRequest, context: object
    ) -> pb.ExplainSearchResponse:
        chosen, shown = dict(request.chosen.settings), measures_of(request.history.config.scoring)
        return await self._with_model(request.history, lambda model: explain(model, chosen), shown)

    async def EstimateCandidates(
        self, request: pb.EstimateCandidatesRequest, context: object
    ) -> pb.EstimateCandidatesResponse:
        history, count = request.history, request.max_result_count
        estimates = await self._with_model(history, lambda model: best_measured(model, count))
        return pb.EstimateCandidatesResponse(estimates=estimates)

    async def _with_model(
        self,
        history: pb.SearchHistory,
        work: Callable[[SurrogateModel], T],
        extra_metrics: Sequence[str] = (),
    ) -> T:
        """Fit a model to the history and pass it to `work`, both in the worker thread."""
        for each in (history, history.earlier) if history.HasField("earlier") else (history,):
            space = self._load_space(each.space)
            if not space.parameters or {space.selector, space.capacity} - {"", *space.baseline}:
                raise InputError("the history has no search space")
            if not any(seen.arm_id == BASELINE and seen.metrics for seen in each.observations):
                raise InputError("the history has no trial of the baseline")

        def on_one_core() -> T:
            # More threads gain nothing at this size, and go on spinning into the next trial.
            with _THREAD_POOLS.limit(limits=1):
                return work(SurrogateModel(history, self._load_space(history.space), extra_metrics))

        return await asyncio.get_running_loop().run_in_executor(self._worker, on_one_core)


@contextlib.asynccontextmanager
async def running(context: ServiceContext) -> AsyncIterator[Hypothesizer]:
    yield Hypothesizer(context.runtime.load_space)

"""A client of the Control API. Its methods raise the errors of `groningen.errors`."""

import contextlib
import uuid
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

import grpc

from groningen.rpc.channels import bearer, open_channel
from groningen.rpc.services import CONSOLE
from groningen.rpc.status import to_error
from groningen.v1 import control_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Event, Pipeline
from groningen.v1.trial_pb2 import Trial

_TIMEOUT_SECONDS = 60


class AsyncClient:
    def __init__(self, address: str, token: str = "") -> None:
        """The address is HOST:PORT or unix:PATH."""
        self._channel = open_channel(address, traced=False)
        self._stub = CONSOLE.stub(self._channel)
        self._metadata = bearer(token)
        self._options: dict[str, Any] = {"timeout": _TIMEOUT_SECONDS, "metadata": self._metadata}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._channel.close()

    async def create_pipeline(self, config: PipelineConfig, request_id: str = "") -> Pipeline:
        request = pb.CreatePipelineRequest(config=config, request_id=request_id or uuid.uuid4().hex)
        with _own_errors():
            return await self._stub.CreatePipeline(request, **self._options)

    async def get_pipeline(self, pipeline_id: str) -> Pipeline:
        request = pb.GetPipelineRequest(pipeline_id=pipeline_id)
        with _own_errors():
            return await self._stub.GetPipeline(request, **self._options)

    async def resume_pipeline(self, pipeline_id: str) -> Pipeline:
        request = pb.ResumePipelineRequest(pipeline_id=pipeline_id)
        with _own_errors():
            return await self._stub.ResumePipeline(request, **self._options)

    async def pipelines(self) -> AsyncIterator[Pipeline]:
        """Newest first."""
        request = pb.ListPipelinesRequest()
        with _own_errors():
            while True:
                page = await self._stub.ListPipelines(request, **self._options)
                for pipeline in page.pipelines:
                    yield pipeline
                if not page.next_page_token:
                    return
                request.page_token = page.next_page_token

    async def trials(self, pipeline_id: str) -> AsyncIterator[Trial]:
        request = pb.ListTrialsRequest(pipeline_id=pipeline_id)
        with _own_errors():
            while True:
                page = await self._stub.ListTrials(request, **self._options)
                for trial in page.trials:
                    yield trial
                if not page.next_page_token:
                    return
                request.page_token = page.next_page_token

    async def events(self, pipeline_id: str, cursor: str = "") -> AsyncIterator[Event]:
        """Until the pipeline has ended."""
        request = pb.StreamEventsRequest(pipeline_id=pipeline_id, cursor=cursor)
        with _own_errors():
            async for event in self._stub.StreamEvents(request, metadata=self._metadata):
                yield event


@contextlib.contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except grpc.aio.AioRpcError as failure:
        raise to_error(failure) from None

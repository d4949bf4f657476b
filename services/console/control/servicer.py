"""The Control RPCs."""

import contextlib
import hashlib
import secrets
from collections.abc import AsyncIterator

from groningen import telemetry
from groningen.config.checks import check_config
from groningen.config.defaults import with_defaults
from groningen.errors import ConflictError, InputError, NotFoundError
from groningen.rpc.services import EXECUTOR
from groningen.rpc.surroundings import Surroundings
from groningen.services.console.conductor.conductor import Conductor
from groningen.v1 import control_pb2 as pb
from groningen.v1.control_pb2_grpc import ControlServiceServicer
from groningen.v1.executor_pb2 import CheckCommandRequest
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_RUNNING, Event, Pipeline, Progress
from groningen.v1.trial_pb2 import PURPOSE_PROBE

_MAX_PAGE_SIZE = 100
_MAX_PAGE_BYTES = 3 << 20
_ID_LENGTH = 12


class Control(ControlServiceServicer):
    def __init__(self, surroundings: Surroundings, conductor: Conductor) -> None:
        self._store = surroundings.store
        self._peers = surroundings.peers
        self._scope = surroundings.scope
        self._conductor = conductor

    async def CreatePipeline(self, request: pb.CreatePipelineRequest, context: object) -> Pipeline:
        request_id = request.request_id or secrets.token_hex()
        pipeline_id = hashlib.sha256(request_id.encode()).hexdigest()[:_ID_LENGTH]
        with contextlib.suppress(NotFoundError):
            return await self._store.pipelines.get(pipeline_id)
        config = with_defaults(request.config)
        check_config(config)
        earlier = None
        if config.search.warm_start_pipeline_id:
            earlier = await self._conductor.lessons_of(config.search.warm_start_pipeline_id)
        checked = await self._peers.call(
            EXECUTOR,
            lambda stub: stub.CheckCommand,
            CheckCommandRequest(command=config.command),
            # Embedded services, named after their scope, run commands only on their own host.
            replica=self._scope,
        )
        pipeline = Pipeline(
            id=pipeline_id,
            config=config,
            state=PIPELINE_STATE_RUNNING,
            progress=Progress(stage=PURPOSE_PROBE),
            executor=checked.executor,
            scope=self._scope,
            trace_context=telemetry.current_trace_context(),
        )
        pipeline.create_time.GetCurrentTime()
        try:
            await self._store.pipelines.create(pipeline, earlier)
        except ConflictError:
            return await self._store.pipelines.get(pipeline_id)
        self._conductor.adopt(pipeline_id)
        return pipeline

    async def GetPipeline(self, request: pb.GetPipelineRequest, context: object) -> Pipeline:
        return await self._store.pipelines.get(request.pipeline_id)

    async def ListPipelines(
        self, request: pb.ListPipelinesRequest, context: object
    ) -> pb.ListPipelinesResponse:
        ids = await self._store.pipelines.ids(self._scope)
        if request.page_token and request.page_token not in ids:
            raise InputError(f"{request.page_token!r} is not a page token")
        start = ids.index(request.page_token) if request.page_token else 0
        page = pb.ListPipelinesResponse()
        for pipeline_id in ids[start:]:
            if (
                len(page.pipelines) == _page_size(request.page_size)
                or page.ByteSize() > _MAX_PAGE_BYTES
            ):
                page.next_page_token = pipeline_id
                break
            page.pipelines.append(await self._store.pipelines.get(pipeline_id))
        return page

    async def ResumePipeline(self, request: pb.ResumePipelineRequest, context: object) -> Pipeline:
        pipeline = await self._store.pipelines.get(request.pipeline_id)
        if pipeline.scope != self._scope:
            raise InputError(
                f"pipeline {pipeline.id} can be resumed only from the state folder that began it"
            )
        await self._conductor.resume(pipeline.id)
        return await self._store.pipelines.get(pipeline.id)

    async def ListTrials(
        self, request: pb.ListTrialsRequest, context: object
    ) -> pb.ListTrialsResponse:
        await self._store.pipelines.get(request.pipeline_id)
        token = request.page_token or "1"
        if not (token.isascii() and token.isdigit() and len(token) < 10):
            raise InputError(f"{token!r} is not a page token")
        size = _page_size(request.page_size)
        page = pb.ListTrialsResponse()
        for trial in await self._store.trials.get_many(
            request.pipeline_id, range(int(token), int(token) + size + 1)
        ):
            if len(page.trials) == size or page.ByteSize() > _MAX_PAGE_BYTES:
                page.next_page_token = str(trial.number)
                break
            page.trials.append(trial)
        return page

    async def StreamEvents(
        self, request: pb.StreamEventsRequest, context: object
    ) -> AsyncIterator[Event]:
        cursor = request.cursor
        with self._store.journal.watch(request.pipeline_id) as watch:
            while True:
                # Read before the events, so that none that came with the end is missed.
                pipeline = await self._store.pipelines.get(request.pipeline_id)
                while events := await self._store.journal.events_after(pipeline.id, cursor):
                    for event in events:
                        yield event
                    cursor = events[-1].cursor
                if pipeline.state != PIPELINE_STATE_RUNNING:
                    return
                await watch.wait()


def _page_size(requested: int) -> int:
    if requested < 0:
        raise InputError("the page size can't be negative")
    return min(requested or _MAX_PAGE_SIZE, _MAX_PAGE_SIZE)

"""Conducts one pipeline for as long as one lease lasts."""

import asyncio

from groningen.config.pipelines import format_state
from groningen.errors import ConflictError
from groningen.formatting.reasons import render
from groningen.masking import known
from groningen.reasons import make_reason
from groningen.rpc.service_context import ServiceContext
from groningen.services.console.conductor.group_loop import GroupLoop
from groningen.services.console.conductor.leased_pipeline import LeasedPipeline
from groningen.store.leases import Lease
from groningen.store.pipelines import ACTIVE_STATES
from groningen.telemetry import logs, tracing
from groningen.v1 import pipeline_pb2 as pb
from groningen.v1.pipeline_pb2 import Event, Pipeline


class PipelineLoop:
    def __init__(self, context: ServiceContext, lease: Lease) -> None:
        self.lease = lease
        self.leased = LeasedPipeline(context.store, lease)
        self._context = context

    async def conduct(self) -> None:
        """Run the groups until the pipeline ends. Raises ConflictError if the lease is lost."""
        leased = self.leased
        await leased.load()
        known.begin(leased.pipeline)
        with (
            tracing.within_trace(leased.pipeline.trace_context),
            logs.about(pipeline_id=leased.pipeline.id),
        ):
            while leased.pipeline.state in ACTIVE_STATES:
                await self._conduct_groups()
                await self._conclude()

    async def _conduct_groups(self) -> None:
        loops = [
            asyncio.create_task(GroupLoop(self._context, self.leased, state).run())
            for state in self.leased.states
        ]
        try:
            await asyncio.gather(*loops)
        finally:
            for loop in loops:
                loop.cancel()
            await asyncio.wait(loops)

    async def _conclude(self) -> None:
        """Store the pipeline's final state, unless it has been resumed since its groups ended."""
        before, after = self.leased.pipeline, Pipeline()
        failed = [s.group for s in self.leased.states if s.group.HasField("failure")]
        if any(group.seen_resume_count < before.resume_count for group in failed):
            return
        after.CopyFrom(before)
        after.end_time.GetCurrentTime()
        if before.state == pb.PIPELINE_STATE_STOPPING:
            after.state = pb.PIPELINE_STATE_STOPPED
        else:
            after.state = pb.PIPELINE_STATE_FAILED if failed else pb.PIPELINE_STATE_FINISHED
        if after.state != pb.PIPELINE_STATE_FAILED:
            after.ClearField("held_subjects")
        message = make_reason("PIPELINE_ENDED", state=format_state(after.state))
        event = Event(kind=pb.EVENT_KIND_PIPELINE_ENDED, coded_message=message)
        try:
            await self._context.store.pipelines.update(before, after, [event], self.lease.fence)
        except ConflictError:
            if not await self.leased.refresh():
                raise
        else:
            self.leased.pipeline = after
            logs.log_event(render(message))

"""Keeps a lease holder's copy of its pipeline in step with the store."""

import asyncio

from groningen.errors import ConflictError
from groningen.formatting.reasons import text_of
from groningen.services.console.conductor.announcements import deliveries
from groningen.services.console.conductor.change import Change
from groningen.services.console.conductor.state import GroupState
from groningen.store import Store
from groningen.store.leases import Lease
from groningen.telemetry.logs import log_event
from groningen.v1.pipeline_pb2 import (
    EVENT_KIND_PIPELINE_PAUSED,
    EVENT_KIND_WARNING,
    PIPELINE_STATE_PAUSED,
    PIPELINE_STATE_RUNNING,
    Event,
    Pipeline,
)


class LeasedPipeline:
    def __init__(self, store: Store, lease: Lease) -> None:
        self.pipeline = Pipeline()
        self.states: list[GroupState] = []
        self._store = store
        self._lease = lease
        self.fence = lease.fence
        self._trial_count = 0
        # The groups share one series of trial numbers.
        self._saving = asyncio.Lock()

    async def load(self) -> None:
        self.pipeline = await self._store.pipelines.get(self._lease.pipeline_id)
        groups = await self._store.groups.load_all(self.pipeline)
        self.states = [GroupState(self.pipeline, records) for records in groups]
        self._trial_count = sum(len(state.trials) for state in self.states)

    async def refresh(self) -> bool:
        """Read the pipeline's record again, and return whether it has changed."""
        pipelines, known = self._store.pipelines, self.pipeline.version
        if await pipelines.version(self.pipeline.id) != known:
            latest = await pipelines.get(self.pipeline.id)
            if latest.version > self.pipeline.version:
                self.pipeline = latest
        return self.pipeline.version != known

    async def pause(self) -> None:
        """Pause the pipeline if nobody has changed it since it was read.

        Raises ConflictError if the lease is lost.
        """
        before, after = self.pipeline, Pipeline()
        if before.state != PIPELINE_STATE_RUNNING:
            return
        after.CopyFrom(before)
        after.state = PIPELINE_STATE_PAUSED
        event = Event(kind=EVENT_KIND_PIPELINE_PAUSED)
        try:
            await self._store.pipelines.update(before, after, [event], self._lease.fence)
        except ConflictError:
            await self.refresh()
            if self.pipeline.version == before.version:
                raise
        await self.refresh()

    async def save(self, state: GroupState, change: Change) -> None:
        """Store a change and apply it to `state`, or drop it if the pipeline was edited meanwhile.

        Raises ConflictError if the lease is lost.
        """
        for event in change.events:
            event.group = state.group.name
        change.records.deliveries = deliveries(state.pipeline, state.group, change.group)
        async with self._saving:
            for offset, trial in enumerate(change.records.trials, 1):
                trial.number = self._trial_count + offset
            try:
                await self._store.groups.save(
                    state.pipeline,
                    self.states.index(state),
                    change.records,
                    change.events,
                    self._lease.fence,
                )
            except ConflictError:
                await self.refresh()
                if self.pipeline.version == state.pipeline.version:
                    raise
                return
            self._trial_count += len(change.records.trials)
            state.add(change.records)
        has_failed = state.group.HasField("failure")
        for event in change.events:
            if message := text_of(event, "message"):
                log_event(message, is_warning=has_failed or event.kind == EVENT_KIND_WARNING)

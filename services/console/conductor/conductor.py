"""Takes and keeps the leases of the pipelines that this console conducts."""

import asyncio
import contextlib
import logging

from groningen.errors import ConflictError, InputError, UnavailableError
from groningen.rpc.surroundings import Surroundings
from groningen.services.console.conductor.state import TuningState
from groningen.services.console.conductor.tenure import Tenure
from groningen.store import StoreError
from groningen.store.leases import LEASE_SECONDS, Lease
from groningen.v1.hypothesizer_pb2 import SearchHistory
from groningen.v1.pipeline_pb2 import (
    EVENT_KIND_PIPELINE_RESUMED,
    PIPELINE_STATE_FAILED,
    PIPELINE_STATE_RUNNING,
    Event,
)

_RETRY_SECONDS = 2

log = logging.getLogger(__name__)


class Conductor:
    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._store = surroundings.store
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def adopt(self, pipeline_id: str) -> None:
        """Conducts the pipeline whenever no other console does, until it has ended."""
        if pipeline_id not in self._tasks:
            task = self._tasks[pipeline_id] = asyncio.create_task(self._see_to_its_end(pipeline_id))
            task.add_done_callback(lambda _: self._tasks.pop(pipeline_id))

    async def adopt_all_shared(self) -> None:
        """Keeps adopting the running pipelines that belong to no scope, until cancelled."""
        while True:
            with contextlib.suppress(StoreError):
                for pipeline_id in await self._store.pipelines.running_ids(scope=""):
                    self.adopt(pipeline_id)
            await asyncio.sleep(_RETRY_SECONDS)

    async def resume(self, pipeline_id: str) -> None:
        if (await self._store.pipelines.get(pipeline_id)).state == PIPELINE_STATE_FAILED:
            if ending := self._tasks.get(pipeline_id):
                await asyncio.wait([ending])
            await self._forgive(pipeline_id)
        self.adopt(pipeline_id)

    async def lessons_of(self, pipeline_id: str) -> SearchHistory:
        """For a warm start. A pipeline that didn't search passes on those of its own warm start.

        Raises NotFoundError, or InputError if it has learned nothing.
        """
        state = await self._load(pipeline_id)
        if state.earlier and not state.generations:
            failed = {*state.earlier.invalid_arm_ids, *state.failed_arm_ids()}
            for name in failed & state.arms.keys():
                state.earlier.candidates[name].CopyFrom(state.arms[name].candidate)
            state.earlier.invalid_arm_ids[:] = sorted(failed)
            return state.earlier
        if len({trial.arm_id for trial in state.measured_trials()}) < 2:
            raise InputError(f"pipeline {pipeline_id} has measured no candidate to start from")
        history = state.history()
        history.ClearField("earlier")
        return history

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _forgive(self, pipeline_id: str) -> None:
        lease = await self._store.leases.acquire(pipeline_id, self._surroundings.replica_name)
        if lease is None:
            raise UnavailableError(f"another console still holds pipeline {pipeline_id}")
        state = await self._load(pipeline_id)
        if state.pipeline.state == PIPELINE_STATE_FAILED:
            change = state.change()
            pipeline = change.records.pipeline
            pipeline.ClearField("failure")
            pipeline.state = PIPELINE_STATE_RUNNING
            pipeline.resumed_after_trial_number = len(state.trials)
            await self._store.pipelines.save(
                lease, change.records, [Event(kind=EVENT_KIND_PIPELINE_RESUMED)]
            )
        await self._store.leases.release(lease)

    async def _see_to_its_end(self, pipeline_id: str) -> None:
        while True:
            try:
                if (await self._store.pipelines.get(pipeline_id)).state != PIPELINE_STATE_RUNNING:
                    return
                if lease := await self._store.leases.acquire(
                    pipeline_id, self._surroundings.replica_name
                ):
                    await self._conduct(lease)
                    return
            except (ConflictError, StoreError) as error:
                log.warning("pipeline %s is interrupted: %s", pipeline_id, error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _conduct(self, lease: Lease) -> None:
        renewal = asyncio.create_task(self._renew(lease))
        try:
            await Tenure(self._surroundings, lease, await self._load(lease.pipeline_id)).conduct()
        finally:
            renewal.cancel()
            with contextlib.suppress(StoreError):
                await self._store.leases.release(lease)

    async def _renew(self, lease: Lease) -> None:
        """A lost lease needs no action here: the store refuses the tenure's next write."""
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            with contextlib.suppress(StoreError):
                await self._store.leases.renew(lease)

    async def _load(self, pipeline_id: str) -> TuningState:
        records = await self._store.pipelines.load(pipeline_id)
        numbers = [trial.number for trial in records.trials]
        records.trials = await self._store.trials.get_many(pipeline_id, numbers)
        return TuningState(records)

"""The executor's RPCs."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Mapping
from copy import deepcopy

from groningen.config.groups import (
    COMMAND_DRIVER,
    KUBERNETES_DRIVER,
    MANAGED_DRIVER,
    driver_of,
    is_live,
    is_sized,
)
from groningen.errors import GroningenError, InputError, UnavailableError
from groningen.processes import limits
from groningen.rpc.service_context import ServiceContext
from groningen.services.executor.artifacts import Artifacts
from groningen.services.executor.disk_watch import DiskWatch
from groningen.services.executor.drivers.command.driver import CommandDriver
from groningen.services.executor.drivers.interface import Driver
from groningen.services.executor.drivers.kubernetes.driver import KubernetesDriver
from groningen.services.executor.drivers.managed.driver import ManagedDriver
from groningen.services.executor.isolation.loop import AllocationLoop
from groningen.services.executor.subject_secrets import fill_in_variables, learn_from_files
from groningen.services.executor.trial_runner import TrialRunner
from groningen.store import StoreError
from groningen.store.retrying import through_outages
from groningen.telemetry import instruments, logs
from groningen.telemetry.tracing import tracer
from groningen.v1 import executor_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.executor_pb2_grpc import ExecutorServiceServicer
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.replica_pb2 import ReplicaLoad
from groningen.v1.trial_pb2 import Execution

# A pipeline's id, and a trial's number.
Key = tuple[str, int]

log = logging.getLogger(__name__)


class Executor(ExecutorServiceServicer):
    def __init__(
        self,
        context: ServiceContext,
        drivers: Mapping[str, Driver],
        allocation_loop: AllocationLoop | None = None,
    ) -> None:
        self._context = context
        self._trials = context.store.trials
        self._drivers = drivers
        self._artifacts = Artifacts(context.offer.folders)
        # By pipeline and group: its trials whose servers haven't warmed up yet.
        self._cold_trials: dict[tuple[str, str], set[int]] = {}
        self._tasks: dict[Key, asyncio.Task[None]] = {}
        # Those of the tasks that have a slot.
        self._runners: dict[Key, TrialRunner] = {}
        self._slots = asyncio.Semaphore(context.offer.slot_count)
        self._is_draining = False
        self._allocation_loop = allocation_loop

    async def CheckSubjects(
        self, request: pb.CheckSubjectsRequest, context: object
    ) -> pb.CheckSubjectsResponse:
        count = await self._admit(request.config).check(request.config)
        return pb.CheckSubjectsResponse(subject_count=count)

    async def ProbeJvm(self, request: pb.ProbeJvmRequest, context: object) -> JvmProfile:
        self._require_room(request.config)
        profile = await self._admit(request.config).probe(request.config, request.run)
        if driver_of(request.config) == COMMAND_DRIVER:
            sharer_count = self._memory_sharer_count(request.config)
            profile.available_memory_bytes = int(profile.available_memory_bytes / sharer_count)
        return profile

    async def DryRun(self, request: pb.DryRunRequest, context: object) -> pb.DryRunResponse:
        rejection = await self._admit(request.config).dry_run(request)
        if rejection:
            self._require_room(request.config)
        return pb.DryRunResponse(rejection=rejection)

    async def RestoreSubjects(
        self, request: pb.RestoreSubjectsRequest, context: object
    ) -> pb.RestoreSubjectsResponse:
        if request.config.subjects.count < 1:
            raise InputError("the group has no subjects")
        left = await self._admit(request.config).restore(request)
        return pb.RestoreSubjectsResponse(subjects=left)

    async def InspectRelease(
        self, request: pb.InspectReleaseRequest, context: object
    ) -> pb.InspectReleaseResponse:
        driver, quiet_time = self._admit(request.config), request.quiet_time.ToTimedelta()
        found = await self._artifacts.inspect(request.artifacts, quiet_time.total_seconds())
        if container := await driver.container(request.config, request.recommended_flags):
            found.image = container.image
            found.container.CopyFrom(container)
        return found

    async def StartTrial(
        self, request: pb.StartTrialRequest, context: object
    ) -> pb.StartTrialResponse:
        self._admit(deepcopy(request.config))
        key = (request.trial.pipeline_id, request.trial.number)
        await self._trials.get(*key)
        if key not in self._tasks:
            if self._is_draining:
                raise UnavailableError("the executor is shutting down")
            with logs.about(pipeline_id=key[0], trial_number=key[1]):
                self._tasks[key] = asyncio.create_task(self._take(key, request))
            self._tasks[key].add_done_callback(lambda _: self._tasks.pop(key))
        return pb.StartTrialResponse()

    async def StopTrial(
        self, request: pb.StopTrialRequest, context: object
    ) -> pb.StopTrialResponse:
        key = (request.pipeline_id, request.trial_number)
        if task := self._tasks.get(key):
            if not task.cancelling():
                task.cancel()
            await asyncio.wait([task])
        await self._trials.mark_lost(await self._trials.get(*key), "it was stopped")
        return pb.StopTrialResponse()

    async def drain(self, seconds: float) -> None:
        """A trial that is still running then is lost, and is run again later."""
        self._is_draining = True
        for key, task in self._tasks.items():
            if key not in self._runners:
                task.cancel()
        if self._tasks and seconds:
            await asyncio.wait(self._tasks.values(), timeout=seconds)
        for task in self._tasks.values():
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        drivers, self._drivers = self._drivers, {}
        await asyncio.gather(*(driver.close() for driver in drivers.values()))

    def load(self) -> ReplicaLoad:
        runners = self._runners.copy().values()
        loop = self._allocation_loop
        return ReplicaLoad(
            slot_count=self._context.offer.slot_count,
            running_trial_count=len(runners),
            queued_trial_count=max(0, len(self._tasks) - len(runners)),
            backlog_bytes=sum(runner.backlog_bytes() for runner in runners),
            allocations=loop.allocations() if loop else (),
            complaint=loop.complaint if loop else "",
        )

    def _require_room(self, config: PipelineConfig) -> None:
        """Raise UnavailableError on a full disk, where a JVM fails whatever its flags are."""
        if loss := DiskWatch(self._context.work_folder, config).look():
            raise UnavailableError(loss[1])

    def _memory_sharer_count(self, config: PipelineConfig) -> float:
        """How many trials like the group's may share the memory that one of them sees."""
        offer, size = self._context.offer, config.placement
        if size.memory_bytes:
            return 1
        if not size.cpu_count:
            return offer.slot_count
        if self._context.scope:
            # No other pipeline comes here.
            return max(1, offer.slot_count, config.subjects.count)
        offered = offer.host.cpu_count or len(offer.isolation.cores) or limits.cpu_count()
        return max(1, offered / size.cpu_count)

    def _admit(self, config: PipelineConfig) -> Driver:
        """Return the group's driver, and fill the executor's variables into its configuration."""
        if self._is_draining and not self._drivers:
            raise UnavailableError("the executor is shutting down")
        if (name := driver_of(config)) not in self._drivers:
            raise InputError(f"this executor's operator hasn't allowed the {name} driver")
        fill_in_variables(config)
        return self._drivers[name]

    async def _take(self, key: Key, request: pb.StartTrialRequest) -> None:
        """A failure here leaves the trial unfinished, and the next StartTrial marks it as lost."""
        try:
            trial = await through_outages(lambda: self._trials.get(*key))
            if not trial.HasField("execution"):
                await self._run(key, request)
            elif trial.execution.executor == self._context.replica_name:
                await through_outages(
                    lambda: self._trials.mark_lost(trial, "its executor stopped before it ended")
                )
        except (GroningenError, StoreError) as error:
            log.warning("The trial was interrupted: %s", error)
        except Exception:
            log.exception("The trial hit a bug")

    async def _run(self, key: Key, request: pb.StartTrialRequest) -> None:
        store, peers = self._context.store, self._context.peers
        driver, group = self._admit(request.config), (key[0], request.trial.group)
        learn_from_files(request.config)
        # A live subject needs little of this host, and mustn't wait for the rest of its block.
        # The scheduler has booked room for a sized one.
        needs_slot = not (is_live(request.config) or is_sized(request.config))
        async with self._slots if needs_slot else contextlib.nullcontext():
            claim = Execution(
                executor=self._context.replica_name, requested_flags=request.args.flags
            )
            claim.start_time.GetCurrentTime()
            disks = DiskWatch(self._context.work_folder, request.config)
            runner = self._runners[key] = TrialRunner(store, peers, driver, request, claim, disks)
            try:
                await through_outages(
                    lambda: self._trials.save_execution(request.trial, claim, None)
                )
                log.info("Running %s", " ".join(request.args.flags) or request.trial.arm_id)
                with tracer.start_as_current_span("RunTrial"):
                    await runner.run(self._cold_trials.setdefault(group, set()))
            finally:
                del self._runners[key]
                if not any(pipeline_id == key[0] for pipeline_id, _ in self._runners):
                    self._cold_trials = {
                        g: t for g, t in self._cold_trials.items() if g[0] != key[0]
                    }


@contextlib.asynccontextmanager
async def running(context: ServiceContext) -> AsyncIterator[Executor]:
    assert context.work_folder is not None
    offer, folder = context.offer, context.work_folder
    loop = await asyncio.to_thread(AllocationLoop, offer)
    command = CommandDriver(folder, offer.folders, loop)
    command.restore_abandoned()
    managed = ManagedDriver(folder, context.store, offer.folders)
    drivers: dict[str, Driver] = {COMMAND_DRIVER: command, MANAGED_DRIVER: managed}
    if KUBERNETES_DRIVER in offer.drivers:
        name = context.replica_name
        drivers[KUBERNETES_DRIVER] = KubernetesDriver(folder, name, offer.namespaces, offer.folders)
    executor = Executor(context, {name: drivers[name] for name in offer.drivers}, loop)
    with (
        instruments.queue_depth.read_from(lambda: [(executor.load().queued_trial_count, {})]),
        instruments.unrestored_subjects.read_from(managed.stuck_count),
        instruments.running_trials.read_from(lambda: [(executor.load().running_trial_count, {})]),
        instruments.extractor_backlog.read_from(lambda: [(executor.load().backlog_bytes, {})]),
        instruments.allocation.read_from(loop.allocation_readings),
        instruments.allocator_metric.read_from(loop.allocator_readings),
    ):
        try:
            yield executor
        finally:
            await executor.drain(0)
            await loop.close()

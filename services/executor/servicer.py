"""The executor's RPCs."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterator

from groningen.config.groups import COMMAND_DRIVER
from groningen.errors import GroningenError, InputError, UnavailableError
from groningen.rpc.surroundings import Surroundings
from groningen.services.executor.command.driver import CommandDriver
from groningen.services.executor.driver import Driver
from groningen.services.executor.trial_runner import TrialRunner
from groningen.store import StoreError
from groningen.store.patience import persistently
from groningen.telemetry import instruments, logs
from groningen.telemetry.instruments import Reading
from groningen.telemetry.tracing import tracer
from groningen.v1 import executor_pb2 as pb
from groningen.v1.executor_pb2_grpc import ExecutorServiceServicer
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.trial_pb2 import Execution

# A pipeline's id, and a trial's number.
Key = tuple[str, int]

log = logging.getLogger(__name__)


class Executor(ExecutorServiceServicer):
    def __init__(self, surroundings: Surroundings, driver: Driver) -> None:
        self._surroundings = surroundings
        self._trials = surroundings.store.trials
        self._driver = driver
        self._tasks: dict[Key, asyncio.Task[None]] = {}
        # Those of the tasks that have a slot.
        self._runners: dict[Key, TrialRunner] = {}
        self._slots = asyncio.Semaphore(surroundings.offer.slot_count)
        self._is_draining = False

    async def CheckCommand(
        self, request: pb.CheckCommandRequest, context: object
    ) -> pb.CheckCommandResponse:
        self._require_driver()
        if not request.command.args:
            raise InputError("there is no command")
        self._driver.check(request.command)
        return pb.CheckCommandResponse()

    async def ProbeJvm(self, request: pb.ProbeJvmRequest, context: object) -> JvmProfile:
        self._require_driver()
        profile = await self._driver.probe(request.run)
        profile.available_memory_bytes //= self._surroundings.offer.slot_count
        return profile

    async def DryRun(self, request: pb.DryRunRequest, context: object) -> pb.DryRunResponse:
        self._require_driver()
        return pb.DryRunResponse(rejection=await self._driver.dry_run(request))

    async def StartTrial(
        self, request: pb.StartTrialRequest, context: object
    ) -> pb.StartTrialResponse:
        self._require_driver()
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

    def queue_depth(self) -> Iterator[Reading]:
        yield len(self._tasks) - len(self._runners), {}

    def running_count(self) -> Iterator[Reading]:
        yield len(self._runners), {}

    def backlog(self) -> Iterator[Reading]:
        yield sum(runner.backlog_bytes() for runner in self._runners.copy().values()), {}

    def _require_driver(self) -> None:
        if COMMAND_DRIVER not in self._surroundings.offer.drivers:
            raise InputError("this executor's operator hasn't allowed the command driver")

    async def _take(self, key: Key, request: pb.StartTrialRequest) -> None:
        """A failure here leaves the trial unfinished, and the next StartTrial marks it as lost."""
        try:
            trial = await persistently(lambda: self._trials.get(*key))
            if not trial.HasField("execution"):
                await self._run(key, request)
            elif trial.execution.executor == self._surroundings.replica_name:
                await persistently(
                    lambda: self._trials.mark_lost(trial, "its executor stopped before it ended")
                )
        except (GroningenError, StoreError) as error:
            log.warning("The trial was interrupted: %s", error)
        except Exception:
            log.exception("The trial hit a bug")

    async def _run(self, key: Key, request: pb.StartTrialRequest) -> None:
        store, peers = self._surroundings.store, self._surroundings.peers
        async with self._slots:
            claim = Execution(
                executor=self._surroundings.replica_name, requested_flags=request.args.flags
            )
            claim.start_time.GetCurrentTime()
            runner = self._runners[key] = TrialRunner(store, peers, self._driver, request, claim)
            try:
                await persistently(lambda: self._trials.save_execution(request.trial, claim, None))
                log.info("Running %s", " ".join(request.args.flags) or "the baseline")
                with tracer.start_as_current_span("RunTrial"):
                    await runner.run()
            finally:
                del self._runners[key]


@contextlib.asynccontextmanager
async def running(surroundings: Surroundings) -> AsyncIterator[Executor]:
    assert surroundings.work_folder is not None
    driver = CommandDriver(surroundings.work_folder, surroundings.offer.folders)
    driver.restore_abandoned()
    executor = Executor(surroundings, driver)
    with (
        instruments.queue_depth.read_from(executor.queue_depth),
        instruments.running_trials.read_from(executor.running_count),
        instruments.extractor_backlog.read_from(executor.backlog),
    ):
        try:
            yield executor
        finally:
            await executor.drain(0)

"""The executor's RPCs."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from groningen.errors import GroningenError, InputError
from groningen.rpc.surroundings import Surroundings
from groningen.services.executor.command.driver import CommandDriver
from groningen.services.executor.driver import Driver
from groningen.services.executor.trial_runner import TrialRunner
from groningen.store import StoreError
from groningen.v1.executor_pb2 import (
    CheckCommandRequest,
    CheckCommandResponse,
    DryRunRequest,
    DryRunResponse,
    ProbeJvmRequest,
    StartTrialRequest,
    StartTrialResponse,
)
from groningen.v1.executor_pb2_grpc import ExecutorServiceServicer
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.trial_pb2 import ENDING_LOST, Execution

log = logging.getLogger(__name__)


class Executor(ExecutorServiceServicer):
    def __init__(self, surroundings: Surroundings, driver: Driver) -> None:
        self._surroundings = surroundings
        self._trials = surroundings.store.trials
        self._driver = driver
        self._tasks: dict[tuple[str, int], asyncio.Task[None]] = {}
        # Two trials at once would measure each other.
        self._host = asyncio.Lock()

    async def CheckCommand(
        self, request: CheckCommandRequest, context: object
    ) -> CheckCommandResponse:
        if not request.command.args:
            raise InputError("there is no command")
        self._driver.check(request.command)
        return CheckCommandResponse(executor=self._surroundings.replica_name)

    async def ProbeJvm(self, request: ProbeJvmRequest, context: object) -> JvmProfile:
        return await self._driver.probe(request.run)

    async def DryRun(self, request: DryRunRequest, context: object) -> DryRunResponse:
        return DryRunResponse(rejection=await self._driver.dry_run(request))

    async def StartTrial(self, request: StartTrialRequest, context: object) -> StartTrialResponse:
        key = (request.trial.pipeline_id, request.trial.number)
        await self._trials.get(*key)
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._take(request))
            self._tasks[key].add_done_callback(lambda _: self._tasks.pop(key))
        return StartTrialResponse()

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _take(self, request: StartTrialRequest) -> None:
        """A failure here leaves the trial unfinished, and the next StartTrial marks it as lost."""
        try:
            trial = await self._trials.get(request.trial.pipeline_id, request.trial.number)
            if not trial.HasField("execution"):
                await self._run(request)
            elif (
                not trial.execution.ending
                and trial.execution.executor == self._surroundings.replica_name
            ):
                lost = Execution(ending=ENDING_LOST, detail="its executor stopped before it ended")
                lost.MergeFrom(trial.execution)
                await self._trials.save_execution(trial, lost, trial.execution)
        except (GroningenError, StoreError) as error:
            log.warning("trial %d was interrupted: %s", request.trial.number, error)
        except Exception:
            log.exception("trial %d failed", request.trial.number)

    async def _run(self, request: StartTrialRequest) -> None:
        async with self._host:
            claim = Execution(
                executor=self._surroundings.replica_name, requested_flags=request.args.flags
            )
            claim.start_time.GetCurrentTime()
            await self._trials.save_execution(request.trial, claim, previous=None)
            store, peers = self._surroundings.store, self._surroundings.peers
            await TrialRunner(store, peers, self._driver, request, claim).run()


@contextlib.asynccontextmanager
async def running(surroundings: Surroundings) -> AsyncIterator[Executor]:
    if "command" not in surroundings.drivers or surroundings.work_folder is None:
        raise InputError(
            "an executor offers only the drivers that you name; --driver command lets whoever "
            "can create a pipeline run any command as this user"
        )
    driver = CommandDriver(surroundings.work_folder)
    driver.restore_abandoned()
    executor = Executor(surroundings, driver)
    try:
        yield executor
    finally:
        await executor.close()

"""Checks, inspects and starts the subjects of the command driver."""

import asyncio
import math
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from groningen.errors import GroningenError, InputError
from groningen.hotspot.probing.inspection import Inspector
from groningen.processes.kept import KeptProcess
from groningen.rpc.service_context import Offer, ServiceContext
from groningen.services.executor.drivers.command.launch import check_jdk, check_jdk_was_used
from groningen.services.executor.drivers.command.subject import CommandSubject
from groningen.services.executor.drivers.command.work import check_stdin
from groningen.services.executor.drivers.interface import Driver, ReportProgress
from groningen.services.executor.isolation.loop import AllocationLoop
from groningen.services.executor.programs import MAX_OUTPUT_BYTES, Permission, check_programs
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.executor_pb2 import DryRunRequest, TrialSpec
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.launch_pb2 import Allowance
from groningen.v1.trial_pb2 import Run


class CommandDriver(Driver):
    def __init__(
        self,
        work_folder: Path,
        folders: Sequence[Path] | None = None,
        allocation_loop: AllocationLoop | None = None,
    ) -> None:
        """Create the driver. If `folders` is given, commands may run only within them."""
        self._inspector = Inspector(work_folder)
        self._permission = Permission(folders)
        self._work_folder = work_folder
        self.allocation_loop = allocation_loop or AllocationLoop(Offer())

    async def check(self, config: PipelineConfig) -> int:
        if not config.command.args:
            raise InputError("there is no command")
        self._permission.check(config)
        check_jdk(config.command)
        check_programs(config)
        check_stdin(config.command)
        async with self.allocation_loop.trial_limits(config):
            return config.subjects.count

    async def probe(self, config: PipelineConfig, run: Run) -> JvmProfile:
        check_jdk_was_used(config.command, run)
        return await self._inspector_for(config).probe(run)

    async def dry_run(self, request: DryRunRequest) -> str:
        return await self._inspector_for(request.config).dry_run(request)

    def _inspector_for(self, config: PipelineConfig) -> Inspector:
        loop = self.allocation_loop
        if loop.isolates(config) or loop.within_cores.cpus:
            return ConfinedInspector(self._work_folder, self._inspector.slots, loop, config)
        return self._inspector

    async def start(self, spec: TrialSpec, report_progress: ReportProgress) -> CommandSubject:
        self._permission.check(spec.config)
        folder = Path(tempfile.mkdtemp(prefix=f"{spec.trial.number}-", dir=self._work_folder))
        task = None
        try:
            task = await self.allocation_loop.admit(spec)
            subject = CommandSubject(spec, folder, self.allocation_loop, task)
            await subject.start()
            return subject
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            if task:
                await self.allocation_loop.release(task)
            raise

    async def close(self) -> None:
        """Stop the allocation loop. Running commands are ended when this process exits."""
        await self.allocation_loop.close()


def create_driver(context: ServiceContext, loop: AllocationLoop) -> CommandDriver:
    assert context.work_folder is not None
    return CommandDriver(context.work_folder, context.offer.folders, loop)


class ConfinedInspector(Inspector):
    """Runs a JVM under a trial's CPU and memory limits, which decide its default GC and heap."""

    def __init__(
        self, folder: Path, slots: asyncio.Semaphore, loop: AllocationLoop, config: PipelineConfig
    ) -> None:
        super().__init__(folder)
        self.slots = slots
        self._loop = loop
        self._config = config

    def _allowance(self) -> Allowance:
        allowance = super()._allowance()
        allowance.cpu_count = math.ceil(self._loop.cpu_count_of(self._config))
        if limit := self._config.placement.memory_bytes:
            allowance.available_memory_bytes = limit
        return allowance

    async def _run(self, args: Sequence[str], environment: Mapping[str, str]) -> tuple[int, str]:
        async with self._loop.trial_limits(self._config) as confinement:
            process = await KeptProcess.start(
                args, cwd=self._folder, env=environment, confinement=confinement
            )
            process.stdout.byte_count = MAX_OUTPUT_BYTES
            try:
                await asyncio.wait([process.exit])
            finally:
                exited = await process.end()
        if error := exited.start_error or exited.confinement_error:
            raise GroningenError(f"can't run {args[0]}: {error}")
        return exited.status, process.stdout.text + process.stderr.text

"""Checks, inspects and starts the subjects of the command driver."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from groningen.errors import InputError
from groningen.hotspot.probing.inspection import Inspector
from groningen.rpc.service_context import Offer, ServiceContext
from groningen.services.executor.drivers.command.inspection import ConfinedInspector
from groningen.services.executor.drivers.command.jdk import check_jdk, check_jdk_was_used
from groningen.services.executor.drivers.command.subject import CommandSubject, end_marked_processes
from groningen.services.executor.drivers.command.work import check_stdin
from groningen.services.executor.drivers.interface import Driver, ReportProgress
from groningen.services.executor.isolation.loop import AllocationLoop
from groningen.services.executor.programs import Permission, check_programs
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.executor_pb2 import DryRunRequest, TrialSpec
from groningen.v1.jvm_pb2 import JvmProfile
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
        """Return an inspector whose JVMs have the same CPU and memory limits as the trials."""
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
            return await CommandSubject.start(spec, folder, self.allocation_loop, task)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            if task:
                await self.allocation_loop.release(task)
            raise

    async def close(self) -> None:
        """Stop allocating resources. Each command's keeper ends it when this process is gone."""
        await self.allocation_loop.close()


def create_driver(context: ServiceContext, loop: AllocationLoop) -> CommandDriver:
    assert context.work_folder is not None
    if any(path.is_dir() for path in context.work_folder.iterdir()):
        # An earlier process of this executor died with trials running.
        end_marked_processes(context.work_folder)
    return CommandDriver(context.work_folder, context.offer.folders, loop)

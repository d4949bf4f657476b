"""Inspects a JVM under a trial's CPU and memory limits, which decide its default GC and heap."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from groningen.errors import GroningenError
from groningen.hotspot.probing.inspection import Inspector
from groningen.processes.kept import KeptProcess
from groningen.services.executor.isolation.loop import AllocationLoop
from groningen.services.executor.programs import MAX_OUTPUT_BYTES
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.launch_pb2 import Allowance


class ConfinedInspector(Inspector):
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

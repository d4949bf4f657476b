"""Runs the load command."""

import asyncio
import math
import signal
from collections.abc import Sequence

from groningen.config.syntax.placeholders import SECONDS, filled
from groningen.errors import MeasurementError
from groningen.hotspot.probing.environment import subject_environment
from groningen.processes.kept import KeptProcess
from groningen.processes.tree import UsageMeter
from groningen.services.executor.programs import MAX_OUTPUT_BYTES, failure_of
from groningen.services.executor.server.metrics.load_output import LOAD_TOOLS, read_load_output

# After SIGINT, on which wrk, hey and k6 print their figures.
_GRACE_SECONDS = 10


class Load:
    """Runs the command that sends load to a server. With an empty command, it only waits."""

    def __init__(self, command: Sequence[str], cwd: str) -> None:
        self._command = command
        self._cwd = cwd
        self._process: KeptProcess | None = None
        self._meter: UsageMeter | None = None
        self._earlier_cpu_seconds = 0.0

    @property
    def times_itself(self) -> bool:
        """Return whether the command is told the window's length, and so ends by itself."""
        return any(SECONDS in each for each in self._command)

    @property
    def has_ended(self) -> bool:
        return bool(self._process and self._process.exit.done())

    async def start(self, seconds: float) -> None:
        if self._command:
            used = self.cpu_seconds()
            self._process = await KeptProcess.start(
                filled(self._command, seconds=math.ceil(seconds)),
                cwd=self._cwd,
                env=subject_environment(self._cwd),
                grace_seconds=_GRACE_SECONDS,
                stop_signal=signal.SIGINT,
            )
            self._process.stdout.byte_count = MAX_OUTPUT_BYTES
            self._meter, self._earlier_cpu_seconds = UsageMeter(self._process.keeper_pid), used

    def cpu_seconds(self) -> float:
        """Return the CPU time that all runs of the load command have used so far."""
        if not (self._process and self._meter):
            return 0.0
        usage = self._process.exit.result() if self.has_ended else self._meter.read()
        return self._earlier_cpu_seconds + usage.cpu_seconds

    async def wait(self, seconds: float) -> None:
        if self._process:
            await asyncio.wait([self._process.exit], timeout=seconds)
        else:
            await asyncio.sleep(seconds)

    async def finish(self) -> tuple[str | None, float]:
        """Stop the load, and return its output and CPU time. Raises MeasurementError."""
        if self._process is None:
            return None, 0.0
        had_ended, exited = self.has_ended, await self._process.end()
        output = self._process.stdout.text
        if exited.start_error:
            raise MeasurementError(f"the load command can't be run: {exited.start_error}")
        errors = self._process.stderr.text
        if had_ended and exited.status and not _crossed_threshold(exited.status, output, errors):
            raise failure_of("the load command", exited.status, errors or output)
        return output, exited.cpu_seconds

    async def stop(self) -> None:
        if self._process:
            await self._process.end()


def _crossed_threshold(status: int, output: str, errors: str) -> bool:
    """Return whether a load tool ran to its end, and failed only for its script's thresholds."""
    return any(
        status == expected and (text in errors or bool(read_load_output(output).values))
        for expected, text in filter(None, (tool.threshold_exit for tool in LOAD_TOOLS))
    )

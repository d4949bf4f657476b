"""Watches a subject that rests on a candidate's flags between two trials."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import aiohttp

from groningen.config.groups import working_directory
from groningen.errors import MeasurementError
from groningen.messages import seconds_of
from groningen.services.executor.drivers.managed.canary import Canary
from groningen.services.executor.server.metrics.readings import Readings
from groningen.services.executor.server.safety import Safety
from groningen.v1.config_pb2 import SafetyLimit


async def await_harm(canary: Canary, limits: Sequence[SafetyLimit], log: Path | None) -> str:
    """Gives what went wrong. Probing is left to the group, which does it for baselines too."""
    server, first = canary.server, canary.files.running()
    if first is None:
        return "its launcher has stopped"
    async with aiohttp.ClientSession() as http:
        try:
            readings = Readings.of(server, http, working_directory(canary.config))
            if limits:
                await readings.begin()
            safety = Safety(limits, readings, log, first.usage, is_window=False)
            while True:
                await asyncio.sleep(seconds_of(server.poll_interval))
                report = canary.files.running()
                if report is None or report.start_id != first.start_id:
                    return "its JVM has ended"
                if report.direct_memory_error:
                    return f"it has run out of memory ({report.direct_memory_error})"
                if limits and (breach := await safety.breach(report.usage)):
                    return breach
        except (MeasurementError, OSError) as error:
            return str(error)

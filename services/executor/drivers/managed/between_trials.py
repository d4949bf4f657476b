"""Watches a subject that still runs on a candidate's flags between two trials."""

import asyncio
import contextlib
from pathlib import Path

import aiohttp

from groningen.config.groups import working_directory
from groningen.errors import MeasurementError
from groningen.formatting.reasons import render
from groningen.messages import seconds_of
from groningen.scoring.reasons import BLAMELESS, why_invalid
from groningen.services.executor.drivers.managed.canary import Canary
from groningen.services.executor.server.metrics.readings import Readings
from groningen.services.executor.server.safety import SafetyMonitor
from groningen.store import StoreError
from groningen.store.trials import Trials
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.trial_pb2 import Trial

_STORE_SECONDS = 2


async def await_failure(canary: Canary, spec: TrialSpec, log: Path | None, trials: Trials) -> str:
    """Wait until the subject dies, breaks a safety limit or is judged invalid, and return why.

    Health probes are left to `ManagedGroup`, which runs them for baselines too.
    """
    server, first = canary.server, canary.files.running()
    limits = spec.config.scoring.safety_limits
    if first is None:
        return "its launcher has stopped"
    async with aiohttp.ClientSession() as http:
        try:
            readings = Readings.of(server, http, working_directory(canary.config))
            if limits:
                await readings.begin()
            safety = SafetyMonitor(limits, readings, log, first.usage, is_window=False)
            while True:
                await asyncio.sleep(seconds_of(server.poll_interval))
                report = canary.files.running()
                if report is None or report.start_id != first.start_id:
                    return "its JVM has ended"
                if report.direct_memory_error:
                    return f"it has run out of memory ({report.direct_memory_error})"
                if limits and (breach := await safety.breach(report.usage)):
                    return breach
                if fault := await _fault_of(spec.trial, trials):
                    return f"its trial was invalid ({fault})"
        except (MeasurementError, OSError) as error:
            return str(error)


async def _fault_of(trial: Trial, trials: Trials) -> str:
    """Return why the validator has found the trial's flags at fault, or "" if it hasn't."""
    with contextlib.suppress(StoreError, TimeoutError):
        async with asyncio.timeout(_STORE_SECONDS):
            for each in await trials.get_many(trial.pipeline_id, [trial.number]):
                if each.validity.reason and each.validity.reason not in BLAMELESS:
                    return render(why_invalid(each.validity))
    return ""

"""Checks a running server against the owner's safety limits."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from groningen.errors import MeasurementError
from groningen.formatting.reasons import render
from groningen.gclog import LogParser
from groningen.scoring import metrics as m
from groningen.scoring.measuring import pause_metrics, window_metrics
from groningen.scoring.metrics import Metrics, breach_of
from groningen.services.executor.server.metrics.readings import Readings
from groningen.v1.config_pb2 import SafetyLimit
from groningen.v1.launch_pb2 import Usage
from groningen.v1.trial_pb2 import Window

# Limits on these hold from the start. Other limits hold only in a warm JVM's window.
_AT_ANY_TIME = (m.PEAK_MEMORY, m.PAUSE_MAX, m.ERROR_RATE, m.ERROR_SHARE)
# These never come down again, so one breach is enough. Others need two polls in a row.
_AT_ONCE = (m.PEAK_MEMORY, m.PAUSE_MAX, m.PAUSE_TOTAL, m.STALL_TOTAL)
_MAX_FAILED_POLLS = 3
_MAX_READ_BYTES = 16 << 20


class SafetyMonitor:
    """Checks the safety limits during one warm-up, measurement or interval between trials."""

    def __init__(
        self,
        limits: Sequence[SafetyLimit],
        readings: Readings,
        log: Path | None,
        usage: Usage,
        *,
        is_window: bool,
    ) -> None:
        self._limits = [each for each in limits if is_window or each.metric in _AT_ANY_TIME]
        self._wanted = {each.metric for each in self._limits}
        self._readings = readings
        self._log = log if self._limits else None
        self._offset = log.stat().st_size if log else 0
        self._parser = LogParser()
        self._usage = usage
        self._suspected: set[str] = set()
        self._failed_poll_count = 0

    async def breach(self, usage: Usage) -> str:
        """Poll the metrics, and describe the safety limit that is broken, or return "" if none is.

        Raises MeasurementError when a limit's metric can't be read.
        """
        found = await self._since_last_poll(usage)
        unknown = self._wanted - found.keys()
        self._failed_poll_count = (
            self._failed_poll_count + 1 if unknown and self._readings.problem else 0
        )
        if self._failed_poll_count >= _MAX_FAILED_POLLS:
            limit = f"the limit on {min(unknown)}"
            raise MeasurementError(f"{limit} can't be watched: {self._readings.problem}")
        breaches = {
            each.metric: render(why) for each in self._limits if (why := breach_of(each, found))
        }
        certain = [each for each in breaches if each in (*_AT_ONCE, *self._suspected)]
        self._suspected = set(breaches) | self._suspected & unknown
        return breaches[certain[0]] if certain else ""

    async def whole(self, window: Window) -> Metrics:
        """Return the metrics of the window that has just ended, as the validator will see them."""
        await asyncio.to_thread(self._read_log)
        return window_metrics(window, [self._parser.summary()])

    async def _since_last_poll(self, usage: Usage) -> Metrics:
        """Return the metrics since the last poll, and the GC log's since this object was made."""
        before, self._usage = self._usage, usage
        needs_rate = m.REQUEST_COST in self._wanted
        period = Window(
            seconds=max(usage.uptime_seconds - before.uptime_seconds, m.SMALLEST_VALUE),
            cpu_seconds=usage.cpu_seconds - before.cpu_seconds,
            peak_memory_bytes=usage.memory_bytes,
            metrics=await self._readings.poll([*self._wanted, *[m.REQUEST_RATE] * needs_rate]),
        )
        found = window_metrics(period, [])
        await asyncio.to_thread(self._read_log)
        pauses = pause_metrics([self._parser.summary()])
        if m.LATENCY not in period.metrics:
            # Only the window's end shows whether the application has a latency of its own.
            del found[m.LATENCY]
        del pauses[m.LATENCY]
        return found | pauses

    def _read_log(self) -> None:
        if self._log:
            with self._log.open("rb") as file:
                file.seek(self._offset)
                self._parser.feed(file.read(_MAX_READ_BYTES))
                self._offset = file.tell()

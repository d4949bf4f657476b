"""Decides when a trial is over: at a batch job's time limit, or once a server has been measured."""

import asyncio
import time
from collections.abc import Callable

from groningen.config.groups import safety_limits_of
from groningen.messages import seconds_of
from groningen.scoring.metrics import WALL_TIME
from groningen.services.executor.drivers.interface import Stop, SubjectStatus
from groningen.services.executor.server.session import Session
from groningen.services.executor.shipping import LogSpan
from groningen.v1 import trial_pb2 as pb
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.trial_pb2 import Execution

_FATAL = (pb.RUN_ENDING_OUT_OF_MEMORY, pb.RUN_ENDING_FATAL_ERROR)


class BatchRule:
    def __init__(self, spec: TrialSpec) -> None:
        seconds = seconds_of(spec.trial.deadline)
        self._overdue = pb.ENDING_DEADLINE, f"it was still running after {seconds:,.1f} s"
        for limit in safety_limits_of(spec.config, spec.trial.arm_id):
            if limit.metric == WALL_TIME and limit.worst_value < seconds:
                seconds = limit.worst_value
                detail = f"it ran longer than the limit of {seconds:g} s"
                self._overdue = pb.ENDING_SAFETY_LIMIT, detail
        self._end = time.monotonic() + seconds

    def seconds_to_next_look(self) -> float:
        return min(0.5, self._end - time.monotonic())

    async def reason_to_stop(self, status: SubjectStatus) -> Stop | None:
        return self._overdue if time.monotonic() >= self._end else None

    def may_ship(self, run_number: int) -> bool:
        return True

    def span_of(self, run_number: int) -> None:
        return None

    async def close(self) -> None:
        """Do nothing, as this rule has started no task."""

    def complete(self, execution: Execution) -> None:
        """Do nothing, as the driver has taken all of a batch job's measurements."""


class ServerRule:
    """Measures a server, and starts over if its JVM restarts, so that one warm JVM is measured."""

    def __init__(self, new_session: Callable[[int], Session]) -> None:
        """Start measuring. `new_session` takes the number of "ready" log lines already seen."""
        self._new_session = new_session
        self._restart_count = 0
        self._begin(seen_line_count=0)

    def seconds_to_next_look(self) -> float:
        return 0.2

    async def reason_to_stop(self, status: SubjectStatus) -> Stop | None:
        if any(run.ending in _FATAL for run in status.runs):
            return pb.ENDING_EXITED, ""
        if status.restart_count != self._restart_count:
            self._restart_count = status.restart_count
            await self.close()
            self._begin(self._session.seen_line_count)
        if self._task.done():
            return self._task.result()
        self._session.note(status)
        return None

    def may_ship(self, run_number: int) -> bool:
        """Return whether that run's GC log can be sent to an extractor while it grows."""
        return self.span_of(run_number) is not None

    def span_of(self, run_number: int) -> LogSpan | None:
        span = self._session.span
        return span if span and span.run_number == run_number else None

    async def close(self) -> None:
        if not self._task.cancelling():
            self._task.cancel()
        await asyncio.wait([self._task])

    def complete(self, execution: Execution) -> None:
        if execution.ending == pb.ENDING_MEASURED and self._session.span:
            execution.window.CopyFrom(self._session.window)

    def _begin(self, seen_line_count: int) -> None:
        self._session = self._new_session(seen_line_count)
        self._task = asyncio.create_task(self._session.run())


StopRule = BatchRule | ServerRule

"""Records which methods a traced trial calls, or which classes it loads."""

import asyncio
import zipfile
from collections.abc import Sequence
from pathlib import Path

from groningen.errors import MeasurementError
from groningen.services.executor.drivers.command import class_survey, jfr
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.trace_pb2 import TRACING_SURVEY, Recording


class Recorder:
    """Supplies a traced trial's JVM flags and reads its recording.

    It does nothing for other trials.
    """

    def __init__(self, spec: TrialSpec, folder: Path) -> None:
        self.flags: list[str] = []
        self.recording: Recording | None = None
        # Why a batch job's recording couldn't be read, or "".
        self.problem = ""
        self._spec = spec
        self._folder = folder
        self._is_survey = spec.trial.tracing == TRACING_SURVEY
        self._java_home = spec.profile.java_home
        self._opened_pid = 0
        if self._is_survey:
            self.flags = [class_survey.survey_flag(folder)]
        elif spec.trial.tracing:
            jfr.write_settings(folder, ";".join(spec.traced_names))
            self.flags = jfr.recorder_flags(folder)

    async def read_runs(self, pids: Sequence[int]) -> None:
        """Read the recordings of a finished batch job's JVMs. This is safe to repeat."""
        if self.flags and pids and not (self.recording or self.problem):
            try:
                await (self._survey(pids[-1]) if self._is_survey else self._add_up(pids))
            except MeasurementError as error:
                self.problem = str(error)

    async def _add_up(self, pids: Sequence[int]) -> None:
        whole = jfr.Timings()
        for pid in pids:
            part = await jfr.read(self._java_home, jfr.recording_of(self._folder, pid))
            whole.calls += part.calls
            whole.nanoseconds += part.nanoseconds
            whole.seconds, whole.startup_seconds = (
                whole.seconds + part.seconds,
                part.startup_seconds,
            )
        self._keep(whole)

    async def mark_window(self, pids: Sequence[int]) -> None:
        """Dump a server's recording. Call this at the start of its window, and again at the end.

        The second call keeps the difference between the two dumps. Raises MeasurementError.
        """
        if not (self.flags and pids):
            return
        pid = pids[-1]
        is_start, self._opened_pid = pid != self._opened_pid, pid
        files = [self._folder / f"{name}-{pid}.jfr" for name in ("start", "end")]
        if self._is_survey:
            await self._survey(pid)
            return
        await jfr.dump(self._java_home, pid, files[0 if is_start else 1])
        if not is_start:
            start, end = [await jfr.read(self._java_home, each) for each in files]
            end.calls -= start.calls
            end.nanoseconds -= start.nanoseconds
            end.seconds -= start.seconds
            self._keep(end)

    async def _survey(self, pid: int) -> None:
        main, packages = self._spec.profile.main, self._spec.traced_names
        try:
            classes = await asyncio.to_thread(
                class_survey.classes_of, self._folder, pid, main, packages
            )
        except (OSError, zipfile.BadZipFile) as error:
            raise MeasurementError(f"its classes can't be listed: {error}") from None
        self.recording = Recording(classes=classes)

    def _keep(self, timings: jfr.Timings) -> None:
        methods = sorted(timings.calls)
        self.recording = Recording(
            methods=methods,
            call_counts=[timings.calls[each] for each in methods],
            method_seconds=[timings.nanoseconds[each] / 1e9 for each in methods],
            seconds=timings.seconds,
            startup_seconds=timings.startup_seconds,
        )

"""Follows one trial on a managed subject, through the files that its launcher writes."""

import asyncio
import secrets
import signal
import time
from pathlib import Path

from groningen.config.groups import working_directory
from groningen.hotspot.options import changes_the_flags
from groningen.hotspot.probing.runs import Runs
from groningen.launcher.files import read_report, report_path, run_folder, start_count
from groningen.messages import seconds_of
from groningen.services.executor.drivers import interface
from groningen.services.executor.drivers.managed.group import ManagedGroup
from groningen.services.executor.server.ready_line import ReadyLine
from groningen.v1 import trial_pb2 as pb
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.launch_pb2 import LaunchReport
from groningen.v1.trial_pb2 import Execution, Run

_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
_POLL_SECONDS = 0.05


class ManagedSubject(interface.Subject):
    def __init__(self, group: ManagedGroup, spec: TrialSpec) -> None:
        self._group = group
        self._spec = spec
        self._canary = group.canaries[spec.trial.subject_index]
        self._folder = self._canary.files.trial_folder(secrets.token_hex(4))
        self.server = self._canary.server
        self._runs = Runs(spec, self._folder)
        self._ready_line = ReadyLine(self.server.ready, working_directory(spec.config))
        self._started = self._seen_running = time.monotonic()
        self._peak_memory_bytes = 0
        self._stop: interface.Stop | None = None
        self._execution: Execution | None = None
        self._restart_count = 0

    async def start(self, report_progress: interface.ReportProgress) -> None:
        """Restart the subject on the trial's flags, in its turn. Raises MeasurementError."""

        def note(activity: str, is_notable: bool) -> None:
            self._started = time.monotonic()
            self._ready_line = ReadyLine(self.server.ready, working_directory(self._spec.config))
            report_progress(activity, is_notable)

        self._canary.claimed_folder = self._folder
        try:
            await self._group.restart(self._canary, self._spec, self._folder, note)
        except BaseException:
            self._group.rest(self._canary)
            self.discard()
            raise
        self._seen_running = time.monotonic()

    async def wait(self, seconds: float) -> bool:
        await asyncio.sleep(seconds)
        self._stop = self._stop or self._loss()
        return self._stop is not None

    def observe(self) -> interface.SubjectStatus:
        runs, usage = self._look(), self._report().usage
        if self._execution is None:
            starts = start_count(self._folder) + self._was_given_up()
            self._restart_count = max(starts - 1, self._runs.restart_count())
        self._peak_memory_bytes = max(self._peak_memory_bytes, usage.memory_bytes)
        return interface.SubjectStatus(
            self._runs.has_started_jvm, runs, self._restart_count, usage, self._ready_line.count()
        )

    def gc_log(self, run_number: int) -> Path | None:
        return self._runs.gc_log(run_number)

    async def finish_restart(self) -> None:
        await self._group.finish_restart(
            self._canary, None if self._restart_count else self._started
        )

    async def release(self, has_passed: bool) -> None:
        if self._execution is None:
            self._execution = self._conclude()
            self._canary.has_unproven_flags &= not has_passed
            self._group.rest(self._canary)
            if has_passed and changes_the_flags(self._spec.args):
                run = max((each.number for each in self._execution.runs if each.tuned), default=0)
                self._group.watch_between_trials(self._canary, self._spec, self.gc_log(run))

    async def restore(self) -> None:
        """Put the subject back on its original flags, waiting at most the command timeout.

        A subject on a candidate's flags skips the queue, as it doesn't count as healthy anyway.
        """
        await self.release(has_passed=False)
        restoration = self._group.put_back(self._canary)
        restoration.is_urgent |= changes_the_flags(self._spec.args)
        deadline = time.monotonic() + seconds_of(self._spec.config.managed.command_timeout)
        while not (restoration.task.done() or self._canary.is_on_own_flags):
            if time.monotonic() > deadline:
                return
            await asyncio.sleep(_POLL_SECONDS)

    def collect(self) -> Execution:
        assert self._execution is not None
        return self._execution

    def discard(self) -> None:
        if self._canary.claimed_folder == self._folder:
            self._canary.claimed_folder = None
        self._canary.remove_unused_folders()

    def _conclude(self) -> Execution:
        """Gather the trial's measurements. Call this before restoring, which starts another JVM."""
        self.observe()
        ending, detail = self._stop or (pb.ENDING_EXITED, "")
        report = self._report()
        execution = Execution(
            ending=ending,
            detail=detail,
            exit_status=report.exit_status,
            wall_seconds=time.monotonic() - self._started,
            cpu_seconds=report.usage.cpu_seconds,
            peak_memory_bytes=self._peak_memory_bytes,
            runs=self._look(afresh=True),
        )
        for number in range(start_count(self._folder), 0, -1):
            execution.work.uncaught_exceptions.update(self._report(number).uncaught_exceptions)
        return execution

    def _loss(self) -> interface.Stop | None:
        """Return the trial's ending if the subject is no longer running the trial, or else None."""
        canary, who = self._canary, f"subject {self._canary.index}"
        canary.check_settings()
        if canary.was_restored_by_hand:
            return pb.ENDING_RESTORED_BY_HAND, f"{who} was put back on its own flags by hand"
        if canary.args is None:
            return pb.ENDING_LOST, "its deadline passed while the executor was held up"
        if (report := canary.files.running()) is None:
            silence = time.monotonic() - self._seen_running
            is_gone = silence > seconds_of(self.server.ready_timeout)
            return (pb.ENDING_EXITED, "") if is_gone else None
        self._seen_running = time.monotonic()
        if report.refusal and start_count(self._folder) and not self._was_given_up():
            return pb.ENDING_LOST, f"its launcher refused its settings: {report.refusal}"
        return None

    def _was_given_up(self) -> bool:
        """Return whether the JVM crashed so often that its launcher dropped the trial's flags."""
        report = self._canary.files.running()
        is_spent = start_count(self._folder) > self._spec.config.managed.max_restart_count
        return bool(is_spent and report and report.refusal and self._canary.args)

    def _report(self, number: int = 0) -> LaunchReport:
        """Return the launcher's report on one JVM start in this trial, by default the latest."""
        folder = run_folder(self._folder, number or start_count(self._folder))
        return read_report(report_path(folder)) or LaunchReport()

    def _look(self, *, afresh: bool = False) -> list[Run]:
        runs = self._runs.look(afresh=afresh)
        for run in runs:
            report = read_report(report_path(self._runs.folder(run.number))) or LaunchReport()
            if report.allowance.cpu_count:
                run.allowance.CopyFrom(report.allowance)
            if report.direct_memory_error:
                run.ending, run.detail = pb.RUN_ENDING_OUT_OF_MEMORY, report.direct_memory_error
            if report.exit_status in _KILLED and not run.ending:
                run.ending = pb.RUN_ENDING_OUT_OF_MEMORY
                run.detail = "it was killed with SIGKILL, as the kernel does when memory runs out"
        return runs

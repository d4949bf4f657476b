"""Reads and writes one managed subject's settings file, and checks the subject's health."""

import contextlib
import re
import shutil
import socket
import time
from copy import deepcopy
from pathlib import Path

from groningen.config.groups import working_directory
from groningen.config.syntax.placeholders import for_subject
from groningen.delivery.launch import is_in_environment
from groningen.hotspot.flags import UNLOCK_DIAGNOSTIC, UNLOCK_EXPERIMENTAL
from groningen.hotspot.options import changes_the_flags
from groningen.hotspot.probing.runs import instrumentation_for
from groningen.launcher.files import InvalidSettingsError, SubjectFiles, is_on_own_flags
from groningen.launcher.start import has_expired
from groningen.messages import seconds_of
from groningen.services.executor.drivers.managed.permit_files import PermitFiles
from groningen.services.executor.server.health import probe_failure
from groningen.services.executor.server.ready_line import ReadyLine
from groningen.v1.config_pb2 import PipelineConfig, ServerConfig
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.jvm_pb2 import ExperimentArgs, LaunchTerms
from groningen.v1.launch_pb2 import LaunchReport, RestartPermit


class Canary:
    def __init__(self, config: PipelineConfig, index: int) -> None:
        self.config = config
        self.index = index
        self.files = SubjectFiles(Path(config.managed.settings_directory, str(index)))
        self.name = f"{socket.gethostname()}:{self.files.settings}"
        # The settings that we have written, for as long as we keep extending their deadline.
        self.args: ExperimentArgs | None = self._left_by_another_process()
        # Whether it runs on a candidate's flags that haven't yet passed a trial.
        self.has_unproven_flags = self.runs_candidate or bool(
            self.args and changes_the_flags(self.args)
        )
        self.permits = PermitFiles(self.files)
        # How many probes in a row have failed, and when the last failure was counted.
        self.failure_count, self._counted_at = 0, 0.0
        self.was_restored_by_hand = False
        # The folder of its current trial, from before the restart until the logs are shipped.
        self.claimed_folder: Path | None = None
        # How long a start is taken to last, where there is no probe to say.
        self.assumed_start_seconds = seconds_of(config.server.ready_timeout) / 2
        self._ready_line = ReadyLine(self.server.ready, working_directory(config))
        self._used_line_count = 0
        self._start_id = (self.files.running() or LaunchReport()).start_id
        # When that start began; None once it is ready.
        self._starting_since: float | None = None
        for permit in self.permits.of_others().values():
            self._start_id = permit.start_id
            self._ready_line.inode = permit.log_inode
            self._ready_line.offset = permit.log_offset_bytes

    @property
    def server(self) -> ServerConfig:
        first = self.config.server.first_port
        return for_subject(self.config.server, self.index, first and first + self.index)

    @property
    def is_on_own_flags(self) -> bool:
        report = self.files.running()
        return report is not None and is_on_own_flags(report)

    @property
    def runs_candidate(self) -> bool:
        report, args = self.files.running(), self._running_settings()
        return bool(report and report.flags) or bool(args and changes_the_flags(args))

    @property
    def is_proven(self) -> bool:
        """Return whether the settings file marks the running flags as having passed a trial."""
        args = self._running_settings()
        return bool(args and args.terms.proven)

    @property
    def start_id(self) -> str:
        return (self.files.read_status() or LaunchReport()).start_id

    @property
    def has_permit(self) -> bool:
        return self.permits.is_held

    def take_permit(self) -> bool:
        """Mark the subject as restarting, and return whether the permit's file could be written."""
        expiry = time.time() + max_restart_seconds(self.config)
        permit = RestartPermit(start_id=self.start_id, expire_unix_seconds=expiry)
        log_end = ReadyLine(self.server.ready, working_directory(self.config))
        permit.log_inode, permit.log_offset_bytes = log_end.inode, log_end.offset
        return self.permits.take(permit)

    @property
    def is_touched(self) -> bool:
        """Return whether any trial has left settings, folders or flags on the subject."""
        report = self.files.running()
        has_files = self.files.settings.exists() or self.files.trial_folders()
        return bool(has_files or (report and not is_on_own_flags(report)))

    async def health_problem(self) -> str:
        """Check the subject's health, and return why it is unhealthy, or "" if it is healthy."""
        if (report := self.files.running()) is None:
            return f"no `groningen launch --settings {self.files.settings}` is running"
        if report.stopping:
            return "it is stopping"
        cwd = working_directory(self.config)
        if not (problem := self.not_ready_reason() or await probe_failure(self.server, cwd)):
            if self.start_id != report.start_id:
                return "it has just restarted"
            self.permits.remove_finished(report.start_id)
        return problem

    async def probe(self) -> bool:
        """Check the subject's health, update its count of failures, and return whether it passed.

        At most one failure is counted in each poll interval, however often this is called.
        """
        if not await self.health_problem():
            self.failure_count = 0
            return True
        now, interval = time.monotonic(), seconds_of(self.server.poll_interval)
        if not self.failure_count or now - self._counted_at >= interval:
            self.failure_count, self._counted_at = self.failure_count + 1, now
        return False

    def not_ready_reason(self) -> str:
        """Return why the subject's latest start may not be over, or "" if it is.

        This matters only if the subject has no probe, or one that can't be repeated: a log line.
        """
        report, ready = self.files.running(), self.server.ready
        if report and report.start_id != self._start_id:
            self._start_id = report.start_id
            self._starting_since = report.start_unix_seconds or time.time()
        if self._starting_since is None:
            return ""
        if ready.log_line and self._ready_line.count() == self._used_line_count:
            return f"no line of its log has matched {ready.log_line!r}"
        seconds = time.time() - self._starting_since
        if not ready.ListFields() and seconds < self.assumed_start_seconds:
            return f"it has no probe, so it gets {self.assumed_start_seconds:.0f} s to start"
        self._starting_since, self._used_line_count = None, self._ready_line.count()
        return ""

    def apply(self, spec: TrialSpec, folder: Path, terms: LaunchTerms) -> None:
        """Write the trial's settings for the subject's next start. Raises OSError."""
        self.files.make_folder(folder)
        args = _settings_for(spec, folder)
        args.terms.MergeFrom(terms)
        self.files.write_settings(args)
        self.args, self.has_unproven_flags = args, changes_the_flags(args)

    def check_settings(self) -> None:
        """Clear `args` if they have expired, or if someone removed or replaced the settings file.

        A removed or replaced file also sets `was_restored_by_hand`.
        """
        if self.args is None:
            return
        try:
            stored = self.files.read_settings()
        except InvalidSettingsError:
            stored = self.args
        if stored is None or stored.terms.trial_folder != self.args.terms.trial_folder:
            self.args, self.was_restored_by_hand = None, True
        elif has_expired(self.args):
            self.args = None

    def extend(self, terms: LaunchTerms) -> None:
        """Rewrite the subject's settings file with newer terms, such as a later deadline."""
        self.check_settings()
        if self.args is not None:
            later = deepcopy(self.args)
            later.terms.MergeFrom(terms)
            later.terms.proven = not self.has_unproven_flags
            with contextlib.suppress(OSError):
                self.files.write_settings(later)
                self.args = later

    def remove_unused_folders(self) -> None:
        report = self.files.running()
        used = {report and report.trial_folder, self.args and self.args.terms.trial_folder}
        for folder in self.files.trial_folders():
            if folder.name not in used and folder != self.claimed_folder:
                shutil.rmtree(folder, ignore_errors=True)

    def _running_settings(self) -> ExperimentArgs | None:
        with contextlib.suppress(InvalidSettingsError):
            report, args = self.files.running(), self.files.read_settings()
            if report and args and report.trial_folder == args.terms.trial_folder:
                return args
        return None

    def _left_by_another_process(self) -> ExperimentArgs | None:
        with contextlib.suppress(InvalidSettingsError):
            args = self.files.read_settings()
            if args and args.terms.expire_unix_seconds > time.time():
                args.ClearField("checksum")
                return args
        return None


def _settings_for(spec: TrialSpec, folder: Path) -> ExperimentArgs:
    managed, flags = spec.config.managed, spec.args.flags
    # An owner's unlocking flag must stay in front of the flags that need it.
    tuned = [flag for flag in flags if flag not in (UNLOCK_DIAGNOSTIC, UNLOCK_EXPERIMENTAL)]
    args = ExperimentArgs(
        args=" ".join(flags),
        master_serving_address=socket.gethostname(),
        tuned_arg=[*map(_pattern_of, tuned), *map(re.escape, spec.args.replaced_flags)],
        pipeline_id=spec.trial.pipeline_id,
        flags=flags,
        drop_owner_flags=spec.args.drop_owner_flags,
    )
    args.terms.trial_folder = folder.name
    args.terms.instrumentation.extend(instrumentation_for(spec, Path("{folder}")))
    args.terms.max_restart_count = managed.max_restart_count
    args.terms.restart_now = not managed.restart_command
    args.terms.environment_only = is_in_environment(spec.profile)
    return args


def _pattern_of(flag: str) -> str:
    """Return a regular expression that matches the same flag with any value."""
    if flag.startswith(("-XX:+", "-XX:-")):
        return f"-XX:[+-]{flag[5:]}\\b"
    return (flag.partition("=")[0] + "=" if "=" in flag else flag[:4]) + r"\S+"


def max_restart_seconds(config: PipelineConfig) -> float:
    return seconds_of(config.managed.command_timeout) + seconds_of(config.server.ready_timeout)

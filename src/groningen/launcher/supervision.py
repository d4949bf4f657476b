"""Stays a managed JVM's parent, and puts it back on its own flags with nobody's help."""

import contextlib
import os
import signal
import time
from collections.abc import Sequence

from groningen.jvm.options import has_overriding_options, variables_in_use
from groningen.launcher.files import (
    HEARTBEAT_SECONDS,
    DamagedError,
    SubjectFiles,
    is_on_own_flags,
    report_path,
    write_report,
)
from groningen.launcher.relay import Relay, say
from groningen.launcher.start import Start, has_expired, plan_start
from groningen.processes import keeper, limits
from groningen.processes.tree import UsageMeter, descendants

_POLL_SECONDS = 0.2
_STOPPING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_FORWARDED = _STOPPING | {signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH}
_AWAITED = _FORWARDED | {signal.SIGCHLD}
# A JVM that won't take its flags exits with status 1 within this time.
_REFUSING_SECONDS = 3


def supervise(files: SubjectFiles, command: Sequence[str], stop_seconds: float) -> int:
    """Gives the command's exit status, which is negative for a signal.

    A JVM that fails in a trial is started again from here, lest its supervisor give up on it.
    """
    keeper.prctl(keeper.PR_SET_CHILD_SUBREAPER, 1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    environment = {os.fsdecode(k): os.fsdecode(v) for k, v in keeper.own_environment().items()}
    refusal, relay = "", None
    while True:
        start = plan_start(files, command, environment, refusal)
        if start.report.refusal:
            say(f"starting on its own flags, and not {files.settings}: {start.report.refusal}")
        start.report.allowance.has_overriding_options = has_overriding_options(environment)
        start.report.allowance.option_variables[:] = variables_in_use(environment)
        # Outside a trial the command has the launcher's own streams, unless output still waits.
        relay = Relay(relay) if start.run_folder or (relay and not relay.drain(0)) else None
        child = _Child(files, start, relay, stop_seconds)
        reason = child.watch()
        if reason:
            say(f"restarting, as {reason}")
        # A start script may have ended and left its JVM, which would then have no deadline.
        if reason or child.was_told_to_stop or not is_on_own_flags(start.report):
            child.stop()
        status = child.close()
        refusal = "the JVM wouldn't start with it" if child.has_refused_flags() else ""
        if child.was_told_to_stop or not (reason or refusal or (status and start.run_folder)):
            child.flush()
            return status
        keeper.kill_descendants()


class _Child:
    def __init__(
        self, files: SubjectFiles, start: Start, relay: Relay | None, stop_seconds: float
    ) -> None:
        self._stop_seconds = stop_seconds
        self._files = files
        self._start = start
        self._report = start.report
        self._meter = UsageMeter(os.getpid())
        self._next_report = self._started = time.monotonic()
        self._relay = relay
        self._pid = _spawn(start, self._relay)
        self._status: int | None = None
        self._is_terminated = False
        # Until then it is left to end by itself, after a signal.
        self._grace_end = 0.0
        if start.run_folder:
            with contextlib.suppress(OSError, ValueError, LookupError):
                self._report.allowance.cpu_count = limits.cpu_count()
                self._report.allowance.available_memory_bytes = limits.available_memory_bytes()

    @property
    def was_told_to_stop(self) -> bool:
        """A hang-up that it has outlived was a reload."""
        return self._is_terminated or time.monotonic() < self._grace_end

    def watch(self) -> str:
        """Until it exits, or there is a reason to restart it."""
        while self._status is None:
            if time.monotonic() >= self._next_report:
                self._publish()
            if time.monotonic() >= self._grace_end and (reason := self._reason_to_restart()):
                return reason
            self._take_signal()
        return ""

    def stop(self) -> None:
        """The whole tree, as a start script may not pass a signal on."""
        deadline = time.monotonic() + self._stop_seconds
        for pid in descendants(os.getpid()):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGTERM)
        while descendants(os.getpid()) and time.monotonic() < deadline:
            self._take_signal()
        keeper.kill_descendants()

    def close(self) -> int:
        if self._relay:
            self._relay.drain(_POLL_SECONDS)
        self._is_terminated |= bool(_STOPPING & signal.sigpending())
        self._report.exit_status = -signal.SIGKILL if self._status is None else self._status
        self._publish()
        return self._report.exit_status

    def flush(self) -> None:
        """Wait for a slow reader to take the last output. A signal to stop bounds the wait."""
        while self._relay and not self._relay.drain(0):
            self._take_signal()
            if self._is_terminated and time.monotonic() >= self._grace_end:
                return

    def has_refused_flags(self) -> bool:
        """Those of a file of the original's, which nobody has tried on this JVM."""
        is_untried = self._report.flags and not self._start.run_folder
        is_early = time.monotonic() - self._started < _REFUSING_SECONDS
        return bool(is_untried and is_early and self._status == 1)

    def _take_signal(self) -> None:
        received = signal.sigtimedwait(_AWAITED, _POLL_SECONDS)
        if received and received.si_signo in _FORWARDED:
            if received.si_signo in _STOPPING:
                self._is_terminated |= received.si_signo != signal.SIGHUP
                self._grace_end = time.monotonic() + self._stop_seconds
            if self._status is None:
                os.kill(self._pid, received.si_signo)
        with contextlib.suppress(ChildProcessError):
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == self._pid:
                    self._status = os.waitstatus_to_exitcode(reaped[1])

    def _reason_to_restart(self) -> str:
        """A file that is gone or damaged leaves the deadline where it was."""
        start = self._start
        with contextlib.suppress(DamagedError):
            if args := self._files.read_settings():
                if has_expired(args):
                    return "" if is_on_own_flags(self._report) else "its trial is over"
                if args.terms.trial_folder != start.considered and args.terms.restart_now:
                    return "a trial begins"
                # Also the next trial's, while the owner's command drains it.
                if start.run_folder and args.HasField("terms"):
                    start.expire_unix_seconds = args.terms.expire_unix_seconds
        return "its trial is over" if time.time() >= start.expire_unix_seconds else ""

    def _publish(self) -> None:
        """The service matters more than any report."""
        folder = self._start.run_folder
        if folder:
            self._report.usage.CopyFrom(self._meter.read())
        if self._relay:
            self._report.uncaught_exceptions.update(self._relay.uncaught_exceptions.copy())
            self._report.direct_memory_error = self._relay.direct_memory_error
        for path in [*([report_path(folder)] if folder else []), self._files.status]:
            with contextlib.suppress(OSError):
                write_report(path, self._report)
        self._next_report = time.monotonic() + (_POLL_SECONDS if folder else HEARTBEAT_SECONDS)


def _spawn(start: Start, relay: Relay | None) -> int:
    environment = {os.fsencode(k): os.fsencode(v) for k, v in start.environment.items()}
    if pid := os.fork():
        if relay:
            relay.start()
        return pid
    try:
        if relay:
            relay.redirect()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _AWAITED)
        keeper.replace_child(start.command, environment)
    except OSError as error:
        say(f"can't run {start.command[0]}: {error.strerror}")
    finally:
        os._exit(127)

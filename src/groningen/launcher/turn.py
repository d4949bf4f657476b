"""Waits for a subject's turn to restart, once its trial's deadline has passed.

A separate process does the probing, so the launcher stays small and keeps forwarding signals.
"""

import contextlib
import os
import signal
import time
from collections.abc import Sequence

from groningen.launcher.relay import print_notice
from groningen.processes import keeper

_RETRY_SECONDS = 10


class Turn:
    def __init__(self, command: Sequence[str]) -> None:
        """Take a command that reads restart rules on stdin, and exits 0 once it has a permit."""
        self._command = list(command)
        self._pid = 0
        self._has_come = False
        self._next_attempt = 0.0

    def has_come(self, rules: bytes) -> bool:
        """Return whether the subject may restart now. If not, start waiting in the background."""
        if not (self._has_come or self._pid) and time.monotonic() >= self._next_attempt:
            self._next_attempt = time.monotonic() + _RETRY_SECONDS
            with contextlib.suppress(OSError):
                self._pid = self._spawn(rules)
        return self._has_come

    def note_exit(self, pid: int, status: int) -> None:
        if pid == self._pid:
            self._pid, self._has_come = 0, status == 0

    def cancel(self) -> None:
        if self._pid:
            os.kill(self._pid, signal.SIGTERM)
        self._pid, self._has_come, self._next_attempt = 0, False, 0.0

    def _spawn(self, rules: bytes) -> int:
        with os.fdopen(os.memfd_create("rules"), "w+b", buffering=0) as file:
            file.write(rules)
            file.seek(0)
            if pid := os.fork():
                return pid
            try:
                os.dup2(file.fileno(), 0)
                os.set_inheritable(0, True)
                signal.pthread_sigmask(signal.SIG_SETMASK, [])
                keeper.replace_child(self._command, dict(os.environb))
            except OSError as error:
                print_notice(f"can't wait for its turn to restart: {error.strerror}")
            finally:
                os._exit(127)

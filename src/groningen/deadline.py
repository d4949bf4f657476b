"""Ends the process at a deadline, whatever its threads are doing."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

# Longer than it takes to end a local subject, or to delete a pod.
SHUTDOWN_SECONDS = 45.0
_MESSAGE_SECONDS = 1


def exit_within(seconds: float, status: int, message: str = "") -> threading.Timer:
    """Start a timer that exits this process with `status`. Its JVMs and store then end too."""

    def end() -> None:
        if message:
            # Standard error may be the very thing that hangs.
            exit_within(_MESSAGE_SECONDS, status)
            print(message, file=sys.stderr, flush=True)
        os._exit(status)

    timer = threading.Timer(seconds, end)
    timer.daemon = True
    timer.start()
    return timer


class _Shutdown:
    """Forces the process to exit if the shutdown of its services takes too long."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None
        self._status = 0

    def begin(self, exit_status: int, drain_seconds: float = 0) -> None:
        """Start the countdown to a forced exit with this status, unless it is already running."""
        if not self._timer:
            message, self._status = "The shutdown hangs, and is cut short.", exit_status
            self._timer = exit_within(drain_seconds + SHUTDOWN_SECONDS, exit_status, message)

    def end(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    @contextlib.contextmanager
    def postponed(self) -> Iterator[None]:
        """Suspend the countdown during work that has its own timeout, and then restart it."""
        has_begun = self._timer is not None
        self.end()
        try:
            yield
        finally:
            if has_begun:
                self.begin(self._status)


shutdown = _Shutdown()

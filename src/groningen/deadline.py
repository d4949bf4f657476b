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
    """Start a timer that exits with the status. The keepers then end every JVM and the store."""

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
    """The deadline of the services that run in this process."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None
        self._status = 0

    def begin(self, exit_status: int, drain_seconds: float = 0) -> None:
        """Have the process exit with that status if the shutdown hangs. The first call stands."""
        if not self._timer:
            message, self._status = "The shutdown hangs, and is cut short.", exit_status
            self._timer = exit_within(drain_seconds + SHUTDOWN_SECONDS, exit_status, message)

    def end(self) -> None:
        """Lift the deadline."""
        if self._timer:
            self._timer.cancel()
        self._timer = None

    @contextlib.contextmanager
    def postponed(self) -> Iterator[None]:
        """Let work that has a bound of its own finish, and then count anew."""
        has_begun = self._timer is not None
        self.end()
        try:
            yield
        finally:
            if has_begun:
                self.begin(self._status)


shutdown = _Shutdown()

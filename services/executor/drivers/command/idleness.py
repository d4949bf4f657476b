"""Samples how much of its time a batch job sleeps or waits for I/O."""

import threading
import time

from groningen.processes.tree import thread_state, threads_below

_SAMPLE_SECONDS = 0.01
# Samples are spaced so that they take at most about this share of one core.
_CPU_SHARE = 0.02
_RUNNABLE, _STOPPED = b"R", b"T"


class IdleSampler(threading.Thread):
    """Counts the moments at which no descendant of a process has a runnable thread.

    JIT compilers don't count, as they go on working while the program sleeps. Nor do the moments at
    which the program is suspended.
    """

    def __init__(self, root_pid: int) -> None:
        super().__init__(name="idle-sampler", daemon=True)
        self._root_pid = root_pid
        self._stopping = threading.Event()
        self._last_busy_thread = ""
        self._idle_count = self._busy_count = 0

    @property
    def share(self) -> float:
        """Return the share of the samples that were idle, or 1 if there are none."""
        total = self._idle_count + self._busy_count
        return self._idle_count / total if total else 1.0

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        pause, count = _SAMPLE_SECONDS, 0
        while not self._stopping.wait(pause):
            states = self._states()
            if states and states.isdisjoint((_RUNNABLE, _STOPPED)):
                # One thread may have handed its work to another while they were being read.
                states = self._states()
            if _RUNNABLE in states:
                self._busy_count += 1
            elif states and _STOPPED not in states:
                self._idle_count += 1
            # An idle sample costs more. Spacing by the mean cost keeps it from counting for less.
            count += 1
            pause = max(_SAMPLE_SECONDS, time.thread_time() / count / _CPU_SHARE)

    def _states(self) -> set[bytes]:
        """Return the threads' states, as far as the first one that is runnable or stopped."""
        state = thread_state(self._last_busy_thread) if self._last_busy_thread else b""
        if state in (_RUNNABLE, _STOPPED):
            return {state}
        states = set()
        for path in threads_below(self._root_pid):
            states.add(state := thread_state(path))
            if state in (_RUNNABLE, _STOPPED):
                self._last_busy_thread = path
                break
        return states - {b"", b"Z"}

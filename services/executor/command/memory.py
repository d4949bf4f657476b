"""Samples the real memory of a process tree."""

import contextlib
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from groningen.jvm.sizes import KIB, MIB

_SAMPLE_SECONDS = 0.01
_LONGEST_SCAN_GAP_SECONDS = 1.0
# Costly reads are spaced so that they take about this share of one core.
_DUTY = 0.02
_COUNTER = re.compile(rb"^(\w+):\s+(\d+) kB", re.M)


class MemorySampler(threading.Thread):
    """Tracks the peak of anonymous, shared and swapped memory below a process.

    File cache is left out, as the kernel can take it back.
    """

    def __init__(self, root_pid: int, limit_bytes: float, on_excess: Callable[[], object]) -> None:
        super().__init__(name="memory-sampler", daemon=True)
        self._root_pid = root_pid
        self._limit_bytes = limit_bytes
        self._on_excess = on_excess
        self._stopping = threading.Event()
        self.peak_bytes = 0
        # If this is long, we were suspended and may have missed the peak.
        self.longest_gap_seconds = 0.0

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        started = woke = next_scan = time.monotonic()
        pids: list[int] = []
        pause = _SAMPLE_SECONDS
        while True:
            stopping = self._stopping.wait(pause)
            previous, woke = woke, time.monotonic()
            self.longest_gap_seconds = max(self.longest_gap_seconds, woke - previous - pause)
            if stopping:
                return
            if woke >= next_scan:
                pids = _descendants(self._root_pid)
                next_scan = time.monotonic() + min((woke - started) / 5, _LONGEST_SCAN_GAP_SECONDS)
            cost_before = time.thread_time()
            self.peak_bytes = max(self.peak_bytes, sum(map(_real_memory_bytes, pids)))
            pause = max(_SAMPLE_SECONDS, (time.thread_time() - cost_before) / _DUTY)
            if self.peak_bytes > self._limit_bytes:
                self._on_excess()
                return


def _descendants(root_pid: int) -> list[int]:
    """Leaves out a child between fork and exec, whose memory is still its parent's."""
    pids = []
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(root_pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.cmdline() != psutil.Process(process.ppid()).cmdline():
                    pids.append(process.pid)
    return pids


def _real_memory_bytes(pid: int) -> int:
    try:
        status = _counters(f"/proc/{pid}/status")
        shared = status.get(b"RssShmem", 0)
        if shared > MIB:
            # ZGC can map its heap three times. PSS counts it once, but walks the page tables.
            shared = _counters(f"/proc/{pid}/smaps_rollup").get(b"Pss_Shmem", shared)
    except OSError:
        return 0
    return shared + sum(status.get(name, 0) for name in (b"RssAnon", b"VmSwap", b"HugetlbPages"))


def _counters(path: str) -> dict[bytes, int]:
    return {name: int(size) * KIB for name, size in _COUNTER.findall(Path(path).read_bytes())}

"""Records what became of each request of the built-in load, and sums that up in a report."""

import errno
import os
from array import array
from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The report's key for what only the built-in load knows.
SECTION = "fixed_rate"
_FIRST_ERROR_STATUS = 400
# At each percentile, the sender is at fault if its lateness exceeds this and half of the latency.
_MAX_LATENESS_SECONDS = {50: 0.005, 99: 0.1}
# A server has fallen behind if it answers less than this share of the rate.
_MIN_KEPT_SHARE = 0.9
# A backlog that grows by less in a third of a slice is noise.
_MIN_GROWTH_COUNT = 2
_MIN_GROWTH_SECONDS = 0.05
# The sending host has run out of files, ports or memory, which is no fault of the server's.
_OWN_ERRORS = (errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS, errno.ENOMEM)


class Tally:
    def __init__(self, rate: float, timeout_seconds: float) -> None:
        # How much of the schedule had passed when the last slice ended.
        self.seconds = 0.0
        self._rate = rate
        self._timeout_seconds = timeout_seconds
        self._latencies = array("f")
        self._latenesses = array("f")
        self._slice_ends = [0]
        self._status_counts: Counter[int] = Counter()
        self._body_bytes = 0
        self._timeout_count = 0
        self._own_error = ""

    @property
    def due_count(self) -> int:
        return len(self._latencies)

    def add_request(self, lateness_seconds: float) -> int:
        """Return a new request's number. Until it has a reply, its latency is the timeout."""
        self._latenesses.append(lateness_seconds)
        self._latencies.append(self._timeout_seconds)
        return self.due_count - 1

    def add_reply(self, number: int, seconds: float, status: int, body_bytes: int) -> None:
        self._latencies[number] = seconds
        self._status_counts[status] += 1
        self._body_bytes += body_bytes

    def add_timeout(self) -> None:
        self._timeout_count += 1

    def add_failure(self, error: Exception) -> None:
        # A host without IPv6 also says EADDRNOTAVAIL, but then no request has ever been answered.
        code = getattr(error, "errno", None)
        if code and code in _OWN_ERRORS and (code != errno.EADDRNOTAVAIL or self._status_counts):
            self._own_error = os.strerror(code)

    def end_slice(self, schedule_seconds: float) -> None:
        self.seconds = schedule_seconds
        self._slice_ends.append(self.due_count)

    def report(self) -> dict[str, Any]:
        """Return the figures of all slices together, under the standard metrics' names."""
        if not self.due_count:
            return {"request_rate": 0}
        statuses = self._status_counts
        answered = statuses.total()
        failed = self.due_count - sum(n for s, n in statuses.items() if s < _FIRST_ERROR_STATUS)
        kept_rate, seconds = self._kept_rate(), max(self.seconds, self.due_count / self._rate)
        return {
            "latency": _percentile(self._latencies, 99),
            "request_rate": kept_rate or answered / seconds,
            "error_rate": failed / seconds,
            "error_share": failed / self.due_count,
            "replies": {
                "count": answered,
                "mean_bytes": self._body_bytes / answered if answered else None,
                "status_counts": statuses,
            },
            SECTION: {
                "seconds": self.seconds,
                "unanswered_count": self.due_count - answered,
                "kept_rate": kept_rate,
                "own_fault": self._own_fault(),
                "latency_seconds": {p: _percentile(self._latencies, p) for p in (50, 90, 99, 100)},
                "lateness_seconds": {p: _percentile(self._latenesses, p) for p in (50, 99)},
            },
        }

    def _own_fault(self) -> str:
        """Return why the figures say more about the sender than about the server, or ""."""
        if self._own_error:
            return f"it couldn't open a connection ({self._own_error})"
        for percent, allowed in _MAX_LATENESS_SECONDS.items():
            lateness = _percentile(self._latenesses, percent)
            if lateness > max(allowed, _percentile(self._latencies, percent) / 2):
                return f"it sent {100 - percent}% of them {lateness * 1000:,.0f} ms late or more"
        return ""

    def _kept_rate(self) -> float | None:
        """Return the rate at which the server answered if it fell behind, or else None.

        The backlog of a server that is too slow grows throughout a slice, until requests time out.
        A server that only pauses catches up, and one with a long latency has a steady backlog.
        """
        share = 1 - self._timeout_count / self.due_count
        latencies = np.asarray(self._latencies)
        slices = [latencies[a:b] for a, b in pairwise(self._slice_ends) if b - a >= 3]
        if slices:
            growth = np.diff(np.sum([self._least_backlogs(each) for each in slices], axis=0)).min()
            if growth > max(_MIN_GROWTH_COUNT, _MIN_GROWTH_SECONDS * self._rate) * len(slices):
                share = min(share, 1 - 3 * float(growth) / self.due_count)
        return max(0, share) * self._rate if share < _MIN_KEPT_SHARE else None

    def _least_backlogs(self, latencies: NDArray[np.float32]) -> list[int]:
        """Return the least number of waiting requests in each third of a slice."""
        # Times are counted in requests, so that request N is due at N.
        due = np.arange(len(latencies))
        backlogs = due - np.searchsorted(np.sort(due + latencies * self._rate), due)
        return [each.min() for each in np.array_split(backlogs, 3)]


def _percentile(values: ArrayLike, percent: int) -> float:
    """Return the least of the values that at least `percent` percent of them don't exceed."""
    return float(np.percentile(np.asarray(values), percent, method="inverted_cdf"))

"""Decides when a server has warmed up."""

from collections import deque

from groningen.v1.launch_pb2 import Usage

# The JIT counts as idle below this share of one core.
_QUIET_COMPILER_SHARE = 0.05
_STEADY_GROWTH = 0.01


class WarmupDetector:
    """Decides that a JVM is warm once its JIT has stayed nearly idle and its memory steady."""

    def __init__(self, max_warmup_seconds: float) -> None:
        self._span_seconds = min(max(max_warmup_seconds / 10, 2), 60)
        self._seen: deque[Usage] = deque()

    def has_settled(self, now: Usage) -> bool:
        self._seen.append(now)
        since = now.uptime_seconds - self._span_seconds
        while len(self._seen) > 1 and self._seen[1].uptime_seconds <= since:
            self._seen.popleft()
        then = self._seen[0]
        seconds = now.uptime_seconds - then.uptime_seconds
        return (
            seconds >= self._span_seconds
            and now.compile_seconds - then.compile_seconds <= _QUIET_COMPILER_SHARE * seconds
            and now.memory_bytes <= (1 + _STEADY_GROWTH) * then.memory_bytes
        )

"""What a load tool's module declares, and helpers for parsing a tool's report."""

import re
from collections.abc import Callable
from typing import NamedTuple

from groningen.scoring.metrics import LATENCY
from groningen.services.executor.server.metrics.json_values import Document
from groningen.v1.replies_pb2 import Replies

NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_UNIT = "|".join(_UNIT_SECONDS)
TIME = rf"(?:{NUMBER}(?:{_UNIT}))+"
_SIZE_PREFIXES = ("", "K", "M", "G", "T", "P")
SIZE = rf"({NUMBER}) ?([kKMGTP]?)B"

# The standard metrics by name, and the replies.
Report = tuple[dict[str, float], Replies]


class LoadTool(NamedTuple):
    # Parses the output and its last JSON object, or returns None if they aren't this tool's.
    read: Callable[[str, Document | None], Report | None]
    # The tool's programs, if they never pause: each connection waits for a reply or is about to.
    continuous_programs: tuple[str, ...] = ()
    # The exit status, and the text on stderr, of a whole run that missed the owner's thresholds.
    threshold_exit: tuple[int, str] | None = None


def replies_of(count: float, total_bytes: float | None, unanswered: float) -> Replies:
    mean = total_bytes / count if count and total_bytes is not None else None
    return Replies(count=round(count), mean_bytes=mean, unanswered_count=round(unanswered))


def find_bytes(pattern: str, text: str, base: int) -> float | None:
    """Return the size that the pattern's SIZE matches, taking a kilobyte as `base` bytes."""
    size = find(pattern, text)
    return float(size[1]) * base ** _SIZE_PREFIXES.index(size[2].upper()) if size else None


def latency_value(seconds: float | None) -> dict[str, float]:
    # Each tool prints 0 when nothing answered, which mustn't pass for fast.
    return {LATENCY: seconds} if seconds else {}


def parse_seconds(time: str) -> float:
    parts = re.findall(rf"({NUMBER})({_UNIT})", time)
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)


def find(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.MULTILINE)


def find_numbers(pattern: str, text: str) -> list[float]:
    """Return the groups of the pattern's first match as numbers, or [] if it doesn't match."""
    found = find(pattern, text)
    return [float(group) for group in found.groups()] if found else []

"""Parses and formats the kernel's lists of CPUs and NUMA nodes, such as 0-3,8."""

import itertools
import re
from collections.abc import Iterable

_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


def parse_list(text: str) -> frozenset[int]:
    numbers: set[int] = set()
    for part in text.split(",") if text.strip() else ():
        match = _RANGE.fullmatch(part.strip())
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
        if not span:
            raise ValueError(f"{text.strip()[:100]!r} is not a list like 0-3,8")
        numbers.update(span)
    return frozenset(numbers)


def format_list(numbers: Iterable[int]) -> str:
    runs = itertools.groupby(enumerate(sorted(numbers)), lambda each: each[1] - each[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans)
